"""Mismatches, and runs that fail or are stopped: each ends with its cause and leaves all as it was."""

import os
import pickle
import re
import threading
import time

import numpy as np
import pytest
from flows import (
    SCHEDULERS,
    TIGHT,
    Refusal,
    after,
    assert_all_same,
    assert_same,
    fails,
    noise,
    open_files,
    refuse,
    run_script,
    slowly,
    small_engine,
)

import headrace.flow

pytestmark = pytest.mark.usefixtures("own_folder")


@pytest.mark.parametrize(
    ("expression", "words"),
    [
        (lambda x: x + x.T, r"add: float64\[3, 4\] and float64\[4, 3\]"),
        (lambda x: x < np.zeros(3), r"less: .*\[3\]"),
        (lambda x: np.where(x.T > 0, x, 0), r"where: .*\[4, 3\]"),
        (lambda x: x @ x, r"matmul: float64\[3, 4\] and float64\[3, 4\]"),
        (lambda x: x @ 2, "matmul"),
        (lambda x: np.zeros((2, 3, 3)) @ (x * np.ones((5, 1, 1))), r"matmul: .*\[5, 3, 4\]"),
        (lambda x: x.sum(2), "sum: there is no axis 2"),
        (lambda x: x.max((0, -2)), "max: .*twice"),
        (lambda x: x.cumsum(-3), "cumsum: there is no axis -3"),
        (lambda x: x.cumsum(), "give an axis"),
        (lambda x: x.transpose(0, 0), "transpose: .*twice"),
        (lambda x: x.transpose([0]), "transpose: .*2 axes"),
        (lambda x: x.convolve([1, 2, 1]), r"convolve: .*\[3, 4\]"),
        (lambda x: x.convolve(np.ones((0, 3))), "convolve"),
        (lambda x: x.convolve([[1j]]), "real"),
        (lambda x: x.convolve([[1]], edge="same"), "reflect"),
        (lambda x: x + small_engine("cpu").asarray([1.0]), "different engines"),
        (lambda x: small_engine("cpu").plan(x), "another engine"),
        (lambda x: x.compute(scheduler="lru"), "victream"),
    ],
)
def test_a_mismatch_fails_where_it_is_written(expression, words):
    x = small_engine("cpu").asarray(np.zeros((3, 4)))
    with pytest.raises(ValueError, match=words):
        expression(x)
    assert x.engine.last_report is None


@pytest.mark.parametrize(
    "options",
    [
        *({"devices": []}, {"devices": "abacus"}, {"scheduler": "lru"}, {"spill_folder": "absent"}),
        *({"device_memory": -1}, {"device_memory": "plenty"}, {"device_memory": [1, 2]}, {"tile_size": 1.5}),
    ],
    ids=str,
)
def test_bad_options(options):
    with pytest.raises(headrace.Error):
        headrace.flow.Engine(**{"devices": "cpu"} | options)


def test_an_array_is_not_pickled():
    with pytest.raises(TypeError, match="compute it or save it"):
        pickle.dumps(small_engine("cpu").asarray([1]))


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_callback_that_raises_at_any_point_leaves_all_as_it_was(device, scheduler):
    engine, a = small_engine(device, **TIGHT, spill_folder=".", scheduler=scheduler), noise((150, 150), "i4")
    (kept,) = engine.keep(engine.asarray(a) + 1)
    np.save("old.npy", [7])
    for calls in (0, 1, 7, 20, 33, 43):
        failing = (kept.T * 3).map_tiles(after(calls, refuse)).keep()
        report = engine.last_report
        with pytest.raises(Refusal, match="not this one") as caught:
            engine.save_all({"new.npy": kept + 1, "old.npy": failing - failing.sum(0) + kept})
        assert caught.traceback[-1].name == "refuse" and engine.last_report is report
        assert os.listdir() == ["old.npy"] and np.load("old.npy").tolist() == [7] and len(open_files(".")) == 1
        assert_all_same(engine, {"kept": (kept, a + 1), "tried again": (failing, (a + 1).T * 3)})


@pytest.mark.parametrize("kind", [KeyboardInterrupt, SystemExit, StopIteration, MemoryError])
def test_any_exception_of_a_callback_arrives_itself_and_ends_the_calls(device, kind):
    error, calls = kind(), []

    def fail(tile):
        calls.append(1)
        raise error

    with pytest.raises(kind) as caught:
        small_engine(device).asarray(np.zeros(9000)).map_tiles(fail).compute()
    assert caught.value is error and len(calls) == 1


def rewrite():
    before = os.stat("a.npy").st_mtime_ns
    while os.stat("a.npy").st_mtime_ns == before:
        with open("a.npy", "r+b") as file:
            file.seek(-1, os.SEEK_END)
            file.write(b"x")


