"""Times the headrace command beside hf-xet, restic and borg: whole processes, taking turns, with inputs cached."""

import argparse
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

MIB = 1 << 20
GIB = 1 << 30
Words = Sequence[str | Path]

# Timed from inside, so that starting Python does not count against the peer.
HF_XET = """
import sys, time, hf_xet
start = time.perf_counter()
digest = hf_xet.hash_files([sys.argv[1]])[0].hash
print(digest, time.perf_counter() - start)
"""


@dataclass
class Run:
    seconds: float
    peak_bytes: int
    output: str


def run(words: Words, folder: Path | None = None) -> Run:
    start = time.perf_counter()
    with subprocess.Popen(words, cwd=folder, stdout=subprocess.PIPE, text=True) as process:
        output = process.stdout.read() if process.stdout else ""
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode != 0:
        sys.exit(f"{words[0]} {words[1]} failed with status {process.returncode}")
    return Run(time.perf_counter() - start, usage.ru_maxrss * 1024, output)


def spread(seconds: list[float]) -> str:
    return f"{statistics.median(seconds):6.2f} s ({min(seconds):.2f} to {max(seconds):.2f})"


def size_of(folder: Path) -> int:
    return sum(path.lstat().st_size for path in folder.rglob("*") if path.is_file() and not path.is_symlink())


def noise(size: int) -> Iterable[bytes]:
    """Blocks that neither compress nor repeat, made faster than a generator could."""
    source = random.Random(0)
    block = source.randbytes(4 * MIB)
    for offset in range(0, size, len(block)):
        yield block.translate(bytes(source.sample(range(256), 256)))[: size - offset]


def write(path: Path, blocks: Iterable[bytes]) -> Path:
    with path.open("wb") as file:
        file.writelines(blocks)
        os.fsync(file.fileno())
    return path


def hashing(options: argparse.Namespace, work: Path) -> None:
    size = int(options.gib * GIB)
    file = write(work / "noise", noise(size))
    devices = [device["name"] for device in json.loads(run([options.headrace, "info", "--json"]).output)["devices"]]
    times: dict[str, list[float]] = {name: [] for name in ("hf-xet", *devices, "auto")}
    # The first round only warms up.
    for round_number in range(options.rounds + 1):
        if round_number > 0:
            expected, seconds = run([sys.executable, "-c", HF_XET, file]).output.split()
            times["hf-xet"].append(float(seconds))
        for device in (*devices, "auto"):
            ours = run([options.headrace, "hash", "--device", device, file])
            if round_number == 0:
                continue
            if ours.output.split()[0] != expected:
                sys.exit(f"the hash on {device} differs from that of hf-xet")
            times[device].append(ours.seconds)
    print(f"hash of a cached file of {options.gib:g} GiB; all hashes are equal")
    for name, seconds_list in times.items():
        median = statistics.median(seconds_list)
        ratio = statistics.median(times["hf-xet"]) / median
        print(f"  {name:9}{spread(seconds_list)} {size / median / 1e9:6.2f} GB/s {ratio:6.2f}x hf-xet")


def tree(options: argparse.Namespace, work: Path) -> None:
    source, store, restored = options.tree.resolve(), work / "store", work / "restored"
    os.environ.update(RESTIC_PASSWORD="benchmark", RESTIC_CACHE_DIR=f"{work}/cache", BORG_BASE_DIR=f"{work}/cache")
    restic: Words = ["restic", "--quiet", "--repo", store]
    tools: dict[str, tuple[Words, Words, Words]] = {
        "headrace": (
            [options.headrace, "init", "--quiet", store],
            [options.headrace, "save", "--quiet", store, source],
            [options.headrace, "restore", "--quiet", store, "latest", "."],
        ),
        "restic": ([*restic, "init"], [*restic, "backup", source], [*restic, "restore", "latest", "--target", "."]),
        "borg": (
            ["borg", "init", "--encryption", "none", store],
            ["borg", "create", "--compression", "zstd,3", f"{store}::first", source],
            ["borg", "extract", f"{store}::first"],
        ),
    }
    saves: dict[str, list[float]] = {name: [] for name in tools}
    restores: dict[str, list[float]] = {name: [] for name in tools}
    sizes: dict[str, int] = {}
    for round_number in range(options.rounds + 1):
        for name, (init, save, restore) in tools.items():
            # Kept until the end: a file system is slow to reuse what was only just deleted.
            for folder in (store, restored, work / "cache"):
                if folder.exists():
                    folder.rename(work / f"{folder.name}-{round_number}-{name}")
            restored.mkdir()
            run(init)
            for words, times in ((save, saves), (restore, restores)):
                os.sync()
                seconds = run(words, restored).seconds
                times[name] += [seconds] if round_number > 0 else []
            sizes[name] = size_of(store)
            if name == "headrace":
                run(["diff", "--recursive", "--no-dereference", source, restored / source.name])

    peers = ", ".join(" ".join(run(words).output.split()[:2]) for words in (["restic", "version"], ["borg", "-V"]))
    print(f"first save and restore of {source}, {size_of(source) / 1e6:.0f} MB; {peers}")
    for name in tools:
        print(f"  {name:9}save {spread(saves[name])}  restore {spread(restores[name])}  {sizes[name] / 1e6:.1f} MB")

    def lead(times: dict[str, list[float]]) -> float:
        return min(statistics.median(times[name]) for name in ("restic", "borg")) / statistics.median(times["headrace"])

    size = sizes["headrace"] / min(sizes["restic"], sizes["borg"])
    print(f"  against the better peer: save {lead(saves):.2f}x, restore {lead(restores):.2f}x, size {size:.3f}x")


