"""Reads a cached file into GPU memory with KvikIO, at its best thread count and task size. Needs kvikio and cupy."""

import importlib
import itertools
import os
import sys
import tempfile
import time

from figures import report
from processes import GIB, MIB

SIZE = 4 * GIB


def main(folder: str) -> None:
    cupy = importlib.import_module("cupy")
    kvikio = importlib.import_module("kvikio")
    defaults = importlib.import_module("kvikio.defaults")
    target = cupy.empty(SIZE, dtype="uint8")
    block = os.urandom(256 * MIB)
    with tempfile.NamedTemporaryFile(dir=folder) as file:
        for _ in range(SIZE // len(block)):
            file.write(block)
        file.flush()
        os.fsync(file.fileno())

        def rates(threads: int, task: int, runs: int) -> list[float]:
            defaults.set({"num_threads": threads, "task_size": task})
            found = []
            with kvikio.CuFile(file.name) as opened:
                for _ in range(runs + 1):
                    start = time.perf_counter()
                    opened.read(target)
                    cupy.cuda.runtime.deviceSynchronize()
                    found.append(SIZE / 1e9 / (time.perf_counter() - start))
            return found[1:]

        settings = itertools.product((8, 16, 32), (MIB, 4 * MIB, 16 * MIB))
        threads, task = max(settings, key=lambda setting: max(rates(setting[0], setting[1], runs=2)))
        best = rates(threads, task, runs=5)
    if bytes(target[-MIB:].get()) != block[-MIB:]:
        sys.exit("KvikIO read the wrong bytes")
    name = f"KvikIO {kvikio.__version__}, {threads} threads, tasks of {task // MIB} MiB"
    report("Cached file to the device, 4.00 GiB", name, "GB/s", *best)


if __name__ == "__main__":
    main(sys.argv[1] if len(sys.argv) > 1 else tempfile.gettempdir())
