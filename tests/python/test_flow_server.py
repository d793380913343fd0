"""`headrace serve` and its clients, and kernel libraries with or without it."""

import contextlib
import json
import os
import resource
import signal
import socket
import stat
import struct
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from flows import (
    EDGES,
    PATIENCE,
    SCHEDULERS,
    SMALL,
    Refusal,
    assert_all_same,
    assert_same,
    assert_same_bits,
    child_environment,
    compute_some_of_everything,
    deadline,
    fails,
    noise,
    python_command,
    run_example,
    small_engine,
)

import headrace.flow
from headrace.flow import apply_kernel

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
        listen = lambda done, total: 0 < done < total and on_progress()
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


def test_the_socket_is_private_and_the_budgets_are_told(serve, device):
    server = serve(spill_space="1MiB", umask=0)
    assert os.stat(SOCKET).st_mode == stat.S_IFSOCK | 0o600
    engine = connect(Path(SOCKET))
    assert engine.devices == small_engine(device).devices
    assert (engine.device_memory, engine.host_memory, engine.spill_space) == ((256 << 10,), 64 << 10, 1 << 20)
    assert server.said == {
        "socket": SOCKET,
        "devices": [{"name": engine.devices[0], "bytes": 256 << 10}],
        "host_bytes": 64 << 10,
        "spill_bytes": 1 << 20,
    }


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT], ids=["SIGTERM", "SIGINT"])
def test_a_signal_ends_it_cleanly(serve, number):
    server, engine = serve(), connect()
    (kept,) = engine.keep(engine.asarray(np.arange(9)) + 1)
    server.send_signal(number)
    assert finish(server) == "" and not os.listdir()
    for attempt in (kept.compute, engine.trim):
        with fails("peer_failed", "has gone"):
            attempt()


def test_a_stale_socket_is_replaced_but_a_live_one_is_not(serve, start):
    first = serve()
    second = start(COMMAND, "serve", SOCKET, "--device=cpu")
    assert "listens there already" in second.communicate(timeout=PATIENCE)[1] and second.returncode > 0
    assert_serves(old := connect())
    first.kill()
    first.wait()
    assert os.listdir() == [SOCKET]
    with fails("not_found", "headrace serve"):
        connect()
    serve()
    assert_serves(connect())
    with fails("peer_failed", "make a new engine"):
        assert_serves(old)


def test_a_server_leaves_its_successors_socket(serve):
    first = serve()
    os.remove(SOCKET)
    serve()
    first.terminate()
    finish(first)
    assert_serves(connect())


def test_a_long_path(serve):
    os.mkdir(folder := "long" * 40)
    serve(path=f"{folder}/{SOCKET}")
    assert_serves(connect(f"{folder}/{SOCKET}"))


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ([], "SOCKET"),
        (["file"], "not a socket"),
        (["absent/socket"], "absent"),
        (["s" * 120], "too long"),
        ([SOCKET, "--device-memory=much"], "much"),
        ([SOCKET, "--host-memory=-1"], "-1"),
        ([SOCKET, "--devices=cpu,cpu", "--device-memory=1MiB,2MiB,3MiB"], "budgets"),
        ([SOCKET, "--devices=abacus"], "abacus"),
        ([SOCKET, "--spill-folder=absent"], "absent"),
        ([SOCKET, "--kernels=absent.so"], "absent.so"),
        ([SOCKET, "--kernels=file"], "load file"),
        ([SOCKET, "--loud"], "--loud"),
    ],
)
def test_bad_options(start, words, cause):
    Path("file").write_text("precious")
    server = start(COMMAND, "serve", *words)
    assert cause in server.communicate(timeout=PATIENCE)[1] and server.returncode > 0
    assert os.listdir() == ["file"] and Path("file").read_text() == "precious"


def test_what_a_client_cannot_do(serve):
    serve()
    for option in ({"devices": "cpu"}, {"device_memory": 0}, {"kernels": KERNELS}, {"mpi": True}, {"tile_size": 99}):
        with fails("invalid_argument", "the server's to choose"):
            connect(**option)
    with fails("not_found", "absent"):
        connect("absent")
    engine = connect()
    x = engine.asarray(a := np.arange(9000))
    with fails("unsupported", "build the kernel into a library"):
        x.map_tiles(abs).compute()
    with fails("invalid_argument", "different engines"):
        x + connect().asarray(a)
    with fails("invalid_argument"):
        (x + 1).compute(a)
    assert_serves(engine)


@pytest.mark.parametrize("budgets", [["256KiB"], ["128KiB", "256KiB"]], ids=["one device", "two devices"])
def test_the_same_bits_as_in_process(serve, device, budgets):
    devices = [device] * len(budgets)
    serve(device=None, devices=",".join(devices), device_memory=",".join(budgets), host_memory="4MiB")
    expected = compute_some_of_everything(small_engine(devices, device_memory=budgets, host_memory="4MiB"))
    assert_same_bits(compute_some_of_everything(connect()), expected)


def test_reports_and_schedulers_are_as_in_process(serve, device):
    serve()
    for scheduler in SCHEDULERS:
        reports = []
        for engine in (connect(scheduler=scheduler), small_engine(device, scheduler=scheduler)):
            x = engine.asarray(noise((200, 200)))
            reports += [engine.plan(x @ x), engine.save(x @ x, "out.npy")]
        assert len({(report.tasks, report.order, report.bytes_moved) for report in reports}) == 1, scheduler


