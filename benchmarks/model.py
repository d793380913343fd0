"""Checks the model against whole commands, and `--device auto` against each forced device."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

from figures import report
from processes import MIB

COMMANDS = {
    "gear": ["hash"],
    "blake3": ["hash", "--algo", "blake3"],
    "md5-tree": ["hash", "--algo", "md5-tree"],
    "sha1-tree": ["hash", "--algo", "sha1-tree"],
    "md5-window": ["chunks", "--chunker", "window", "--window-hash", "md5"],
    "sha1-window": ["chunks", "--chunker", "window", "--window-hash", "sha1"],
}


def seconds(words: list[str]) -> float:
    drop_output = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter()
    if os.waitpid(os.posix_spawn(words[0], words, os.environ, file_actions=drop_output), 0)[1] != 0:
        raise SystemExit(f"{' '.join(words)} failed")
    return time.perf_counter() - start


def race(commands: dict[str, list[str]], runs: int) -> dict[str, list[float]]:
    """They take turns. Short ones run up to five times as often, since their times spread more."""
    times: dict[str, list[float]] = {name: [] for name in commands}
    for _ in range(runs):
        for name, words in commands.items():
            turn = [seconds(words)]
            while len(turn) < 5 and sum(turn) < 0.15:
                turn.append(seconds(words))
            times[name] += turn
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("headrace")
    parser.add_argument("--work", nargs="+", choices=COMMANDS, default=list(COMMANDS))
    parser.add_argument("--mib", nargs="+", type=int, default=[1, 16, 128, 1024, 8192])
    parser.add_argument("--threads", type=int)
    parser.add_argument("--runs", type=int, default=3)
    options = parser.parse_args()
    threads = ["--threads", str(options.threads)] if options.threads else []

    with tempfile.TemporaryDirectory() as folder, open(os.memfd_create("sample"), "wb", buffering=0) as sample:
        os.environ["HEADRACE_TUNING"] = str(Path(folder, "tuning"))
        asked = [f"--work={work}" for work in options.work] + [f"--size={mib}MiB" for mib in options.mib]
        command = [options.headrace, "calibrate", "--json", "--runs=0", *threads, *asked]
        trials = json.loads(subprocess.check_output(command))["trials"]
        print(Path(folder, "tuning-model").read_text())
        noise = os.urandom(MIB)
        for mib in sorted(options.mib):
            while sample.tell() < mib * MIB:
                sample.write(noise)
            for work in options.work:
                forecasts = {t["device"]: t["forecast"] for t in trials if (t["work"], t["bytes"]) == (work, mib * MIB)}
                words = [options.headrace, *COMMANDS[work], f"/proc/{os.getpid()}/fd/{sample.fileno()}", *threads]
                devices = [*forecasts, "auto"]
                taken = race({device: [*words, "--device", device] for device in devices}, options.runs)
                table = f"{work}, {mib} MiB"
                for device, times in taken.items():
                    report(table, device, "ms", *(1e3 * each for each in times))
                    if device in forecasts:
                        report(table, f"{device}, forecast", "ms", 1e3 * forecasts[device])


if __name__ == "__main__":
    main()
