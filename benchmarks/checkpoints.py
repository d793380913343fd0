"""Checkpoints of GPU state beside safetensors and torch.distributed.checkpoint (DCP), all warmed and in one run.

The state has the shapes of a 4-billion-parameter transformer in bfloat16. Its values are synthetic: normal, with a
random walk of a hundredth of their spread between saves. benchmarks/finetune.py measures sizes on a real run.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path
from typing import Any

import safetensors.torch
import torch
from figures import report, report_rate
from torch.distributed.checkpoint.filesystem import FileSystemWriter
from torch.distributed.checkpoint.state_dict_saver import async_save

import headrace

State = dict[str, torch.Tensor]


class Run:
    """The state of a training run, which every process of the benchmark can make again."""

    def __init__(self, layers: int) -> None:
        wide, wider = 3072, 8192
        block = {f"attention.{name}": (wide, wide) for name in "qkvo"} | {"norm.1": (wide,), "norm.2": (wide,)}
        block |= {"gate": (wider, wide), "up": (wider, wide), "down": (wide, wider)}
        shapes = {f"layers.{layer}.{name}": shape for layer in range(layers) for name, shape in block.items()}
        torch.manual_seed(0)
        self.master = {name: torch.randn(shape, device="cuda") * 0.02 for name, shape in shapes.items()}
        self.state = {name: tensor.bfloat16() for name, tensor in self.master.items()}
        self.bytes = sum(tensor.nbytes for tensor in self.state.values())
        self.table = ""

    def train(self, share: float = 1.0) -> None:
        for name, master in self.master.items():
            part = master.view(-1)[: int(share * master.numel())]
            part += torch.randn_like(part) * 0.0002
            self.state[name].copy_(master)

    def report_rate(self, name: str, *seconds: float) -> None:
        report_rate(self.table, name, self.bytes, *seconds)

    def report_time(self, name: str, *seconds: float) -> None:
        report(self.table, name, "ms", *(1e3 * each for each in seconds))


def timed(work: Callable[[], Any]) -> tuple[float, Any]:
    """From an idle stream until both the call has returned and the stream is idle again."""
    torch.cuda.synchronize()
    start = time.perf_counter()
    result = work()
    torch.cuda.current_stream().synchronize()
    return time.perf_counter() - start, result


def warm_times(work: Callable[[], Any], count: int) -> list[float]:
    return [timed(work)[0] for _ in range(count + 1)][1:]


def measure_async(run: Run, label: str, start: Callable[[int], Any], tidy: Callable[[int], Any], count: int) -> None:
    held, whole = [], []
    for turn in range(count + 1):
        run.train()
        seconds, pending = timed(lambda: start(turn))  # noqa: B023
        assert isinstance(pending, Future)
        held.append(seconds)
        whole.append(seconds + timed(pending.result)[0])
        tidy(turn)
    run.report_time(label, *held[1:])
    run.report_time(f"{label}: the first call", held[0])
    run.report_time(f"{label}: the whole save", *whole[1:])


def hold_ups(run: Run, folder: Path) -> None:
    source = torch.empty(run.bytes, dtype=torch.uint8, device="cuda")
    for label, target in (
        ("device", torch.empty_like(source)),
        ("pinned", torch.empty(run.bytes, dtype=torch.uint8, pin_memory=True)),
    ):
        run.report_time(f"one {label} copy", *warm_times(lambda: target.copy_(source, non_blocking=True), 5))  # noqa: B023
    source.resize_(0)

    writer = FileSystemWriter(folder / "dcp", thread_count=8, cache_staged_state_dict=True, sync_files=False)
    measure_async(
        run,
        "DCP async_save, pinned staging kept, 8 threads",
        lambda turn: async_save({"model": run.state}, storage_writer=writer, checkpoint_id=folder / f"dcp-{turn}"),
        lambda turn: shutil.rmtree(folder / f"dcp-{turn}"),
        3,
    )
    budgets: dict[str, dict[str, Any]] = {
        "GPU memory stated": {"device_memory": 2 * run.bytes},
        "only pinned memory": {"device_memory": 0, "host_memory": 2 * run.bytes},
        "default budgets": {},
    }
    for label, budget in budgets.items():
        with headrace.Store(folder / "store", **budget) as store:
            measure_async(
                run, f"save_async, {label}", lambda turn: store.save_async(f"a/{turn}", run.state), lambda _: None, 4
            )
            shutil.rmtree(store.path)
            measure_async(
                run,
                f"dcp.async_save with our Writer, {label}",
                lambda turn: async_save({"model": run.state}, storage_writer=headrace.torch.Writer(store, f"b/{turn}")),
                lambda _: None,
                3,
            )
            shutil.rmtree(store.path)


def ceilings(run: Run, folder: Path) -> None:
    """Every core moves files of a pack's size through 128 MiB of pinned memory, and does nothing else."""
    piece, pieces, cores = 1 << 20, 64, len(os.sched_getaffinity(0))
    pinned = torch.randint(256, (2, pieces, piece), dtype=torch.uint8).pin_memory()
    files = [folder / f"alone-{number}" for number in range(run.bytes // (piece * pieces))]

    def write(number: int) -> None:
        with files[number].open("wb", buffering=0) as file:
            for part in pinned[number % 2].numpy():
                file.write(part)
            os.fsync(file)

    def read(number: int) -> None:
        with files[number].open("rb", buffering=0) as file:
            parts = list(pinned[number % 2].numpy())
            # Threads that filled one place together would fight over its cache lines.
            for index in range(pieces):
                file.readinto(parts[(index + 4 * number) % pieces])

    with ThreadPoolExecutor(cores) as pool:

        def for_all(move: Callable[[int], None]) -> None:
            list(pool.map(move, range(len(files))))

        size = len(files) * pieces * piece
        report_rate(run.table, "writing alone", size, timed(lambda: for_all(write))[0])
        report_rate(run.table, "reading alone", size, *warm_times(lambda: for_all(read), 3))
    for file in files:
        file.unlink()
    target = torch.empty_like(pinned, device="cuda")
    report_rate(run.table, "the link", pinned.nbytes, *warm_times(lambda: target.copy_(pinned, non_blocking=True), 5))


def peers(run: Run, folder: Path, count: int) -> None:
    def sync(path: Path) -> None:
        descriptor = os.open(path, os.O_RDONLY)
        os.fsync(descriptor)
        os.close(descriptor)

    file = folder / "state.safetensors"
    times = []
    for _ in range(count + 1):
        file.unlink(missing_ok=True)
        times.append(timed(lambda: (safetensors.torch.save_file(run.state, file), sync(file)))[0])  # type: ignore[func-returns-value]
    run.report_rate("safetensors save", min(times))
    run.report_rate("safetensors load", *warm_times(lambda: safetensors.torch.load_file(file, device="cuda"), count))
    file.unlink()

    for threads in (8, 16):
        writer = FileSystemWriter(folder / "dcp", thread_count=threads, cache_staged_state_dict=True)
        times = []
        for _ in range(count + 1):
            times.append(timed(lambda: async_save({"model": run.state}, storage_writer=writer).result())[0])  # type: ignore[union-attr]  # noqa: B023
            shutil.rmtree(folder / "dcp")
        run.report_rate(f"DCP save, pinned staging kept, {threads} threads", min(times))


def load(run: Run, store: headrace.Store, label: str, count: int) -> None:
    into = {name: torch.zeros_like(tensor) for name, tensor in run.state.items()}
    times = [timed(lambda: store.load("latest", into=into))[0] for _ in range(count)]
    assert all(torch.equal(into[name], tensor) for name, tensor in run.state.items())
    run.report_rate(f"{label} load", *times)


def save(run: Run, store: headrace.Store, label: str) -> None:
    seconds, saved = timed(lambda: store.save_async(label.replace(" ", "-"), run.state).result())
    run.report_rate(f"{label} save", seconds)
    report(run.table, f"{label}, stored", "of the raw size", saved.stored_bytes / run.bytes)
    report(run.table, f"{label}, over the link", "of the raw size", saved.link_bytes / run.bytes)


def whole_saves(run: Run, folder: Path, saves: int, count: int) -> None:
    ceilings(run, folder)
    peers(run, folder, count)
    with headrace.Store(folder / "store") as store:
        # As the peers are warmed.
        store.save("warm/1", {"w": torch.ones(1, device="cuda")})
        for number in range(1, saves + 1):
            run.train()
            save(run, store, f"headrace {number}")
            if number in (1, saves):
                load(run, store, f"headrace {number}", 3)
        run.train(0.01)
        save(run, store, "99% frozen")
    again = [sys.executable, __file__, "--layers", str(len(run.state) // 9), "--restart", str(folder), run.table]
    subprocess.run(again, check=True)
    shutil.rmtree(folder / "store")


def restart(run: Run, folder: str, table: str) -> None:
    """All that is cold here but PyTorch and the page cache."""
    run.table = table
    store = headrace.Store(Path(folder, "store"))
    run.report_rate("after a restart load", timed(lambda: store.load("latest", into=run.state))[0])
    for name, master in run.master.items():
        master.copy_(run.state[name])
    run.train()
    save(run, store, "after a restart")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=36)
    parser.add_argument("--memory", type=Path, default=Path("/dev/shm"), help="a folder on tmpfs")
    parser.add_argument("--disk", type=Path, default=Path("/var/tmp"), help="a folder on a disk")
    parser.add_argument("--parts", default="held,memory,disk")
    parser.add_argument("--restart", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    warnings.filterwarnings("ignore", "torch.distributed is disabled")
    run = Run(options.layers)
    if options.restart:
        return restart(run, *options.restart)
    titles = {"held": "Training held up", "memory": "To and from tmpfs", "disk": "To and from the disk"}
    for part in options.parts.split(","):
        run.table = f"{titles[part]}, {len(run.state)} tensors, {run.bytes / 1e9:.2f} GB"
        with tempfile.TemporaryDirectory(dir=options.disk if part == "disk" else options.memory) as folder:
            if part == "held":
                hold_ups(run, Path(folder))
            else:
                whole_saves(run, Path(folder), *((2, 1) if part == "disk" else (10, 2)))


if __name__ == "__main__":
    main()