CHANGES = {"truncated": lambda: os.truncate("a.npy", 5000), "io": rewrite}


@pytest.mark.parametrize("code", CHANGES)
@pytest.mark.parametrize("when", ["before", "during", "once kept"])
def test_an_input_that_changes(device, code, when):
    engine, a = small_engine(device, **TIGHT), noise((200, 200), "i4")
    np.save("a.npy", a)
    x, (other,) = engine.open("a.npy"), engine.keep(engine.asarray(a) + 1)
    if when == "during":
        x = x.map_tiles(after(3, CHANGES[code]))
    else:
        x = engine.keep(x)[0] if when == "once kept" else x
        CHANGES[code]()
    with fails(code, r"a\.npy"):
        engine.save(x + other, "out.npy")
    assert os.listdir() == ["a.npy"]
    assert_same(other.compute(), a + 1)
    np.save("a.npy", a)
    assert_same(engine.open("a.npy").compute(), a)


def test_a_value_computed_from_a_file_outlives_its_contents(device):
    engine, a = small_engine(device, **TIGHT), noise((200, 200), "i4")
    np.save("a.npy", a)
    (kept,) = engine.keep(engine.open("a.npy") + 1)
    os.truncate("a.npy", 0)
    assert_same(kept.compute(), a + 1)


def test_out_may_not_be_the_memory_beneath_a_kept_value(device):
    engine, a = small_engine(device, **TIGHT), noise((200, 200), "i4")
    (kept,) = engine.keep(engine.asarray(a))
    with fails("invalid_argument", "overlaps"):
        (kept.T + 1).compute(out=a)


def test_a_full_disk(device, tmp_path):
    script = """
        import resource

        def limit(size):
            resource.setrlimit(resource.RLIMIT_FSIZE, (size, resource.getrlimit(resource.RLIMIT_FSIZE)[1]))

        def limit_now(tile):
            limit(1000)
            return tile

        engine, a = small_engine(device_memory="48KiB", host_memory="16KiB", spill_folder="."), np.arange(20_000)
        x, large, roomy = engine.asarray(a), engine.asarray(np.arange(100_000)), small_engine()
        (kept,) = engine.keep(x.map_tiles(lambda tile: tile + 1))
        np.save("old.npy", [7])
        for attempt in [
            lambda: engine.save(large, "old.npy"),
            lambda: engine.keep(large + 1),
            lambda: roomy.save(roomy.asarray(a).map_tiles(limit_now), "old.npy"),
            lambda: engine.keep(kept.map_tiles(limit_now)),
        ]:
            limit(600_000)
            try:
                attempt()
            except headrace.Error as error:
                print(error)
            limit(1 << 30)
            assert np.array_equal(kept.compute(), a + 1)
        assert np.array_equal(engine.keep(large + 1)[0].compute(), np.arange(1, 100_001))
    """
    errors = run_script(device, tmp_path, script).stdout.splitlines()
    for error, name in zip(errors, ["old.npy", "spill file"] * 2, strict=True):
        assert name in error and "too large" in error, errors
    assert os.listdir() == ["old.npy"] and np.load("old.npy").tolist() == [7]


def test_progress_rises_on_the_callers_thread(device):
    calls = []
    engine = small_engine(
        device, progress=lambda it: calls.append((it.done_bytes, it.total_bytes, threading.get_ident()))
    )
    engine.asarray(np.zeros(10_000)).map_tiles(slowly).compute()
    done, totals, threads = zip(*calls, strict=True)
    assert set(threads) == {threading.get_ident()} and len(set(totals)) == 1
    assert list(done) == sorted(done) and done[0] < done[-1] <= totals[0]
    assert len(calls) <= 10 * engine.last_report.seconds + 2


def test_progress_that_raises_ends_the_run(device):
    engine = small_engine(device, progress=refuse)
    with pytest.raises(Refusal):
        engine.save(engine.asarray(np.zeros(10_000)).map_tiles(slowly), "out.npy")
    assert not os.listdir()


def test_only_a_long_run_on_a_terminal_shows_a_line(capsys, monkeypatch):
    def shown(seconds, terminal, **options):
        monkeypatch.setattr("sys.stderr.isatty", lambda: terminal)
        small_engine("cpu", **options).asarray([1]).map_tiles(after(0, lambda: time.sleep(seconds))).compute()
        return capsys.readouterr().err

    assert re.fullmatch(r"(\rcomputing: \d+%.*)+\r\x1b\[K", shown(1.4, terminal=True))
    assert shown(0.2, terminal=True) == shown(1.2, terminal=False) == shown(1.2, terminal=True, progress=False) == ""
