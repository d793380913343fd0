"""What ends a run, and what is left afterwards; progress, threads and processes."""

import itertools
import os
import pickle
import re
import textwrap
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flows import (
    SCHEDULERS,
    assert_all_same,
    assert_same,
    fails,
    noise,
    open_files,
    run_script,
    small_engine,
    whole_numbers,
)

import headrace.flow

TIGHT = {"device_memory": "48KiB", "host_memory": "16KiB"}
JOBS = {
    "map": lambda x: x * 2 + x.T,
    "product": lambda x: x @ x,
    "stencil": lambda x: x.convolve(np.ones((3, 3))),
    "sums": lambda x: (x - x.sum(0)).cumsum(1),
    "whole rows": lambda x: x.map_tiles(abs, whole_axes=1) + 1,
}


class Refusal(Exception):
    pass


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def after(calls, action):
    """A callback that passes tiles on, and does `action` once."""
    counter = itertools.count()

    def callback(tile):
        if next(counter) == calls:
            action()
        return tile

    return callback


def refuse(*_):
    raise Refusal("not this one")


def slowly(tile):
    time.sleep(0.01)
    return tile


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


def test_a_budget_beyond_what_is_free_is_cut_down(device):
    engine = small_engine(device, device_memory=2**60, host_memory=2**60, spill_space=2**60)
    assert max(*engine.device_memory, engine.host_memory, engine.spill_space) < 2**60
    assert int(engine.asarray([1, 2]).sum()) == 3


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