def test_files_and_memory_are_the_clients(serve, monkeypatch):
    serve()
    engine, a = connect(), noise((200, 300), "i4")
    os.mkdir("elsewhere")
    monkeypatch.chdir("elsewhere")
    np.save("a.npy", np.asfortranarray(a.astype(">i4")))
    engine.save((x := engine.open("a.npy")) + 1, "a.npy")
    assert_same(np.load("a.npy"), a + 1)
    mapped = np.load("a.npy", mmap_mode="r")
    views = {"gaps": a[::-2, 5::3], "turned": a.T, "repeats": np.broadcast_to(a[0], (9, 300)), "mapped": mapped}
    cases = {name: (engine.asarray(view) * 2, view * 2) for name, view in views.items()}
    assert_all_same(engine, cases | {"replaced": (x, a)})


def test_a_job_of_many_files(serve):
    serve()
    engine = connect()
    for index in range(450):
        np.save(f"{index}.npy", [index])
    assert int(sum(engine.open(f"{index}.npy") for index in range(450))) == sum(range(450))


def test_several_clients_at_once(serve, client):
    serve(host_memory="4MiB")
    script = """
        a = np.arange(40_000).reshape(200, 200) * os.getpid()
        x = engine.asarray(a)
        print(flush=True), input()
        for _ in range(10):
            (x,), a = engine.keep(x.T + 1), a.T + 1
            assert engine.last_report.peak_device_bytes <= engine.device_memory[0]
        assert np.array_equal(x.compute(), a)
    """
    clients = [client(script) for _ in range(4)]
    for each in clients:
        each.stdout.readline()
    for each in clients:
        print(file=each.stdin, flush=True)
    for each in clients:
        finish(each)


def test_threads_share_a_connection(serve):
    serve()
    engine = connect()

    def work(number):
        x = engine.asarray(np.full(5000, number))
        for _ in range(20):
            (x,) = engine.keep(x + 1)
        return int(x.max())

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(4))) == [20, 21, 22, 23]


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

    def listen(done, total):
        if 0 < done < total and not sent:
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

    def listen(done, total):
        if 0 < done < total and not refusals:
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


@pytest.fixture(params=["in process", "served"])
def with_kernels(request, serve, device):
    if request.param == "in process":
        return small_engine(device, kernels=KERNELS)
    serve("--kernels", KERNELS)
    return connect()


def test_maps_from_a_library(with_kernels):
    engine, a, b = with_kernels, noise((300, 200), "f8"), noise((300, 200), "i2") // 9000
    x = engine.asarray(a)
    cases = {
        "one input": (apply_kernel("triple", x), 3 * a),
        "among operators": (apply_kernel("triple", apply_kernel("triple", x.T + 1))[5:], 3 * (3 * (a.T + 1))[5:]),
        "two inputs": (apply_kernel("exceeds", x.astype("f4"), b), a.astype("f4") > b),
        "empty": (apply_kernel("triple", x[:0]), a[:0]),
    }
    assert_all_same(engine, cases)
    pairs = engine.pairs(b[0], a[0]).sort_by_key().map(lambda key, value: (key, apply_kernel("triple", value)))
    assert_same(pairs.compute()[1], 3 * a[0][np.argsort(b[0], kind="stable")])


def test_a_stencil_from_a_library(with_kernels):
    a, cases = noise((20, 30, 40), "i1"), {}
    for edge, mode in zip(EDGES, ["symmetric", "reflect", "edge", "wrap", "constant"], strict=True):
        padded = np.pad(a.astype("f8"), 2, mode, **{"constant_values": 5} if edge == "constant" else {})
        expected = padded[1:-3, 2:-2, 4:] + 10 * padded[2:-2, 3:-1, 1:-3]
        cases[edge] = apply_kernel("lopsided", with_kernels.asarray(a), edge=edge, constant=5), expected
    assert_all_same(with_kernels, cases)


def test_misused_kernels(with_kernels):
    x = with_kernels.asarray(np.ones((4, 4)))
    with fails("not_found", "quadruple"):
        apply_kernel("quadruple", x)
    for name, *inputs in [
        ("triple", x, x),
        ("exceeds", x.astype("f4")),
        ("triple", x.astype("f4")),
        ("exceeds", x.astype("f4"), x[1:].astype("i2")),
        ("lopsided", x.astype("i1")),
    ]:
        with fails("invalid_argument", name):
            apply_kernel(name, *inputs)


def test_libraries_that_will_not_do(device, own_folder):
    Path("text.so").write_text("words")
    for code, words, kernels in [
        ("not_found", "absent.so", "absent.so"),
        ("invalid_argument", "text.so", "text.so"),
        ("invalid_argument", "HEADRACE_DEFINE_KERNELS", headrace._native.__file__),
        ("invalid_argument", "taken", [KERNELS, KERNELS]),
    ]:
        with fails(code, words):
            small_engine(device, kernels=kernels)
    with fails("not_found", "triple"):
        apply_kernel("triple", small_engine(device).asarray([1.0]))


@pytest.mark.parametrize("name", ["pagerank", "group_by"])
def test_the_examples(serve, device, name):
    serve(device_memory="1MiB", host_memory=None, tile_size=None)
    run_example(name, device, "--server", SOCKET)
