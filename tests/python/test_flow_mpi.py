"""One program on four ranks."""

import importlib.util
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest
from flows import (
    PATIENCE,
    ROOT,
    assert_same,
    assert_same_bits,
    child_environment,
    compute_some_of_everything,
    example_command,
    python_command,
    run_script,
    small_engine,
)

RANKS = 4
TRANSPORTS = {"shared memory": "self,vader", "TCP": "self,tcp"}

pytestmark = [
    pytest.mark.usefixtures("own_folder"),
    pytest.mark.skipif(not importlib.util.find_spec("headrace._native_mpi"), reason="Headrace was built without MPI"),
]
over_both = pytest.mark.parametrize("transport", TRANSPORTS)


def launch(command, transport="shared memory", ranks=RANKS):
    words = [ROOT / "scripts" / "mpirun", "-n", str(ranks), *command]
    environment = child_environment(OMPI_MCA_btl=TRANSPORTS[transport], OMPI_MCA_odls_base_sigkill_timeout="0")
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(words, env=environment, text=True, **pipes) as job:
        try:
            output, errors = job.communicate(timeout=PATIENCE)
        except subprocess.TimeoutExpired:
            # Unlike SIGKILL, this takes the ranks with it.
            job.terminate()
            pytest.fail(f"the job hangs\n{job.communicate()[1]}")
    return subprocess.CompletedProcess(words, job.returncode, output, errors)


def spread(device, text, succeeds=True, **options):
    """Runs a script whose `engine` is over all ranks. What each passes to `note` is left for `notes`."""
    opening = """
        engine = small_engine(mpi=True, host_memory="4MiB")
        x = engine.asarray(a := np.arange(50_000))

        def note(*words):
            with open(f"notes-{engine.rank}", "a") as file:
                print(*words, file=file)
    """
    result = launch(python_command(device, opening + text), **options)
    assert (result.returncode == 0) == succeeds, result.stderr
    return result


def notes():
    return [Path(f"notes-{rank}").read_text().splitlines() for rank in range(RANKS)]


EVERYTHING = """
        from flows import compute_some_of_everything
        np.savez(f"results-{engine.rank}-of-{engine.ranks}", **compute_some_of_everything(engine))
"""


def assert_as_in_one_process(device, ranks):
    expected = compute_some_of_everything(small_engine(device, host_memory="4MiB"))
    for rank in range(ranks):
        with np.load(f"results-{rank}-of-{ranks}.npz") as found:
            assert_same_bits(found, expected)


@over_both
def test_the_same_bits_as_one_process(device, transport):
    spread(device, EVERYTHING, transport=transport)
    assert_as_in_one_process(device, RANKS)


def test_three_ranks(device):
    spread(device, EVERYTHING, ranks=3)
    assert_as_in_one_process(device, 3)


def test_without_mpirun(device, tmp_path):
    script = """
        engine = small_engine(mpi=True, host_memory="4MiB")
    """
    alone = {"OMPI_MCA_btl": "self", "OMPI_MCA_pml": "ob1", "OMPI_MCA_ess_singleton_isolated": "1"}
    run_script(device, tmp_path, script + EVERYTHING, **alone)
    assert_as_in_one_process(device, 1)


@over_both
def test_ranks_share_the_work_and_the_files(device, transport):
    np.save("a.npy", a := np.arange(90_000).reshape(300, 300))
    script = """
        sizes = []
        counted = engine.open("a.npy").map_tiles(lambda tile: sizes.append(tile.size) or tile)
        report = engine.save(counted + 1, "a.npy")
        assert [use.rank for use in report.devices] == [0, 1, 2, 3] and report.sent_bytes == 0, report
        assert np.load("a.npy")[-1, -1] == 90_000
        note(sum(sizes))
        for scheduler in ["planned", "fifo", "data-aware", "victream", "victream-ready-only"]:
            pairs = engine.pairs(-x[:9000], x[:9000]).sort_by_key()
            report = pairs.save("keys.npy", "values.npy", scheduler=scheduler)
            assert report.sent_bytes > 0 and np.array_equal(np.load("values.npy"), a[:9000][::-1]), scheduler
    """
    spread(device, script, transport=transport)
    assert_same(np.load("a.npy"), a + 1)
    shares = [int(lines[0]) for lines in notes()]
    assert sum(shares) == a.size and min(shares) > a.size // 8
    assert {name for name in os.listdir() if not name.startswith("notes")} == {"a.npy", "keys.npy", "values.npy"}


