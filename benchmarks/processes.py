"""Running and timing whole processes."""

import json
import os
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
GIB = 1 << 30
Words = Sequence[str | Path]


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    output: str


def run(words: Words, folder: Path | None = None, variables: Mapping[str, str] = {}) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=folder, env={**os.environ, **variables}, stdout=subprocess.PIPE, text=True) as it:
        output = it.stdout.read() if it.stdout else ""
        _, status, usage = os.wait4(it.pid, 0)
        it.returncode = os.waitstatus_to_exitcode(status)
    if it.returncode != 0:
        sys.exit(f"{output}{' '.join(map(str, words))} failed with status {it.returncode}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024, output)


def devices(headrace: Path) -> dict[str, str]:
    """The model of each, by its name. The CPU comes first."""
    return {each["name"]: each["model"] for each in json.loads(run([headrace, "info", "--json"]).output)["devices"]}


def two_ranks(cores: int = 4) -> Words:
    """Each is pinned to that many cores of its own, or to one where there are too few."""
    cores = cores if len(os.sched_getaffinity(0)) >= 2 * cores else 1
    return [
        Path(__file__).parents[1] / "scripts/mpirun",
        "-n",
        "2",
        "--map-by",
        f"slot:PE={cores}",
        "--bind-to",
        "core",
    ]


def size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink())
