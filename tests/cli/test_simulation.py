"""The example that uses all the parts together, which runs on the GPU where there is one."""

import contextlib
import os
import re
import signal
import subprocess
from pathlib import Path

import numpy as np
import pytest
from helpers import ROOT, built, mpirun


def diffuse(heat, steps):
    for _ in range(steps):
        around = np.roll(heat, 1, 0) + np.roll(heat, -1, 0) + np.roll(heat, 1, 1) + np.roll(heat, -1, 1)
        heat = 0.5 * heat + 0.125 * around
    return heat


def write_input(folder, shape):
    heat = np.random.default_rng(0).random(shape)
    heat.tofile(folder / "input")
    return heat


def children_of(parent):
    children = []
    for path in Path("/proc").glob("[0-9]*/status"):
        with contextlib.suppress(OSError):
            if f"\nPPid:\t{parent}\n" in path.read_text():
                children.append(int(path.parent.name))
    return children


def finish(folder, ranks, heat, steps):
    """Checks the output and its summary, and gives the step that the job began with."""
    result = mpirun(ranks, built("examples/simulation"), folder, *heat.shape, steps)
    assert result.returncode == 0, result.stderr
    assert "on cuda" in result.stdout or "HEADRACE_REQUIRE_GPU" not in os.environ
    expected = diffuse(heat, steps)
    assert (folder / "output").read_bytes() == expected.tobytes()
    total, hottest = map(float, re.search(r"total (\S+), hottest (\S+)", result.stdout).groups())
    assert (total, hottest) == (pytest.approx(expected.sum(), rel=1e-12), expected.max())
    return int(re.search(r"from step (\d+)", result.stdout)[1])


@pytest.mark.parametrize("ranks_afterwards", [2, 3])
def test_a_killed_job_goes_on_bit_for_bit(headrace, tmp_path, ranks_afterwards):
    heat = write_input(tmp_path, (101, 203))
    words = [ROOT / "scripts/mpirun", "-n", 2, built("examples/simulation"), tmp_path, *heat.shape, 10**9]
    with subprocess.Popen(["timeout", "120", *map(str, words)], stdout=subprocess.PIPE, text=True) as job:
        assert "saved step 300\n" in job.stdout
        (launcher,) = children_of(job.pid)
        ranks = children_of(launcher)
        for rank in ranks:
            os.kill(rank, signal.SIGKILL)
        job.communicate()
    assert len(ranks) == 2 and job.returncode != 0
    last = int(headrace.names()[-1].removeprefix("step-"))
    (tmp_path / "input").unlink()
    assert finish(tmp_path, ranks_afterwards, heat, last + 150) == last >= 300
    headrace("verify", "store")


def test_an_output_larger_than_the_budgets_of_both_ranks(tmp_path):
    assert finish(tmp_path, 2, write_input(tmp_path, (2000, 2001)), 3) == 0


@pytest.mark.parametrize(
    ("words", "message"), [("8 8", "usage"), ("1 8 8", "1 is not a number from 2"), ("9 8 8", "input")]
)
def test_bad_input_ends_the_job_with_the_reason(tmp_path, words, message):
    write_input(tmp_path, (8, 8))
    result = mpirun(2, built("examples/simulation"), tmp_path, *words.split())
    assert result.returncode == 1 and re.search(f"simulation: .*{message}", result.stderr), result.stderr
