"""When the phases of pairs run, what they move and hold, and how they fail."""

import os
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flows import (
    TIGHT,
    Refusal,
    after,
    assert_same,
    fails,
    noise,
    refuse,
)
from tables import JOBS, Reference, assert_like_numpy, small_engine, some_keys, sort

import headrace.flow

pytestmark = pytest.mark.usefixtures("own_folder", "within_deadline")


def test_phases_run_late_and_once(device):
    engine, calls = small_engine(device), []
    keys = engine.asarray(some_keys(3000, 99)).map_tiles(lambda tile: calls.append(1) or tile)
    pairs = engine.pairs(keys, noise(3000)).reduce_by_key("count").sort_by_key()
    assert repr(pairs) == "<headrace.flow.Pairs int32: int64>" and not calls
    assert len(pairs) == 99
    calls.clear()
    assert len(pairs) == len(pairs.columns()[1]) == 99 and not calls
    assert pairs.compute()[1].sum() == pairs.compute()[1].sum() == 3000


def test_what_the_phases_made_goes_with_the_pairs(device):
    engine = small_engine(device, host_memory="1MiB", spill_space=0)
    for _ in range(12):
        engine.pairs(noise(10_000, "i8"), np.arange(10_000)).sort_by_key().compute()


@pytest.mark.parametrize("budget", ["1MiB", "4MiB"])
def test_a_sort_crosses_the_link_four_times(device, budget):
    engine = headrace.flow.Engine(device, device_memory=budget)
    count = engine.device_memory[0] // 4
    assert_like_numpy(engine, sort, (noise(count, "i8"), np.arange(count)))
    engine.pairs(noise(count, "i8"), np.arange(count)).sort_by_key().compute()
    assert engine.last_report.bytes_moved <= 4.4 * 16 * count


def test_a_sum_over_few_keys_moves_only_its_keys_twice(device):
    engine, count = headrace.flow.Engine(device, device_memory="1MiB"), 1 << 18
    engine.pairs(some_keys(count, 10, "i8"), np.arange(count)).reduce_by_key().compute()
    assert engine.last_report.bytes_moved <= 1.05 * 24 * count


def test_threads_share_pairs(device):
    keys = some_keys(6000, 900)
    shared = small_engine(device).pairs(keys).sort_by_key()
    with ThreadPoolExecutor(4) as pool:
        counts = pool.map(lambda least: len(shared.filter(lambda key: key >= least)), range(4), timeout=60)
        assert list(counts) == [np.sum(keys >= least) for least in range(4)]


@pytest.mark.parametrize("job", JOBS)
def test_a_failed_phase_can_be_tried_again(device, job):
    engine, keys = small_engine(device), some_keys(6000, 900)
    pairs = JOBS[job](engine.pairs(engine.asarray(keys).map_tiles(after(7, refuse)), keys))
    with pytest.raises(Refusal):
        pairs.save(*(f"{index}.npy" for index in range(len(pairs.dtypes))))
    assert not os.listdir()
    assert_same(pairs.compute()[1], JOBS[job](Reference(keys, keys)).columns[1])


def test_a_column_that_changes_between_phases_harms_nothing(device):
    engine, random = small_engine(device), np.random.default_rng(0)
    fickle = engine.asarray(some_keys(5000, 900)).map_tiles(lambda tile: tile * int(random.integers(3)))
    for job in JOBS.values():
        pairs = job(engine.pairs(fickle, np.arange(5000)))
        assert len(pairs.compute()[0]) == len(pairs)


def test_budgets_that_are_too_small(device):
    table = noise(30_000, "i8"), np.arange(30_000)
    with fails("out_of_memory", "needs"):
        small_engine(device, device_memory=100).pairs(*table).sort_by_key().compute()
    with fails("no_space", "needs"):
        small_engine(device, **TIGHT, spill_space="64KiB").pairs(*table).sort_by_key().compute()