def insertion(options: argparse.Namespace, work: Path) -> None:
    def with_extra_byte(blocks: Iterable[bytes]) -> Iterable[bytes]:
        for number, block in enumerate(blocks):
            yield b"!" + block if number == 100 else block

    sizes = []
    for blocks in (noise(GIB), with_extra_byte(noise(GIB))):
        run([options.headrace, "save", "--quiet", work / "store", write(work / "noise", blocks)])
        sizes.append(size_of(work / "store"))
    print(f"one byte inserted into 1 GiB grows the store by {(sizes[1] - sizes[0]) / 1024:.0f} KiB")


def large(options: argparse.Namespace, work: Path) -> None:
    size = int(options.gib * GIB)
    file = write(work / "noise", noise(size))
    print(f"one cached file of {options.gib:g} GiB that does not compress")
    for device in json.loads(run([options.headrace, "info", "--json"]).output)["devices"]:
        steps: dict[str, Words] = {
            "first save": ["save", work / "store", file],
            "save, read again": ["save", work / "store", file, "--reread"],
            "restore": ["restore", work / "store", "latest", work / "restored"],
        }
        for step, words in steps.items():
            result = run([options.headrace, *words, "--quiet", "--device", device["name"]])
            rate, peak = size / result.seconds / 1e9, result.peak_bytes / MIB
            print(f"  {device['name']:7}{step:17}{result.seconds:6.2f} s {rate:6.2f} GB/s, peak memory {peak:.0f} MiB")
        run(["cmp", file, work / "restored/noise"])
        shutil.rmtree(work / "store")
        shutil.rmtree(work / "restored")


def protection(options: argparse.Namespace, work: Path) -> None:
    size = int(options.gib * GIB)
    file, store, restored = write(work / "noise", noise(size)), work / "store", work / "restored"
    encrypt: Words = ["--password-file", write(work / "key", [b"benchmark"])]
    parity: Words = ["--parity", "10+4"]
    print(f"one cached file of {options.gib:g} GiB that does not compress, on the CPU")
    for name, (key, stripes) in {
        "plain": ([], []),
        "encrypted": (encrypt, []),
        "parity": ([], parity),
        "both": (encrypt, parity),
    }.items():
        common: Words = ["--quiet", "--device", "cpu", *key]
        times: dict[str, list[float]] = {"open": [], "save": [], "restore": []}
        for _ in range(min(options.rounds, 3)):
            run([options.headrace, "init", store, *stripes, *common])
            times["open"].append(run([options.headrace, "list", store, *common]).seconds)
            times["save"].append(run([options.headrace, "save", store, file, *common]).seconds)
            times["restore"].append(run([options.headrace, "restore", store, "latest", restored, *common]).seconds)
            run(["cmp", file, restored / "noise"])
            growth = size_of(store) / size
            shutil.rmtree(store)
            shutil.rmtree(restored)
        print(f"  {name:10}" + "".join(f"{step} {spread(each)}  " for step, each in times.items()) + f"{growth:.3f}x")


def main() -> None:
    cases: dict[str, Callable[[argparse.Namespace, Path], None]] = {
        "hash": hashing,
        "tree": tree,
        "insertion": insertion,
        "large": large,
        "protection": protection,
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=cases, help="a case to run; may be repeated")
    parser.add_argument("--headrace", type=lambda text: Path(text).resolve(), required=True, help="the command")
    parser.add_argument("--gib", type=float, default=4, help="size of the large file")
    parser.add_argument("--tree", type=Path, default=Path("/usr/lib/gcc"), help="a real folder to save")
    parser.add_argument("--rounds", type=int, default=7)
    parser.add_argument("--work", help="where to put the files (default: the temporary folder)")
    options = parser.parse_args()
    print(run([options.headrace, "info"]).output, end="")
    for name in options.only or cases:
        with tempfile.TemporaryDirectory(dir=options.work) as work:
            cases[name](options, Path(work).resolve())
        sys.stdout.flush()


if __name__ == "__main__":
    main()
