"""OpenSHMEM's host heap beside Open MPI's: one program built against each, in turns. Usage: host_heap.py BUILD"""

import sys
import tempfile
from collections import defaultdict
from pathlib import Path

from figures import report
from processes import Words, run, two_ranks

SOURCE = Path(__file__).parent / "shmem/host.c"


def main(build: Path) -> None:
    libraries: dict[str, tuple[str | Path, Words]] = {
        "Headrace": (build / "headrace-oshcc", []),
        # With its memory hooks, it crashes at exit.
        "Open MPI": ("oshcc", ["--mca", "memory", "^patcher"]),
    }
    samples: dict[tuple[str, str], list[float]] = defaultdict(list)
    with tempfile.TemporaryDirectory() as folder:
        for name, (compiler, _) in libraries.items():
            run([compiler, "-O2", SOURCE, "-o", Path(folder, name)])
        for _ in range(15):
            for name, (_, options) in libraries.items():
                for line in run([*two_ranks(cores=1), *options, Path(folder, name)]).output.splitlines():
                    title, value = line.split("\t")
                    samples[title, name].append(float(value))
    for (title, name), values in sorted(samples.items()):
        operation, unit = title.split(", ")
        report(operation, name, unit, *values)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
