"""Clients and servers that die, stall or send rubbish."""

import contextlib
import os
import resource
import signal
import socket
import struct
import time
from pathlib import Path

import numpy as np
import pytest
from flows import (
    PATIENCE,
    Refusal,
    fails,
)
from servers import SOCKET, assert_serves, connect, descriptors, finish, long_job, wait_until

import headrace.flow

pytest_plugins = ["servers"]


def has_room(engine):
    """For what fits once, but not twice, with a megabyte of spill space."""
    try:
        engine.keep(engine.asarray(np.ones(100_000)) + 1)
    except headrace.Error as error:
        assert error.code == "no_space", error
        return False
    return True


def test_what_is_dropped_is_freed(serve):
    server = serve(spill_space="1MiB", client_space="1MiB", tile_size="8KiB")
    other = connect()
    before, engine = descriptors(server), connect()
    assert all(has_room(engine) for _ in range(5))
    kept = engine.keep(engine.asarray(np.ones(100_000)) + 1)
    assert not has_room(other)
    del kept
    wait_until(lambda: has_room(other))
    engine.trim()
    del engine
    wait_until(lambda: descriptors(server) <= before + 1)


def test_a_killed_client_frees_what_it_kept(serve, client):
    serve(spill_space="1MiB", client_space="1MiB", tile_size="8KiB")
    engine = connect()
    script = """
        kept = engine.keep(engine.asarray(np.ones(100_000)) + 1)
        print(flush=True), input()
        on_progress = lambda: os.kill(os.getpid(), signal.SIGKILL)
        engine.save(long_job(), "out.npy")
    """
    victim = client(script)
    victim.stdout.readline()
    assert not has_room(engine)
    print(file=victim.stdin, flush=True)
    finish(victim, -signal.SIGKILL)
    wait_until(lambda: has_room(engine))
    assert os.listdir() == [SOCKET]


def test_a_killed_clients_memory_is_freed_though_its_child_lives(serve, client):
    serve(spill_space="1MiB", client_space="1MiB", tile_size="8KiB")
    script = """
        kept = engine.keep(engine.asarray(np.ones(100_000)) + 1)
        if os.fork() == 0:
            sys.stdin.read()
            os._exit(0)
        os.kill(os.getpid(), signal.SIGKILL)
    """
    assert client(script).wait() == -signal.SIGKILL
    engine = connect()
    assert any(has_room(engine) or time.sleep(0.01) for _ in range(300))


def test_a_stopped_client_holds_nobody_up(serve, client):
    serve()
    script = """
        def on_progress():
            global on_progress
            on_progress = lambda: None
            os.kill(os.getpid(), signal.SIGSTOP)
        assert np.allclose(long_job(400).compute(), 1)
    """
    sleeper = client(script)
    assert os.waitid(os.P_PID, sleeper.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT).si_code == os.CLD_STOPPED
    assert_serves(connect())
    sleeper.send_signal(signal.SIGCONT)
    finish(sleeper)


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM], ids=["SIGKILL", "SIGTERM"])
def test_a_server_that_ends_in_a_run_leaves_no_partial_file(serve, number):
    server, sent = serve(spill_folder="."), []

    def listen(progress):
        if 0 < progress.done_bytes < progress.total_bytes and not sent:
            sent.append(server.send_signal(number))

    engine = connect(progress=listen)
    Path("old.npy").write_text("precious")
    with fails("peer_failed", "server"):
        engine.save_all({"old.npy": (x := long_job(engine)), "new.npy": x + 1})
    finish(server, 0 if number == signal.SIGTERM else -number)
    assert set(os.listdir()) - {SOCKET} == {"old.npy"} and Path("old.npy").read_text() == "precious"


def test_ctrl_c(serve, client):
    serve()
    script = """
        (kept,) = engine.keep(engine.asarray(np.arange(9999)) + 1)
        on_progress = lambda: os.kill(os.getpid(), signal.SIGINT)
        try:
            engine.save(long_job(), "out.npy")
        except KeyboardInterrupt:
            on_progress = lambda: None
            print(int(kept.max()))
    """
    assert finish(client(script)) == "9999\n"
    assert os.listdir() == [SOCKET]


def test_ctrl_c_while_waiting_for_another_clients_run(serve, client):
    serve()
    busy = client("""
        on_progress = lambda: print(flush=True)
        long_job(3000).compute()
    """)
    busy.stdout.readline()
    script = """
        threading.Timer(0.1, os.kill, [os.getpid(), signal.SIGINT]).start()
        try:
            engine.asarray([1]).compute()
        except KeyboardInterrupt:
            print("interrupted")
    """
    assert finish(client(script)) == "interrupted\n" and busy.poll() is None
    busy.kill()
    assert_serves(connect())


