"""Times whole commands on stores of many files, chunks and snapshots, and on stores a tenth as large."""

import argparse
import os
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

from figures import report
from processes import MIB, Words, run

Steps = Iterator[tuple[str, Words]]


def small_saves(build: Path, work: Path) -> Steps:
    (work / "small").write_bytes(os.urandom(MIB))
    yield "a small save", [build / "headrace", "save", work / "store", work / "small", "--name", "small"]


def files(build: Path, work: Path, count: int) -> Steps:
    """Each has 100 bytes of its own, and a folder holds a thousand."""
    for number in range(count):
        folder = work / "tree" / str(number // 1000)
        if number % 1000 == 0:
            folder.mkdir(parents=True)
        (folder / str(number)).write_bytes(b"%100d" % number)
    headrace, store = build / "headrace", work / "store"
    yield "first save", [headrace, "save", store, work / "tree"]
    yield "save, unchanged", [headrace, "save", store, work / "tree"]
    yield "restore", [headrace, "restore", store, "latest", work / "restored"]
    yield "verify", [headrace, "verify", store]
    yield "gc", [headrace, "gc", store]


def chunks(build: Path, work: Path, count: int) -> Steps:
    headrace, store = build / "headrace", work / "store"
    yield "storing them", [build / "benchmarks/headrace_fill_store", store, "chunks", str(count)]
    yield from small_saves(build, work)
    yield "restore", [headrace, "restore", store, "large", work / "restored"]
    yield "verify", [headrace, "verify", store]
    yield "gc", [headrace, "gc", store]


def snapshots(build: Path, work: Path, count: int) -> Steps:
    headrace, store = build / "headrace", work / "store"
    run([build / "benchmarks/headrace_fill_store", store, "snapshots", str(count)])
    yield from small_saves(build, work)
    yield "list", [headrace, "list", store]
    yield "restore latest", [headrace, "restore", store, "latest", work / "restored"]
    yield "gc", [headrace, "gc", store]
    yield "forget all but 10", [headrace, "forget", store, "--keep-last", "10"]


def uncache(folder: Path) -> None:
    """Both sizes must start alike, and the page cache may keep the smaller while it drops the larger."""
    os.sync()
    for parent, _, names in os.walk(folder):
        for name in names:
            file = os.open(f"{parent}/{name}", os.O_RDONLY)
            os.posix_fadvise(file, 0, 0, os.POSIX_FADV_DONTNEED)
            os.close(file)


def main() -> None:
    cases: dict[str, tuple[Callable[[Path, Path, int], Steps], int]] = {
        "files": (files, 1_000_000),
        "chunks": (chunks, 10_000_000),
        "snapshots": (snapshots, 10_000),
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=lambda text: Path(text).resolve())
    parser.add_argument("--only", action="append", choices=cases, help="a case to run; may be repeated")
    parser.add_argument("--shrink", type=int, default=1, help="divides every count")
    parser.add_argument("--work", help="where to put the files (default: the temporary folder)")
    options = parser.parse_args()
    for name in options.only or cases:
        case, count = cases[name]
        before: dict[str, float] = {}
        for size in (count // options.shrink // 10, count // options.shrink):
            table = f"{size:,} {name}"
            with tempfile.TemporaryDirectory(dir=options.work) as work:
                for step, words in case(options.build, Path(work), size):
                    uncache(Path(work, "store"))
                    if step == "first save":
                        uncache(Path(work, "tree"))
                    result = run(words)
                    report(table, step, "s", result.seconds)
                    report(table, f"{step}, memory", "MiB", result.peak_bytes / MIB)
                    if step in before:
                        report(table, f"{step}, growth", "times", result.seconds / before[step])
                    before[step] = result.seconds


if __name__ == "__main__":
    main()
