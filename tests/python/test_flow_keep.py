"""Values that are kept between runs."""

import numpy as np
import pytest
import scipy.ndimage
from flows import (
    SCHEDULERS,
    assert_all_same,
    assert_same,
    assert_within_budgets,
    noise,
    run_script,
    small_engine,
    whole_numbers,
)


def test_a_loop_does_not_reload_what_is_kept(device):
    engine, a = small_engine(device), noise((200, 20), "f8")
    labels = (a @ noise(20, "f8", seed=1) > 0).astype("f8")
    x, y = engine.keep(engine.asarray(a), engine.asarray(labels))
    w, expected = engine.asarray(np.zeros(20)), np.zeros(20)
    for step in range(20):
        w = (w - x.T @ (1 / (1 + np.exp(-(x @ w))) - y) / 200).keep()
        expected = expected - a.T @ (1 / (1 + np.exp(-(a @ expected))) - labels) / 200
        assert float((w * w).sum()) == pytest.approx(expected @ expected, rel=1e-10)
        assert engine.last_report.bytes_moved <= (8 if step else a.nbytes / 10)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_kept_value_is_computed_once_wherever_it_must_lie(device, scheduler):
    engine = small_engine(device, device_memory="64KiB", host_memory="32KiB", scheduler=scheduler)
    a, seen = noise((200, 200), "i4"), []
    x = engine.asarray(a).map_tiles(lambda tile: seen.append(tile.size) or tile + 1).keep()
    assert not seen
    for step in range(4):
        assert_all_same(engine, {step: ((x ^ step).sum(0), ((a + 1) ^ step).sum(0))})
    assert sum(seen) == a.size
    assert engine.last_report.spill_read_bytes > 0 == engine.last_report.read_bytes


def test_passes_over_more_than_fits_move_little_more_than_the_excess(device):
    engine, a = small_engine(device, tile_size="4KiB"), noise(128 << 10, "i4")
    (x,) = engine.keep(engine.asarray(a))
    for step in range(4):
        assert int((x ^ step).max()) == (a ^ step).max()
        assert engine.last_report.bytes_moved < 1.25 * (a.nbytes - engine.device_memory[0])


@pytest.mark.parametrize("tile_size", ["2KiB", None])
def test_a_kept_value_serves_operators_that_want_other_tiles(device, tile_size):
    side, sizes = (90, {}) if tile_size else (400, {"device_memory": "1MiB", "host_memory": "512KiB"})
    engine, a = small_engine(device, tile_size=tile_size, **sizes), whole_numbers((side, side), "f8")
    (x,) = engine.keep(engine.asarray(a - 1) + 1)
    (turned,) = engine.keep((x + 1).T)
    weights = whole_numbers((9, 3), "f8")
    for lazy, expected in [
        (x @ x, a @ a),
        (x.convolve(weights, "wrap"), scipy.ndimage.convolve(a, weights, mode="wrap")),
        (x.map_tiles(lambda tile: tile[::-1], whole_axes=0), a[::-1]),
        (x - x.T + turned, a + 1),
        (x[None] * np.ones((2, 1, 1)), np.stack([a, a])),
        (x, a),
    ]:
        assert_same(lazy.compute(), expected, ulps=0.1)
        assert_within_budgets(engine)


def test_keeping_odd_things(device):
    engine, a = small_engine(device), noise((30, 40), "i4")
    x = engine.asarray(a)
    lazy = x, x, x.T, x.keep().keep(), x.sum(), x.sum(0)[:, None], engine.asarray(a[:0]), engine.asarray(a[:0]).sum(0)
    expected = a, a, a.T, a, a.sum(), a.sum(0)[:, None], a[:0], a[:0].sum(0)
    kept = engine.keep(*lazy)
    engine.trim()
    assert_all_same(engine, dict(enumerate(zip(kept, expected, strict=True))))
    assert engine.keep() == engine.compute() == ()


def test_dropping_a_kept_value_frees_its_room(device):
    engine = small_engine(device, spill_space=0, tile_size="4KiB")
    x = engine.asarray(np.zeros(50 << 10, "i4"))
    for step in range(5):
        (kept,) = engine.keep(x + step)
        assert int(kept.max()) == step
        del kept


def test_memory_stays_flat_over_a_thousand_iterations(device, tmp_path):
    script = """
        def resident():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        engine = small_engine()
        x, marks = engine.asarray(np.zeros(2000)), []
        for step in range(1, 1201):
            x = (x + np.ones(2000)).keep()
            assert float(x.max()) == step
            if step % 200 == 0:
                marks.append((resident(), len(os.listdir("/proc/self/fd")), threading.active_count()))
                assert engine.last_report.peak_device_bytes < 128 << 10
        assert marks[-1][0] - marks[0][0] < 2 << 20 and marks[-1][1:] == marks[0][1:], marks
    """
    run_script(device, tmp_path, script)
