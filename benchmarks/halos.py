"""Times the halo exchanges of Stencil2D and the lattice Boltzmann solver, on two ranks, over a sweep of grids.

A first run finds how fast each kernel is, and the grids are sized from that. Every run checks its own results.
"""

import argparse
import math
import re
from dataclasses import dataclass
from pathlib import Path

from figures import report
from processes import run, two_ranks

RANKS = 2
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


def measure(build: Path, example: Example, grid: tuple[int, ...], *options: object) -> dict[str, list[float]]:
    """Microseconds a step, by version: the median, the least and the most."""
    slab_bytes = (grid[0] // RANKS + 2) * math.prod(grid[1:]) * example.values * 8
    words = [*two_ranks(), build / "examples" / example.name, *map(str, (*grid, *options))]
    output = run(words, variables={"HEADRACE_SHMEM_DEVICE_SIZE": str(2 * slab_bytes + (1 << 20))}).output
    return {name: [float(each) for each in times] for name, *times in TIME_LINE.findall(output)}


def sweep(build: Path, example: Example, kernel_times: list[int]) -> None:
    probe = measure(build, example, example.probe, "--steps", 10, "--repeats", 3, "--exchange", "shmem")
    cells_per_microsecond = math.prod(example.probe) / RANKS / probe["kernel"][0]
    for kernel_time in kernel_times:
        for grid in example.grids(cells_per_microsecond * kernel_time):
            face = math.prod(grid[1:]) * example.crossing * 8 / 1000
            table = f"{example.name}, about {kernel_time} us: {' x '.join(map(str, grid))}, faces of {face:,.0f} KB"
            for version, times in measure(build, example, grid, "--steps", 100 if kernel_time < 1000 else 40).items():
                report(table, version, "us", *times)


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
