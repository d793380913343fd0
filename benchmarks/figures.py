"""What every benchmark reports. figures.hpp does the same for those in C++."""

import json
import math
import os
import statistics
from dataclasses import asdict, dataclass


@dataclass(frozen=True)
class Figure:
    table: str
    name: str
    unit: str
    median: float
    least: float
    most: float


def digits(value: float, count: int = 4) -> str:
    before_point = math.floor(math.log10(value)) + 1 if value > 0 else count
    return f"{value:,.{max(count - before_point, 0)}f}"


_last_table = ""


def report(table: str, name: str, unit: str, *samples: float) -> None:
    """Prints their median and range. Where FIGURES_FILE is set, they also go there as a line of JSON."""
    global _last_table
    if table != _last_table:
        print(_last_table := table)
    figure = Figure(table, name, unit, statistics.median(samples), min(samples), max(samples))
    spread = f" ({digits(figure.least)} to {digits(figure.most)})" if len(samples) > 1 else ""
    print(f"  {name:<48}{digits(figure.median):>10} {unit}{spread}", flush=True)
    if path := os.environ.get("FIGURES_FILE"):
        with open(path, "a") as file:
            print(json.dumps(asdict(figure)), file=file)


def report_rate(table: str, name: str, size: int, *seconds: float) -> None:
    report(table, name, "GB/s", *(size / each / 1e9 for each in seconds))
