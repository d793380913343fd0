"""Several processes at once, signals, and what a terminal shows."""

import json
import os
import pty
import random
import re
import shutil
import signal
import subprocess
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from helpers import COMMAND, MIB, noise, put, survey


def start(*words, **options):
    return subprocess.Popen(
        [COMMAND, *words], **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL, **options}
    )


def stop_when(process, condition):
    """Lets the process run in short spurts, so that it cannot end before the condition is seen."""
    while True:
        process.send_signal(signal.SIGSTOP)
        assert os.waitid(os.P_PID, process.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED
        if condition():
            return
        process.send_signal(signal.SIGCONT)
        time.sleep(0.002)


def test_many_saves_create_one_store_and_one_wins_each_name(headrace):
    put("tree/file", noise(MIB))
    processes = [start("save", "new/store", "tree", "--name", f"name-{number % 4}") for number in range(16)]
    statuses = [process.wait(timeout=120) for process in processes]
    assert [sorted(statuses[name::4]) for name in range(4)] == [[0, 1, 1, 1]] * 4
    assert sorted(headrace.names("new/store")) == [f"name-{number}" for number in range(4)]
    headrace("gc", "new/store")
    assert headrace.json("verify", "new/store")["stored_bytes"] < 1.1 * MIB


def years_off(count):
    """A client whose clock is wrong, on a file system whose clock is right."""
    if not shutil.which("faketime"):
        pytest.skip("faketime is not installed")
    return ["env", "NO_FAKE_STAT=1", "faketime", "--exclude-monotonic", "-f", f"{count:+}y"]


def test_eight_writers_their_readers_and_two_gcs_lose_nothing_with_clocks_years_apart(headrace):
    # What one writer has just forgotten, another saves again.
    parts = [noise(MIB // 4, seed) for seed in range(12)]
    headrace("init", "store")

    def write(number):
        clock, name = years_off(number - 4), f"writer-{number}"
        for step in range(5):
            data = parts[(number + 5 * step) % len(parts)] + noise(1000, number)
            headrace("save", "store", put(name, data), "--name", f"{name}/{step}", prefix=clock)
            headrace("forget", "store", "--keep-last", "1", "--series", name, prefix=years_off(-step))
            headrace("restore", "store", f"{name}/latest", "out", "--overwrite", prefix=years_off(step))
            assert Path("out", name).read_bytes() == data

    def collect(clock):
        while not all(writer.done() for writer in writers):
            headrace("gc", "store", prefix=clock)

    with ThreadPoolExecutor(10) as pool:
        writers = [pool.submit(write, number) for number in range(8)]
        for each in [*writers, *(pool.submit(collect, years_off(count)) for count in (-9, 9))]:
            each.result()
    headrace("gc", "store")
    snapshots = headrace.json("list", "store")["snapshots"]
    assert len({snapshot["time"][:4] for snapshot in snapshots}) >= 7
    assert headrace.json("verify", "store")["snapshots"] == 8


def test_a_running_save_delays_gc_and_a_killed_one_does_not(headrace):
    put("old", noise(MIB))
    headrace("save", "store", "old", "--name", "old")
    headrace("forget", "store", "old")
    put("tree/file", noise(64 * MIB, 1))
    process = start("save", "store", "tree")
    try:
        stop_when(process, lambda: list(Path("store/leases").glob("*/*")))
        report = headrace.json("gc", "store", prefix=years_off(1))
        assert report["freed_bytes"] == 0 and report["pending_bytes"] > MIB
    finally:
        process.kill()
        process.wait()
    assert headrace.json("gc", "store")["freed_bytes"] > MIB
    assert [os.listdir(f"store/{folder}") for folder in ("leases", "packs", "index", "retired")] == [[]] * 4


@pytest.mark.parametrize("protection", [[], ["--encrypt", "--parity", "4+2"]], ids=["plain", "protected"])
def test_kills_at_random_moments_lose_nothing_that_was_acknowledged(headrace, protection, monkeypatch):
    monkeypatch.setenv("HEADRACE_PASSWORD", "secret")
    headrace("init", "store", *protection)
    chance = random.Random(1)
    weights = np.random.default_rng(1).normal(size=MIB).astype(np.float16)
    acknowledged = {}

    def killed(*words):
        """The moment is counted from when it takes its lease, since it changes nothing before."""
        leases = set(os.listdir("store/leases"))
        process = start(words[0], "store", *words[1:])
        while process.poll() is None and words[0] != "forget" and set(os.listdir("store/leases")) <= leases:
            time.sleep(0.0002)
        time.sleep(chance.expovariate(80))
        process.kill()
        assert process.wait() in (0, -signal.SIGKILL)
        return process.returncode != 0

    kills = 0
    for step in range(6 if protection else 25):
        weights[step::7] *= 1.001
        put("tree/own", noise(MIB, step))
        np.save("tree/weights.npy", weights)
        if killed("save", "tree", "--name", str(step)):
            kills += 1
            headrace("save", "store", "tree", "--name", str(step), "--replace")
        acknowledged[str(step)] = survey("tree")
        if step >= 2:
            del acknowledged[name := chance.choice(sorted(acknowledged))]
            if killed("forget", name):
                headrace("forget", "store", name, status=None)
        kills += killed("gc") + killed("repair")

    assert kills > 0 and headrace.json("gc", "store")["pending_bytes"] == 0
    assert os.listdir("store/leases") == [] and headrace.json("verify", "store")["snapshots"] == len(acknowledged)
    for name, tree in acknowledged.items():
        headrace("restore", "store", name, "out")
        assert survey("out/tree") == tree
        shutil.rmtree("out")


def test_an_interrupted_restore_leaves_no_partial_file(headrace):
    put("tree/big", noise(MIB) * 200)
    headrace("save", "store", "tree")
    process = start("restore", "store", "latest", "out", "--threads", "1")
    stop_when(process, lambda: list(Path("out/tree").glob(".headrace-*")))
    time.sleep(0.15)
    process.send_signal(signal.SIGINT)
    process.send_signal(signal.SIGCONT)
    assert process.wait(timeout=120) == -signal.SIGINT
    assert os.listdir("out/tree") == []
    headrace("restore", "store", "latest", "out")
    assert survey("out/tree") == survey("tree")


def test_progress_shows_on_a_terminal_only(headrace):
    put("tree/big", noise(MIB) * 200)

    def slow_save(stderr, *options):
        process = start("save", "store", "tree", "--reread", "--threads", "1", *options, stderr=stderr)
        while process.poll() is None:
            process.send_signal(signal.SIGSTOP)
            time.sleep(0.05)
            process.send_signal(signal.SIGCONT)
            time.sleep(0.005)
        return process

    screen, terminal = pty.openpty()
    slow_save(terminal)
    os.write(terminal, b"|")
    slow_save(terminal, "--quiet")
    os.write(terminal, b"|")
    shown = b""
    while shown.count(b"|") < 2:
        shown += os.read(screen, 65536)
    assert re.search(rb"\rsaving  \d+%  [\d.]+ MiB of 200 MiB  [\d.]+ .iB/s  \d+:\d\d left", shown)
    assert shown.endswith(b"\r\x1b[K||")
    assert slow_save(subprocess.PIPE).stderr.read() == b""


def test_the_trace_is_a_timeline_of_every_stage(headrace, device):
    put("tree/file", noise(4 * MIB))
    headrace("save", "store", "tree", "--device", device, env={**os.environ, "HEADRACE_TRACE": "trace-%p.json"})
    (trace,) = Path().glob("trace-*.json")
    events = [event for event in json.loads(trace.read_text()) if event["ph"] == "X"]
    assert {f"trace-{event['pid']}.json" for event in events} == {trace.name}
    assert {"read", "cut and hash", "compress", "write", "sync"} <= {event["name"] for event in events}
    assert sum(event["args"]["bytes"] for event in events if event["name"] == "read") == 4 * MIB
