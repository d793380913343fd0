"""Stencil2D and the lattice Boltzmann solver, which run on the GPU where there is one."""

import math
import os
import re
import subprocess

import pytest
from helpers import built, mpirun

VERSIONS = ["staged", "overlapped", "shmem"]
# No number of ranks from 2 to 5 divides seven layers, and a layer is no whole number of a GPU's blocks.
GRIDS = {"stencil2d": [7, 1031], "lbm": [7, 19, 23]}

# Each makes one rank leave out the last value of every face that it sends.
SHORT_SEND = """
#include <mpi.h>
int MPI_Isend(const void* from, int count, MPI_Datatype type, int to, int tag, MPI_Comm world, MPI_Request* request) {
  int rank;
  MPI_Comm_rank(world, &rank);
  return PMPI_Isend(from, count - (rank == 2), type, to, tag, world, request);
}
"""
SHORT_PUT = """
#include <shmemx.h>
void shmemx_double_put_signal_on_stream(double* to, const double* from, size_t count, uint64_t* word, uint64_t signal,
                                        int op, int pe, shmemx_stream_t stream) {
  shmemx_putmem_signal_on_stream(to, from, (count - (shmem_my_pe() == 2)) * sizeof *to, word, signal, op, pe, stream);
}
"""


def run(example, ranks, *words, launcher=()):
    return mpirun(ranks, *launcher, built(f"examples/{example}"), "--repeats", 1, *words)


def verdicts(result):
    return dict(re.findall(r"^(\w+) +(right|WRONG) ", result.stdout, re.MULTILINE))


def assert_right(result, versions=VERSIONS):
    assert (result.returncode, verdicts(result)) == (0, dict.fromkeys(versions, "right")), result.stdout + result.stderr
    assert "on the GPU" in result.stdout or "HEADRACE_REQUIRE_GPU" not in os.environ


def physics(example, grid, steps):
    """The mean mass of a cell, the share of the wave that is left, and the share that the program expects."""
    result = run(example, 2, *grid, "--steps", steps, "--exchange", "shmem", "--physics")
    assert_right(result, ["shmem"])
    return map(float, re.search(r"mass (\S+), wave (\S+), in theory (\S+)", result.stdout).groups())


@pytest.fixture(params=["within a node", "between nodes"])
def path(request, monkeypatch):
    if request.param == "between nodes":
        if "libucp" not in subprocess.check_output(["ldd", built("libheadrace-shmem.so")], text=True):
            pytest.skip("headrace-shmem was built without UCX")
        monkeypatch.setenv("HEADRACE_SHMEM_LOCAL", "0")
        monkeypatch.setenv("UCX_TLS", "tcp,self")


@pytest.mark.parametrize("ranks", [1, 2, 3, 4])
@pytest.mark.parametrize("example", GRIDS)
def test_every_version_equals_one_process(path, example, ranks):
    assert_right(run(example, ranks, *GRIDS[example], "--steps", 25))


def test_large_faces(path):
    assert_right(run("stencil2d", 2, 5, 300_001, "--steps", 5))


@pytest.mark.parametrize(("example", "grid"), [("stencil2d", [5, 1]), ("lbm", [5, 1, 1])])
def test_one_cell_for_each_rank(example, grid):
    assert_right(run(example, 5, *grid, "--steps", 3))


@pytest.mark.parametrize(
    ("fault", "wrong"), [(SHORT_SEND, VERSIONS[:2]), (SHORT_PUT, VERSIONS[2:])], ids=["mpi", "put"]
)
@pytest.mark.parametrize("example", GRIDS)
def test_one_lost_value_fails_the_run(tmp_path, example, fault, wrong):
    """In two steps the error cannot reach rank 0, which prints the verdicts."""
    (tmp_path / "fault.c").write_text(fault)
    subprocess.run([built("headrace-oshcc"), "-shared", "-fPIC", "fault.c", "-o", "fault.so"], cwd=tmp_path, check=True)
    result = run(example, 4, *GRIDS[example], "--steps", 2, launcher=["-x", f"LD_PRELOAD={tmp_path / 'fault.so'}"])
    expected = {version: "WRONG" if version in wrong else "right" for version in VERSIONS}
    assert (result.returncode, verdicts(result)) == (1, expected), result.stdout + result.stderr


def test_the_stencil_damps_a_wave_by_its_eigenvalue():
    grid, steps = [31, 45], 60
    down, across = (math.cos(2 * math.pi / size) for size in grid)
    expected = (0.2 + 0.3 * (down + across) + 0.2 * down * across) ** steps
    assert list(physics("stencil2d", grid, steps)) == pytest.approx([1, expected, expected], rel=1e-11)


def test_the_fluid_keeps_its_mass_and_its_viscosity_converges_at_second_order():
    viscosity = (0.8 - 0.5) / 3
    errors = []
    for scale in (1, 2):
        grid, steps = [18 * scale, 14 * scale, 16 * scale], 20 * scale**2
        exponent = -viscosity * sum((2 * math.pi / size) ** 2 for size in grid) * steps
        mass, wave, theory = physics("lbm", grid, steps)
        assert [mass, theory] == pytest.approx([1, math.exp(exponent)], rel=1e-11)
        errors.append(abs(math.log(wave) / exponent - 1))
    assert errors[1] < 0.02 and 3.5 < errors[0] / errors[1] < 4.5


@pytest.mark.parametrize(
    ("example", "words", "message"),
    [
        ("lbm", "8 8", "the grid takes 3 sizes, not 2"),
        ("lbm", "8 9000 9000", "a plane may hold at most"),
        ("lbm", "8 -8 8", 'ROWS is "-8", which is not a whole number'),
        ("stencil2d", "1 8", 'ROWS is "1", but each of the 2 ranks needs one'),
        ("stencil2d", "8 8k", 'COLUMNS is "8k"'),
        ("stencil2d", "8 99999999999", 'COLUMNS is "99999999999"'),
        ("stencil2d", "8 8 --steps 0", '--steps is "0"'),
        ("stencil2d", "8 8 --steps", "--steps needs a value"),
        ("stencil2d", "8 8 --exchange nccl", "none of staged, overlapped and shmem"),
        ("stencil2d", "8 8 --fast", "there is no option --fast"),
    ],
)
def test_a_bad_command_line_is_explained_once(example, words, message):
    result = run(example, 2, *words.split())
    assert (result.returncode, result.stderr.count(message)) == (2, 1), result.stderr


def test_a_full_heap_names_its_variable(monkeypatch):
    monkeypatch.setenv("HEADRACE_SHMEM_DEVICE_SIZE", "1M")
    result = run("stencil2d", 2, 1000, 1000)
    assert result.returncode == 1 and "raise HEADRACE_SHMEM_DEVICE_SIZE" in result.stderr, result.stderr
