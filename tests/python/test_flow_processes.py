"""Runs among signals, threads, forks and the end of the interpreter."""

import os
import textwrap
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from flows import (
    SCHEDULERS,
    TIGHT,
    Refusal,
    after,
    assert_same,
    noise,
    refuse,
    run_script,
    small_engine,
)

pytestmark = pytest.mark.usefixtures("own_folder")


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


def test_a_callback_may_use_another_engine_but_not_its_own(device, tmp_path):
    script = """
        engine, other = small_engine(), small_engine()
        x, y = engine.asarray(np.arange(999)), other.asarray(np.arange(4))
        assert int(x.map_tiles(lambda tile: tile + int(y.sum())).min()) == 6
        listening = small_engine(progress=lambda _: listening.trim())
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