def test_a_listener_that_raises_ends_the_run(serve):
    serve()

    def listen(progress):
        if 0 < progress.done_bytes < progress.total_bytes and not refusals:
            refusals.append(Refusal())
            raise refusals[0]

    engine, refusals = connect(progress=listen), []
    with pytest.raises(Refusal):
        long_job(engine).compute()
    assert_serves(engine)


def test_a_forked_child_needs_a_connection_of_its_own(serve, client):
    serve()
    script = f"""
        (kept,) = engine.keep(engine.asarray(a := np.arange(9999)) + 1)
        if (child := os.fork()) == 0:
            signal.alarm(20)
            try:
                kept.compute()
            except headrace.Error as error:
                print(error)
            del engine, kept
            a[:] = 2
            sys.exit(int(headrace.flow.Engine(server={SOCKET!r}).asarray(a).sum()) != 2 * 9999)
        assert os.waitpid(child, 0)[1] == 0
        assert np.array_equal(kept.compute(), a + 1)
    """
    assert "does not survive fork" in finish(client(script))


HELLO, PLAN, RUN, TRIM, FORGET, CANCEL, PROGRESS, RESULT, FAILURE = range(9)
ENVELOPE = struct.Struct("=4sIIIQ")


def envelope(verb, size=0, files=0, version=1):
    return ENVELOPE.pack(b"HRFL", version, verb, files, size)


def dial():
    line = socket.socket(socket.AF_UNIX)
    line.settimeout(PATIENCE)
    line.connect(SOCKET)
    return line


def answer_to(request):
    """All that the server says before it hangs up."""
    said = b""
    with dial() as line:
        with contextlib.suppress(ConnectionError):
            line.sendall(request)
            line.shutdown(socket.SHUT_WR)
        with contextlib.suppress(ConnectionError):
            while more := line.recv(1 << 16):
                said += more
    return said


def test_bad_requests_are_refused_and_harm_nobody(serve):
    server, engine = serve(), connect()
    (kept,) = engine.keep(engine.asarray(np.arange(9999)) + 1)
    before = descriptors(server)
    assert answer_to(envelope(HELLO)).startswith(envelope(RESULT)[:12])
    for request, words in [
        (b"Good morning, server\n" * 9, b"not a message"),
        (envelope(HELLO, version=999), b"versions 1 and 999"),
        (envelope(RUN, 2**64 - 1), b"requests of up to"),
        (envelope(RUN, 2**26 + 1) + bytes(1 << 20), b"requests of up to"),
        (envelope(RUN, files=2**32 - 1), b"requests of up to"),
        (envelope(RUN, files=3) + b"+", b"0 of 3 files"),
        (envelope(RUN), b"malformed"),
        (envelope(RESULT), b"malformed"),
        (envelope(999), b"malformed"),
        (envelope(FORGET, 8) + b"\xff" * 8, b"malformed"),
        (envelope(RUN, 99) + b"short", b""),
    ]:
        assert words in answer_to(request), request[:40]
    answer_to(envelope(FORGET, 8 * 100) + struct.pack("=100Q", 99, *range(99)))
    random = np.random.default_rng(0)
    for _ in range(200):
        body = random.choice(np.array([0, 0, 0, 0, 0, 1, 2, 255], "u1"), random.integers(200)).tobytes()
        answer_to(envelope(random.choice([PLAN, RUN, FORGET]), len(body)) + body)
    assert int(kept.max()) == 9999
    wait_until(lambda: descriptors(server) <= before + 1)


def test_clients_that_stall_or_do_not_listen_hold_nobody_up(serve):
    server = serve()
    with dial(), dial() as halfway, dial() as deaf:
        halfway.sendall(envelope(RUN, 1 << 20) + b"and then")
        deaf.setblocking(False)
        deaf.send(envelope(HELLO) * 5000)
        assert_serves(connect())
        server.terminate()
        finish(server)


def test_too_many_clients_or_files(serve):
    server = serve()
    engines = []
    with fails("unsupported", "clients already"):
        while len(engines) < 400:
            engines.append(connect())
    engine, busy = engines[0], descriptors(server)
    engines.clear()
    wait_until(lambda: descriptors(server) < busy - 250)
    resource.prlimit(server.pid, resource.RLIMIT_NOFILE, (most := descriptors(server) + 50, most))
    np.save("a.npy", [1])
    with pytest.raises(headrace.Error, match=r"(?i)too many"):
        int(sum(engine.open("a.npy") for _ in range(most + 50)))
    assert_serves(connect())


def test_a_job_too_large_to_send_is_refused(serve):
    serve()
    engine = connect()
    x, weights = engine.asarray(np.ones((64, 64))), np.ones((63, 63))
    for _ in range(2**26 // weights.nbytes + 1):
        x = x.convolve(weights)
    with fails("unsupported", "run the job in parts"):
        x.compute()
    assert_serves(engine)
