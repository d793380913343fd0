"""Budgets that are too small, and the bytes that a refusal asks for."""

import os
import re

import numpy as np
import pytest
from flows import (
    SCHEDULERS,
    TIGHT,
    assert_all_same,
    assert_same,
    fails,
    noise,
    open_files,
    small_engine,
    whole_numbers,
)

pytestmark = pytest.mark.usefixtures("own_folder")

JOBS = {
    "map": lambda x: x * 2 + x.T,
    "product": lambda x: x @ x,
    "stencil": lambda x: x.convolve(np.ones((3, 3))),
    "sums": lambda x: (x - x.sum(0)).cumsum(1),
    "whole rows": lambda x: x.map_tiles(abs, whole_axes=1) + 1,
}


def bytes_needed(caught):
    return int(re.search(r"needs (\d+) bytes", str(caught.value))[1])


@pytest.mark.parametrize("job", JOBS)
@pytest.mark.parametrize("budget", ["device_memory", "host_memory"])
def test_a_budget_too_small_is_refused_with_the_bytes_that_suffice(device, budget, job):
    a, calls = noise((60, 60), "f8"), []

    def build(size):
        engine = small_engine(device, **TIGHT | {budget: size})
        return JOBS[job](engine.asarray(a).map_tiles(lambda tile: calls.append(1) or tile))

    with fails("out_of_memory", budget.replace("_memory", " budget")) as caught:
        (x := build(100)).engine.save(x, "out.npy")
    needed = bytes_needed(caught)
    with fails("out_of_memory", f"needs {needed} bytes"):
        (x := build(needed - 1)).engine.plan(x)
    assert not calls and not os.listdir()
    x, expected = build(needed), build("1MiB").compute()
    for scheduler in SCHEDULERS:
        assert_all_same(x.engine, {scheduler: (x, expected)}, scheduler=scheduler)


@pytest.mark.parametrize("job", JOBS)
def test_the_bytes_asked_for_suffice_with_default_tiles(device, job):
    a = whole_numbers((300, 300))
    with fails("out_of_memory") as caught:
        JOBS[job](small_engine(device, device_memory=100, host_memory="1MiB", tile_size=None).asarray(a)).compute()
    engine = small_engine(device, device_memory=bytes_needed(caught), host_memory="1MiB", tile_size=None)
    expected = JOBS[job](small_engine("cpu", tile_size="8KiB").asarray(a)).compute()
    assert_all_same(engine, {job: (JOBS[job](engine.asarray(a)), expected)}, ulps=0.1)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_too_little_spill_space_is_refused_with_the_bytes_that_suffice(device, scheduler):
    a = noise((200, 200), "i4")

    def keep(space):
        engine = small_engine(device, **TIGHT, spill_folder=".", spill_space=space, scheduler=scheduler)
        return engine.keep(engine.asarray(a) + 1)[0]

    with fails("no_space", "spill budget") as caught:
        keep("8KiB")
    assert not any(open_files("."))
    kept = keep(bytes_needed(caught))
    assert 0 < sum(open_files(".")) <= bytes_needed(caught) == kept.engine.spill_space and not os.listdir()


def test_a_value_that_was_kept_can_be_read_within_the_same_budgets(device):
    a = noise((200, 200), "i4")
    with fails("no_space") as caught:
        (x := small_engine(device, **TIGHT, spill_space=0).asarray(a)).engine.keep(x + 1)
    engine = small_engine(device, **TIGHT, spill_space=bytes_needed(caught))
    (kept,) = engine.keep(engine.asarray(a) + 1)
    assert_same(kept.compute(), a + 1)


def test_the_spill_file_is_given_back(device):
    engine = small_engine(device, **TIGHT, spill_folder=".")
    (kept,) = engine.keep(engine.asarray(np.zeros(30_000)) + 1)
    assert sum(open_files(".")) > 100_000
    del kept
    engine.trim()
    assert open_files(".") == [0]
    del engine
    assert not open_files(".")


def test_a_budget_beyond_what_is_free_is_cut_down(device):
    engine = small_engine(device, device_memory=2**60, host_memory=2**60, spill_space=2**60)
    assert max(*engine.device_memory, engine.host_memory, engine.spill_space) < 2**60
    assert int(engine.asarray([1, 2]).sum()) == 3