def test_ctrl_c(device, tmp_path):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        engine = small_engine(device_memory="48KiB", host_memory="16KiB", spill_folder=".")
        a, calls = np.arange(1e5), []
        (kept,) = engine.keep(engine.asarray(a) + 1)

        def slowly(tile):
            calls.append(time.sleep(0.02))
            if len(calls) == 5:
                os.kill(os.getpid(), signal.SIGINT)
            return tile

        try:
            engine.save(kept.map_tiles(slowly), "out.npy")
        except KeyboardInterrupt:
            assert len(calls) < 100 and np.array_equal(kept.compute(), a + 1)
            print("interrupted")
    """
    assert run_script(device, tmp_path, script).stdout == "interrupted\n"
    assert not os.listdir()


def test_ctrl_c_while_waiting_for_another_threads_run(device, tmp_path):
    script = """
        signal.signal(signal.SIGINT, signal.default_int_handler)
        x, begun, release = small_engine().asarray([1]), threading.Event(), threading.Event()
        held = x.map_tiles(lambda tile: (begun.set(), release.wait(20), tile)[-1])
        thread = threading.Thread(target=held.compute)
        thread.start()
        begun.wait()
        threading.Timer(0.2, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            x.compute()
        except KeyboardInterrupt:
            print(thread.is_alive())
        release.set()
    """
    assert run_script(device, tmp_path, script).stdout == "True\n"


def test_a_killed_run_leaves_no_files(device, tmp_path):
    script = """
        engine = small_engine(device_memory="48KiB", host_memory="16KiB", spill_folder=".")
        (kept,) = engine.keep(engine.asarray(np.zeros(30_000)) + 1)
        engine.save(kept.map_tiles(lambda tile: os.kill(os.getpid(), signal.SIGKILL)), "out.npy")
    """
    run_script(device, tmp_path, script, status=-9)
    assert not os.listdir()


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
    engine = small_engine(device, progress=lambda done, total: calls.append((done, total, threading.get_ident())))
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


def test_a_callback_may_use_another_engine_but_not_its_own(device, tmp_path):
    script = """
        engine, other = small_engine(), small_engine()
        x, y = engine.asarray(np.arange(999)), other.asarray(np.arange(4))
        assert int(x.map_tiles(lambda tile: tile + int(y.sum())).min()) == 6
        listening = small_engine(progress=lambda done, total: listening.trim())
        for attempt in [
            x.map_tiles(lambda tile: tile + int(x.sum())),
            x.map_tiles(lambda tile: engine.plan(x)),
            x.map_tiles(lambda tile: engine.trim()),
            listening.asarray([1]),
        ]:
            try:
                attempt.compute()
            except headrace.InvalidArgumentError as error:
                print(error)
        assert int(x.max()) == 998
    """
    assert run_script(device, tmp_path, script).stdout == "a callback cannot use the engine that called it\n" * 4


def test_a_kept_value_may_be_dropped_during_a_run(device):
    engine, a = small_engine(device, **TIGHT), noise((150, 150), "i4")
    held = list(engine.keep(engine.asarray(a) + 1, engine.asarray(a) + 2))
    last = held.pop()
    assert_same((last.T + 1).map_tiles(after(5, held.clear)).compute(), a.T + 3)
    assert_same(last.compute(), a + 2)


def test_threads_share_an_engine(device):
    engine, a = small_engine(device, **TIGHT), noise((70, 70), "i8")
    shared = (engine.asarray(a) + 1).keep()

    def work(number):
        x = shared
        for step in range(1, 6):
            x = (x.T.map_tiles(lambda tile: tile + number)).T.keep()
            report = engine.save(x, f"{number}.npy", scheduler=SCHEDULERS[number])
            assert report.written_bytes == a.nbytes
            assert_same(np.load(f"{number}.npy"), a + 1 + step * number)
            with pytest.raises(Refusal):
                x.map_tiles(after(step, refuse)).compute()
            engine.trim()

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))


def test_a_forked_child_is_refused_and_harms_nothing(device, tmp_path):
    script = """
        engine, a = small_engine(device_memory="48KiB", host_memory="16KiB"), np.arange(30_000)
        (kept,) = engine.keep(engine.asarray(a) + 1)
        if (child := os.fork()) == 0:
            signal.alarm(20)
            try:
                kept.compute()
            except headrace.Error as error:
                print(error)
            del engine, kept
            sys.exit()
        assert os.waitpid(child, 0)[1] == 0
        assert np.array_equal(kept.compute(), a + 1)
    """
    assert "does not survive fork" in run_script(device, tmp_path, script).stdout


def test_a_forked_child_makes_an_engine_of_its_own(tmp_path):
    script = """
        def total():
            engine = small_engine(device_memory="48KiB", host_memory="16KiB")
            (x,) = engine.keep(engine.asarray(np.ones((150, 150))) + 1)
            engine.save(x @ x, f"{os.getpid()}.npy")
            return engine, float(engine.open(f"{os.getpid()}.npy").mean())

        engine, expected = total()
        if (child := os.fork()) == 0:
            signal.alarm(20)
            sys.exit(total()[1] != expected)
        assert (status := os.waitpid(child, 0)[1]) == 0, status
    """
    run_script("cpu", tmp_path, script)


ENDINGS = {
    "live arrays": "kept, pending = engine.keep(x + 1), x @ x",
    "a live callback": "mapped = x.map_tiles(lambda tile: tile + 1); mapped.compute()",
    "an error that is held": """
        try:
            x.map_tiles(lambda tile: 1 / 0).compute()
        except ZeroDivisionError as error:
            held = error
    """,
    "a run on a daemon thread": """
        begun = threading.Event()
        slow = x.map_tiles(lambda tile: (begun.set(), time.sleep(0.005), tile)[-1])
        threading.Thread(target=engine.save, args=[slow, "out.npy"], daemon=True).start()
        begun.wait()
    """,
    "a run from atexit": "import atexit; atexit.register((x + 1).compute)",
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_the_interpreter_exits_quietly(device, tmp_path, ending):
    start = "engine = small_engine(spill_folder='.'); x = engine.asarray(np.ones((300, 300)))\n"
    assert run_script(device, tmp_path, start + textwrap.dedent(ENDINGS[ending])).stderr == ""
    assert set(os.listdir()) <= {"out.npy"}
