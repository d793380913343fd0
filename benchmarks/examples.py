"""Times the examples of transfers, which check their own results. Usage: examples.py BUILD (himeno | smith-waterman)"""

import os
import re
import sys
import tempfile
from pathlib import Path

from figures import report
from processes import GIB, devices, run, two_ranks

RECORD = b">sequence\nMKWVTFISLLFLFSSAYSRGVFRRDAHKSEVAHRFKDLGEENFKALVLIAFAQYLQQCPF\n"


def himeno(build: Path) -> None:
    device, steps = ("cuda:0", "100") if "cuda:0" in devices(build / "headrace") else ("cpu", "1")
    for grid in (("66", "256", "768"), ("258", "256", "768")):
        output = run([*two_ranks(), build / "examples/himeno", device, *grid, steps]).output
        for version, *times in re.findall(r"(\S+) +right +(\d+) us a step \((\d+) to (\d+)\)", output):
            report(f"A step on {device}, {' x '.join(grid)}", version, "us", *map(float, times))


def smith_waterman(build: Path) -> None:
    with tempfile.NamedTemporaryFile() as database:
        database.write(RECORD * (GIB // len(RECORD)))
        database.flush()
        os.fsync(database.fileno())
        output = run([build / "examples/smith_waterman", database.name, "--input-only"]).output
    for version, time in re.findall(r"(.+): (\S+) ms", output):
        report("A cached database to OpenCL's device, 1 GiB", version, "ms", float(time))


if __name__ == "__main__":
    {"himeno": himeno, "smith-waterman": smith_waterman}[sys.argv[2]](Path(sys.argv[1]))