def test_unequal_ranks_and_arrays_dropped_at_different_times(device):
    script = """
        own = ["48KiB", "256KiB", "96KiB", "1MiB"][engine.rank]
        other, held = small_engine(mpi=True, device_memory=own), []
        y = other.asarray(b := a[:40_000].reshape(200, 200))
        for step in range(8):
            (y,), b = other.keep(y.T + int(x.max())), b.T + a.max()
            assert other.last_report.devices[engine.rank].peak_bytes <= other.device_memory[0]
            if step % 4 == engine.rank:
                held.append(y)
        assert np.array_equal(y.compute(), b)
        if engine.rank == 2:
            del other, held, y
        assert int(x.sum()) == a.sum()
    """
    spread(device, script)


@over_both
def test_a_failure_on_one_rank_reaches_all_and_the_engine_goes_on(device, transport):
    np.save("a.npy", np.arange(9))
    script = """
        def picky(tile):
            if engine.rank == 2:
                raise ZeroDivisionError("not on this rank")
            return tile

        (kept,) = engine.keep(x + 1)
        for attempt in [
            lambda: engine.save(kept.map_tiles(picky).cumsum(), "out.npy"),
            lambda: engine.pairs(kept.map_tiles(picky), x).sort_by_key().compute(),
            lambda: engine.save(kept, "absent/out.npy"),
            lambda: (kept + (engine.rank == 1)).sum().compute(),
            lambda: kept[engine.rank :].compute(),
            lambda: small_engine(mpi=True, spill_folder="absent" if engine.rank == 3 else "."),
        ]:
            try:
                note(attempt())
            except Exception as error:
                note(getattr(error, "code", type(error).__name__), error)
            assert np.array_equal(kept.compute(), a + 1)
    """
    spread(device, script, transport=transport)
    for rank, (saving, sorting, no_folder, numbers, shapes, options) in enumerate(notes()):
        for line in (saving, sorting):
            assert line.startswith("ZeroDivisionError" if rank == 2 else "peer_failed") and "not on this rank" in line
            assert rank == 2 or "rank 2" in line
        assert "absent" in no_folder and "absent" in options
        assert numbers.startswith("invalid_argument") and shapes.startswith("invalid_argument")
    assert not Path("out.npy").exists()


FAULTS = {
    "exception in a callback": ("callback", "raise ValueError('the true cause')", "the true cause"),
    "exit in a callback": ("callback", "sys.exit('the true cause')", "the true cause"),
    "killed in a run": ("callback", "os.kill(os.getpid(), signal.SIGKILL)", "signal 9"),
    "exception between runs": ("between", "raise ValueError('the true cause')", "the true cause"),
    "exit between runs": ("between", "sys.exit(3)", "rank 1 has ended"),
    "quiet exit between runs": ("between", "sys.exit()", "rank 1 has ended"),
    "exception before another engine": ("engine", "raise ValueError('the true cause')", "the true cause"),
}


@pytest.mark.parametrize(
    ("fault", "transport"),
    [*((fault, "shared memory") for fault in FAULTS), ("killed in a run", "TCP"), ("exit between runs", "TCP")],
)
def test_a_fault_on_one_rank_ends_the_job(device, fault, transport):
    place, action, cause = FAULTS[fault]
    script = f"""
        def reach(place, tile=None):
            if (place, engine.rank) == ({place!r}, 1):
                {action}
            return tile

        (kept,) = engine.keep(x + 1)
        reach("engine")
        small_engine(mpi=True)
        reach("between")
        engine.save(kept.map_tiles(lambda tile: reach("callback", tile)).cumsum(), "out.npy")
        note("went on")
    """
    assert cause in spread(device, script, succeeds=False, transport=transport).stderr
    if fault == "killed in a run":
        # Ranks share a draft by its name, so one may be left, but only until they next save to that file.
        assert all(name.startswith(".headrace-") for name in os.listdir())
        spread(device, '(e := small_engine(mpi=True)).save(e.asarray([1]), "out.npy")', transport=transport)
        os.remove("out.npy")
    assert not os.listdir()


def test_an_exception_ends_ranks_that_are_busy_with_something_else(device):
    script = """
        if engine.rank == 1:
            raise ValueError("the true cause")
        time.sleep(15)
        note("went on")
    """
    assert "the true cause" in spread(device, script, succeeds=False).stderr
    assert not os.listdir()


def test_what_is_no_communicator(device):
    with pytest.raises(ValueError, match="give True, or a communicator"):
        small_engine(device, mpi="world")


@pytest.mark.parametrize("name", ["pagerank", "group_by"])
def test_the_examples(device, name):
    result = launch(example_command(name, device, "--mpi"))
    assert result.returncode == 0 and result.stdout.count("agrees with") == 1, result.stderr
