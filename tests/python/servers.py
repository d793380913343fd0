"""Fixtures that start `headrace serve` and its clients."""

import contextlib
import json
import os
import subprocess
import threading
import time
from pathlib import Path

import numpy as np
import pytest
from flows import (
    PATIENCE,
    SMALL,
    assert_same,
    child_environment,
    deadline,
    python_command,
)

import headrace.flow

COMMAND = os.environ["HEADRACE"]
KERNELS = Path(COMMAND).parent / "tests" / "libtest_kernels.so"
SOCKET = "socket"


@pytest.fixture
def start(own_folder):
    """Starts processes, which end with the test or at its deadline."""
    started = []

    def start(*command, **options):
        pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
        started.append(subprocess.Popen(command, env=child_environment(), text=True, **pipes | options))
        return started[-1]

    def kill_all():
        for process in started:
            process.kill()

    timer = threading.Timer(PATIENCE, kill_all)
    timer.start()
    with deadline():
        yield start
    timer.cancel()
    kill_all()
    for process in started:
        with process:
            pass


@pytest.fixture
def serve(start, device):
    """Starts a server with the budgets of small_engine, and waits until it listens."""

    def serve(*words, path=SOCKET, umask=-1, **options):
        chosen = {name: value for name, value in ({"device": device} | SMALL | options).items() if value is not None}
        flags = [f"--{name.replace('_', '-')}={value}" for name, value in chosen.items()]
        server = start(COMMAND, "serve", path, "--json", *flags, *words, umask=umask)
        text = ""
        while line := server.stdout.readline():
            with contextlib.suppress(json.JSONDecodeError):
                server.said = json.loads(text := text + line)
                return server
        pytest.fail(server.stderr.read())

    return serve


@pytest.fixture
def client(start, device):
    """Starts a script whose `engine` is the server's. `on_progress()` is called while a run of its is under way."""
    opening = f"""
        signal.signal(signal.SIGINT, signal.default_int_handler)
        on_progress = lambda: None
        listen = lambda it: 0 < it.done_bytes < it.total_bytes and on_progress()
        engine = headrace.flow.Engine(server={SOCKET!r}, progress=listen)

        def long_job(steps=1500):
            x = engine.asarray(np.ones((64, 64)))
            for _ in range(steps):
                x = x.convolve(np.ones((31, 31)) / 31**2)
            return x
    """
    return lambda text: start(*python_command(device, opening + text))


def connect(path=SOCKET, **options):
    return headrace.flow.Engine(server=path, **options)


def long_job(engine):
    x = engine.asarray(np.ones((64, 64)))
    for _ in range(1500):
        x = x.convolve(np.ones((31, 31)) / 31**2)
    return x


def assert_serves(engine):
    assert_same((engine.asarray(np.arange(5000)) * 2).compute(), np.arange(0, 10_000, 2))


def finish(process, status=0):
    output, errors = process.communicate(timeout=PATIENCE)
    assert process.returncode == status, errors
    return output


def wait_until(condition):
    while not condition():
        time.sleep(0.01)


def descriptors(process):
    return len(os.listdir(f"/proc/{process.pid}/fd"))
