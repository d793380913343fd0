"""Times the headrace command beside hf-xet, restic and borg: whole processes, taking turns, with inputs cached."""

import argparse
import os
import random
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterable
from pathlib import Path

from figures import report, report_rate
from processes import GIB, MIB, Words, devices, run, size_of

# Timed from inside, so that starting Python does not count against the peer.
HF_XET = """
import sys, time, hf_xet
start = time.perf_counter()
digest = hf_xet.hash_files([sys.argv[1]])[0].hash
print(digest, time.perf_counter() - start)
"""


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
    ours = (*devices(options.headrace), "auto")
    times: dict[str, list[float]] = {name: [] for name in (*ours, "hf-xet")}
    # The first round only warms up.
    for round_number in range(options.rounds + 1):
        if round_number > 0:
            expected, seconds = run([sys.executable, "-c", HF_XET, file]).output.split()
            times["hf-xet"].append(float(seconds))
        for device in ours:
            result = run([options.headrace, "hash", "--device", device, file])
            if round_number == 0:
                continue
            if result.output.split()[0] != expected:
                sys.exit(f"the hash on {device} differs from that of hf-xet")
            times[device].append(result.seconds)
    for name, each in times.items():
        report_rate(f"The Xet hash of a cached file, {options.gib:g} GiB", name, size, *each)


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

    names = {"headrace": "Headrace"}
    for name, words in (("restic", ["restic", "version"]), ("borg", ["borg", "-V"])):
        names[name] = " ".join(run(words).output.split()[:2])
    what = f"{source}, {size_of(source) / 1e6:.0f} MB"
    for title, times in (("First save", saves), ("Restore", restores)):
        for name in tools:
            report(f"{title} of {what}", names[name], "s", *times[name])
    for name in tools:
        report(f"Store of {what}", names[name], "MB", sizes[name] / 1e6)


def insertion(options: argparse.Namespace, work: Path) -> None:
    def with_extra_byte(blocks: Iterable[bytes]) -> Iterable[bytes]:
        for number, block in enumerate(blocks):
            yield b"!" + block if number == 100 else block

    sizes = []
    for blocks in (noise(GIB), with_extra_byte(noise(GIB))):
        run([options.headrace, "save", "--quiet", work / "store", write(work / "noise", blocks)])
        sizes.append(size_of(work / "store"))
    report("One byte inserted into 1 GiB", "the store grows by", "KiB", (sizes[1] - sizes[0]) / 1024)


def large(options: argparse.Namespace, work: Path) -> None:
    size = int(options.gib * GIB)
    file = write(work / "noise", noise(size))
    for device in devices(options.headrace):
        table = f"One cached file that does not compress, on {device}, {options.gib:g} GiB"
        steps: dict[str, Words] = {
            "first save": ["save", work / "store", file],
            "save, read again": ["save", work / "store", file, "--reread"],
            "restore": ["restore", work / "store", "latest", work / "restored"],
        }
        for step, words in steps.items():
            result = run([options.headrace, *words, "--quiet", "--device", device])
            report_rate(table, step, size, result.seconds)
            report(table, f"{step}, memory", "MiB", result.peak_bytes / MIB)
        run(["cmp", file, work / "restored/noise"])
        shutil.rmtree(work / "store")
        shutil.rmtree(work / "restored")


def protection(options: argparse.Namespace, work: Path) -> None:
    size = int(options.gib * GIB)
    file, store, restored = write(work / "noise", noise(size)), work / "store", work / "restored"
    encrypt: Words = ["--password-file", write(work / "key", [b"benchmark"])]
    parity: Words = ["--parity", "10+4"]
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
        table = f"Protection: {name}, on the CPU, {options.gib:g} GiB that do not compress"
        for step, each in times.items():
            report(table, step, "s", *each)
        report(table, "size", "of the raw size", growth)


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
    for name in options.only or cases:
        with tempfile.TemporaryDirectory(dir=options.work) as work:
            cases[name](options, Path(work).resolve())


if __name__ == "__main__":
    main()
