"""Whole OpenSHMEM jobs: how they start, how they end, and what they say of a mistake."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import ROOT, built, mpirun

MIB = 1 << 20


def build(path, *flags):
    warnings = ["-std=c11", "-Wall", "-Wextra", "-Wpedantic", "-Werror"]
    source = ROOT / "tests/shmem/scenarios.c"
    subprocess.run([built("headrace-oshcc"), *warnings, *flags, source, "-o", path], check=True)
    return path


@pytest.fixture(scope="module")
def program(tmp_path_factory):
    return build(tmp_path_factory.mktemp("shmem") / "scenarios")


@pytest.fixture(params=["shared memory", "network"])
def each_path(request, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    if request.param == "network":
        if b"libucp" not in subprocess.check_output(["readelf", "-d", built("libheadrace-shmem.so")]):
            pytest.skip("built without UCX")
        monkeypatch.setenv("HEADRACE_SHMEM_LOCAL", "0")
        monkeypatch.setenv("UCX_TLS", "tcp,self")


@pytest.mark.parametrize("steps", ["MS12sm", "MS1m2s", "SM12ms", "SM2s1m", "MSs1m", "SMm2s", "MS12m", "SM1m2"])
def test_mpi_may_start_and_end_before_or_after(program, each_path, steps):
    result = mpirun(3, program, "coexist", steps)
    assert result.returncode == 0, result.stderr
    assert sorted(result.stdout.splitlines()) == [f"rank {rank}" for rank in range(3) if "1" in steps]


def test_one_process_needs_no_launcher(program):
    environment = os.environ | {"OMPI_MCA_ess_singleton_isolated": "1", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self"}
    subprocess.run([program, "count"], env=environment, check=True, timeout=240)


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        ("large_pe", "PE 1: shmem_long_p: there is no PE 2; the job has PEs 0 to 1"),
        ("negative_pe", "shmem_long_atomic_inc: there is no PE -1"),
        ("pe_on_stream", "shmemx_putmem_on_stream: there is no PE 7"),
        ("stack", "shmem_getmem: 0x.* is not a symmetric address"),
        ("malloc", "shmem_long_wait_until: 0x.* is not a symmetric address"),
        ("constant", "shmem_int_p: 0x.* is not a symmetric address"),
        ("too_long", "shmem_long_put: .* past the end of symmetric memory"),
        ("misaligned", "shmem_long_atomic_add: 0x.* is not aligned"),
        ("null", "shmem_putmem: the local buffer is a null pointer"),
        ("stride", "shmem_long_iput: a stride is 0"),
        ("comparison", "shmem_long_test: 77 is not one of"),
        ("free", "shmem_free: 0x.* is not a block"),
        ("other_size", "shmem_malloc: PE . gets another block"),
        ("context", "shmem_ctx_long_p: the context has been destroyed"),
        ("root", "shmem_broadcastmem: there is no root 9"),
        ("active_set", "shmem_barrier: the active set"),
        ("unlock", "shmem_clear_lock: the lock is not held"),
        ("after_finalize", "shmem_quiet: called after shmem_finalize"),
    ],
)
def test_a_mistake_ends_the_job_and_names_the_call(program, mistake, message):
    result = mpirun(2, program, "mistake", mistake)
    assert result.returncode != 0 and re.search(message, result.stderr), result.stderr


def test_a_call_before_init_is_named(program):
    result = mpirun(2, program, "before_init")
    assert result.returncode != 0 and "shmem_long_p: called before shmem_init" in result.stderr


@pytest.mark.parametrize("death", ["killed", "crashes", "fails", "leaves"])
def test_a_process_that_dies_ends_the_job_and_leaves_no_file(program, each_path, death, monkeypatch):
    # Other tests' jobs come and go meanwhile, so MPI's own files are kept out of the way.
    monkeypatch.setenv("OMPI_MCA_btl_vader_backing_directory", os.getcwd())
    before = set(os.listdir("/dev/shm"))
    assert mpirun(3, program, "mistake", death).returncode != 0
    assert not [
        name for name in set(os.listdir("/dev/shm")) - before if not name.startswith(("vader", "torch", "sem."))
    ]


def test_a_global_exit_gives_its_status_and_keeps_what_every_pe_wrote(program, each_path):
    assert mpirun(3, program, "global_exit").returncode == 7
    assert [Path(f"unflushed-{pe}").read_text() for pe in range(3)] == ["kept"] * 3


@pytest.mark.parametrize(("how", "status", "cleaned"), [("together", 0, 3), ("globally", 7, 1), ("failing", 7, 1)])
def test_the_programs_exit_handlers_may_read_free_and_finalize(program, each_path, how, status, cleaned):
    result = mpirun(3, program, "exit", how)
    assert (result.returncode, result.stdout.splitlines()) == (status, ["cleaned 3"] * cleaned), result.stderr


def test_a_wait_lets_the_programs_mpi_messages_move(program, monkeypatch):
    monkeypatch.setenv("OMPI_MCA_btl_vader_single_copy_mechanism", "none")
    result = mpirun(2, program, "pending")
    assert result.returncode == 0, result.stderr


def test_different_executables_share_their_heaps_but_not_their_variables(program, tmp_path):
    assert mpirun(2, program, "reach").stdout.splitlines() == ["1 1 1"] * 2
    other = build(tmp_path / "other", "-DCONSTANT=43")
    assert mpirun(1, program, "reach", ":", "-n", 1, other, "reach").stdout.splitlines() == ["0 0 1"] * 2


LOADS_LATE = """
import ctypes, sys, threading
threading.Thread(target=threading.Event().wait, daemon=True).start()
shmem = ctypes.CDLL(sys.argv[1], ctypes.RTLD_GLOBAL)
shmem.shmem_malloc.restype = ctypes.c_void_p
shmem.shmem_init()
block = ctypes.c_void_p(shmem.shmem_malloc(ctypes.c_size_t(8)))
shmem.shmem_int_p(block, 5, 1 - shmem.shmem_my_pe())
shmem.shmem_barrier_all()
maps = open("/proc/self/maps").read()
sys.stdout.write(f"{shmem.shmem_int_g(block, 0)} {maps.count('memfd:headrace-shmem')}\\n")
"""


def test_a_library_loaded_among_threads_leaves_the_variables_where_they_are(monkeypatch):
    monkeypatch.delenv("HEADRACE_SHMEM_LOCAL", raising=False)
    result = mpirun(2, sys.executable, "-c", LOADS_LATE, built("libheadrace-shmem.so"))
    # The two host heaps are all that is mapped.
    assert (result.returncode, result.stdout.splitlines()) == (0, ["5 2"] * 2), result.stderr


def test_a_forked_child_has_variables_of_its_own(program, each_path):
    result = mpirun(2, program, "fork")
    assert result.returncode == 0, result.stderr


def test_waiting_yields_the_core(program, each_path):
    """Processes that spun would need a time slice for each round, and many times the deadline."""
    core = min(os.sched_getaffinity(0))
    barriers = 10_000 if "UCX_TLS" in os.environ else 50_000
    assert mpirun(8, "taskset", "-c", core, program, "barriers", barriers).returncode == 0


@pytest.mark.parametrize(
    ("variables", "host", "device"),
    [
        ({"SHMEM_SYMMETRIC_SIZE": "3M", "SMA_SYMMETRIC_SIZE": "1M"}, 3 * MIB, 3 * MIB),
        ({"SMA_SYMMETRIC_SIZE": "1.5m", "HEADRACE_SHMEM_DEVICE_SIZE": "2m"}, 3 * MIB // 2, 2 * MIB),
    ],
)
def test_the_heaps_have_the_size_asked_for(program, monkeypatch, variables, host, device):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    result = mpirun(2, program, "allocate", f"h{host}", f"h{host + 1}", f"d{device}", f"d{device + 1}")
    assert result.stdout.split() == ["block", "null", "block", "null"], result.stderr


@pytest.mark.parametrize("name", ["SHMEM_SYMMETRIC_SIZE", "HEADRACE_SHMEM_LOCAL"])
def test_a_bad_variable_is_named(program, monkeypatch, name):
    monkeypatch.setenv(name, "plenty")
    result = mpirun(2, program, "count")
    assert result.returncode != 0 and f'shmem_init: {name} is "plenty"' in result.stderr


@pytest.mark.parametrize(("name", "lists_variables"), [("SHMEM_VERSION", False), ("SHMEM_INFO", True)])
def test_one_pe_prints_the_version(program, monkeypatch, name, lists_variables):
    monkeypatch.setenv(name, "")
    output = mpirun(2, program, "count").stdout
    assert (output.count("OpenSHMEM 1.5"), "SHMEM_SYMMETRIC_SIZE" in output) == (1, lists_variables)


def test_no_other_user_can_open_a_heap(program):
    command = [ROOT / "scripts/mpirun", "-n", "2", program, "hold"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as job:
        process = Path("/proc", job.stdout.readline().strip())
        # The variables and the host heap of two PEs, none with a name in any folder.
        mapped = {
            line.split()[4] for line in (process / "maps").read_text().splitlines() if "headrace-shmem (del" in line
        }
        assert len(mapped) >= 4
        opened = [path for path in (process / "fd").iterdir() if "memfd:headrace-shmem" in os.readlink(path)]
        assert opened and {path.stat().st_mode & 0o777 for path in opened} == {0o600}
        if os.geteuid() == 0:
            assert subprocess.run(["head", "-c1", opened[0]], user=65534).returncode != 0
        job.communicate("\n", timeout=240)
    assert job.returncode == 0
