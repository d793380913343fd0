"""Times the halo exchanges of Stencil2D and the lattice Boltzmann solver, on two ranks, over a sweep of grids.

A first run finds how fast each kernel is, and the grids are sized from that. Every run checks its own results.
"""

import argparse
import math
import os
import re
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path

MPIRUN = Path(__file__).parents[1] / "scripts/mpirun"
RANKS = 2
VERSIONS = ("staged", "overlapped", "shmem")
TIME_LINE = re.compile(r"^(\w+) +(?:right)? +(\S+) us a step \((\S+) to (\S+)\)", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    name: str
    values: int  # Doubles in a cell.
    crossing: int  # Those that cross a face.
    probe: tuple[int, ...]  # A grid too large for any cache.
    layers: tuple[tuple[int, ...], ...]  # Shapes of a layer to try besides the square or cubic grid.

    def grids(self, cells: float) -> list[tuple[int, ...]]:
        """Each has about that many cells for each rank, and divides evenly."""
        axes = len(self.probe)
        side = round((cells * RANKS) ** (1 / axes) / RANKS) * RANKS
        stacks = [(max(1, round(cells / math.prod(layer))) * RANKS, *layer) for layer in self.layers]
        return [(side,) * axes, *stacks]


# A rank sends two faces, so 750 KB is tried both as their sum and as the size of each.
EXAMPLES = (
    Example("stencil2d", 1, 1, (6000, 6000), ((47_104,), (94_208,))),
    Example("lbm", 19, 5, (128, 128, 128), ((32, 32), (96, 96), (144, 128))),
)


@dataclass(frozen=True)
class Time:
    """Microseconds a step."""

    median: float
    least: float
    most: float

    def __str__(self) -> str:
        return f"{self.median:,.0f} ({self.least:,.0f} to {self.most:,.0f})"


def measure(build: Path, example: Example, grid: tuple[int, ...], *options: object) -> dict[str, Time]:
    cores = 4 if len(os.sched_getaffinity(0)) >= 4 * RANKS else 1
    launcher = [MPIRUN, "-n", RANKS, "--map-by", f"slot:PE={cores}", "--bind-to", "core"]
    command = [str(word) for word in (*launcher, build / "examples" / example.name, *grid, *options)]
    slab_bytes = (grid[0] // RANKS + 2) * math.prod(grid[1:]) * example.values * 8
    environment = os.environ | {"HEADRACE_SHMEM_DEVICE_SIZE": str(2 * slab_bytes + (1 << 20))}
    result = subprocess.run(command, env=environment, capture_output=True, text=True)
    if result.returncode != 0:
        sys.exit(f"{' '.join(command)} failed:\n{result.stdout}{result.stderr}")
    return {name: Time(*map(float, times)) for name, *times in TIME_LINE.findall(result.stdout)}


def sweep(build: Path, example: Example, kernel_times: list[int]) -> None:
    probe = measure(build, example, example.probe, "--steps", 10, "--repeats", 3, "--exchange", "shmem")
    cells_per_microsecond = math.prod(example.probe) / RANKS / probe["kernel"].median
    print(f"\n{example.name}, microseconds a step: median (least to most)\n")
    print("| Grid | KB a face | Kernel | Staged | Overlapped | OpenSHMEM | Saved on staged | Saved on overlapped |")
    print("|---" * 8 + "|")
    for kernel_time in kernel_times:
        for grid in example.grids(cells_per_microsecond * kernel_time):
            times = measure(build, example, grid, "--steps", 100 if kernel_time < 1000 else 40)
            row = [
                " x ".join(map(str, grid)),
                f"{math.prod(grid[1:]) * example.crossing * 8 / 1000:,.0f}",
                f"{times['kernel'].median:,.0f}",
                *(str(times[version]) for version in VERSIONS),
                *(f"{1 - times['shmem'].median / times[baseline].median:.0%}" for baseline in VERSIONS[:2]),
            ]
            print(f"| {' | '.join(row)} |", flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder, such as build/dev")
    parser.add_argument(
        "--kernel", type=int, nargs="+", default=[15, 100, 300, 1500], metavar="US", help="microseconds to aim at"
    )
    arguments = parser.parse_args()
    for example in EXAMPLES:
        sweep(arguments.build, example, arguments.kernel)


if __name__ == "__main__":
    main()
