"""`headrace serve`, and clients that behave."""

import os
import signal
import stat
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
from flows import (
    PATIENCE,
    SCHEDULERS,
    assert_all_same,
    assert_same,
    assert_same_bits,
    compute_some_of_everything,
    fails,
    noise,
    run_example,
    small_engine,
)
from servers import COMMAND, KERNELS, SOCKET, assert_serves, connect, finish

pytest_plugins = ["servers"]


def test_the_socket_is_private_and_the_budgets_are_told(serve, device):
    server = serve(spill_space="1MiB", umask=0)
    assert os.stat(SOCKET).st_mode == stat.S_IFSOCK | 0o600
    engine = connect(Path(SOCKET))
    assert engine.devices == small_engine(device).devices
    assert (engine.device_memory, engine.host_memory, engine.spill_space) == ((256 << 10,), 64 << 10, 1 << 20)
    assert server.said == {
        "socket": SOCKET,
        "devices": [{"name": engine.devices[0], "device_memory": 256 << 10}],
        "host_memory": 64 << 10,
        "spill_space": 1 << 20,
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


@pytest.mark.parametrize("name", ["pagerank", "group_by"])
def test_the_examples(serve, device, name):
    serve(device_memory="1MiB", host_memory=None, tile_size=None)
    run_example(name, device, "--server", SOCKET)
