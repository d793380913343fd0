"""PyTorch, CuPy and JAX."""

import gc
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import torch
from states import ROOT, bits, command, python

import headrace


def tied_model(device, seed):
    torch.manual_seed(seed)
    model = torch.nn.Sequential(torch.nn.Embedding(500, 64), torch.nn.BatchNorm1d(64), torch.nn.Linear(64, 500)).to(
        device
    )
    model[2].weight = model[0].weight
    return model, torch.optim.AdamW(model.parameters())


def train(model, optimizer, device):
    tokens = torch.arange(32, device=device)
    torch.nn.functional.cross_entropy(model(tokens), tokens).backward()
    optimizer.step()
    optimizer.zero_grad()


def test_a_model_and_its_optimizer_resume_exactly(store, device):
    model, optimizer = tied_model(device, 0)
    train(model, optimizer, device)
    state = {"model": model.state_dict(), "optimizer": optimizer.state_dict()}
    expected = bits(state)
    pending = store.save_async("1", state)
    train(model, optimizer, device)
    assert pending.result().new_bytes < pending.result().bytes - 500 * 64 * 4 + 1
    loaded = store.load("1", framework="torch", device=device)
    assert bits(loaded) == expected
    assert loaded["model"]["0.weight"] is loaded["model"]["2.weight"]

    again, its_optimizer = tied_model(device, 1)
    store.load("1", only="model", into=again.state_dict())
    its_optimizer.load_state_dict(store.load("1", only="optimizer", framework="torch"))
    train(again, its_optimizer, device)
    assert bits(again.state_dict()) == bits(model.state_dict())
    with pytest.raises(headrace.InvalidArgumentError, match="fresh optimizer"):
        store.load("1", only="optimizer", into=tied_model(device, 2)[1].state_dict())


def test_every_type_and_view(store, device):
    noise = torch.randint(0, 256, (64, 3200), dtype=torch.uint8, device=device)
    names = "uint8 int8 int16 uint16 int32 uint32 int64 uint64 float16 bfloat16 float32 float64 complex64 complex128"
    names += " float8_e4m3fn float8_e4m3fnuz float8_e5m2 float8_e5m2fnuz float8_e8m0fnu"
    state = {name: noise.view(getattr(torch, name)) for name in names.split()}
    z = torch.randn(5, 7, dtype=torch.complex64, device=device)
    state |= {
        "bool": noise > 9,
        "views": [
            state["bfloat16"].T,
            state["float32"][1::2, 3:],
            state["float8_e5m2"].T,
            z[0].expand(3, 7),
            z[1, 2],
            z[:0],
        ],
        "lazy": [z.conj(), z.conj().imag],
        "parameter": torch.nn.Parameter(torch.randn(3, device=device)),
        "host": torch.arange(3),
    }
    store.save_async("a", state)
    assert bits(store.load("a", framework="torch", device=device)) == bits(state)
    into = {"bfloat16": torch.empty_like(state["bfloat16"].T.contiguous()).T, "host": torch.empty(3, dtype=torch.int64)}
    into["parameter"] = torch.nn.Parameter(torch.zeros(3, device=device))
    store.load("a", only=list(into), into=into)
    assert bits(into) == bits({name: state[name] for name in into})


def test_autograd_hears_of_a_load(store):
    weight = torch.ones(3, requires_grad=True)
    store.save("a", torch.zeros(3))
    loss = (weight * weight).sum()
    store.load("a", into=weight)
    with pytest.raises(RuntimeError, match="inplace"):
        loss.backward()


def test_tensors_that_are_more_than_their_memory_are_refused(store):
    values = [torch.eye(2).to_sparse(), torch.empty(2, device="meta"), torch.nn.UninitializedParameter(), torch.float32]
    for value in [*values, torch.nn.Linear(1, 1), torch.zeros(2, dtype=torch.uint8).view(torch.bits8)]:
        with pytest.raises(headrace.UnsupportedValueError, match=r"'model\.odd'"):
            store.save("a", {"model": {"odd": value}})


@pytest.mark.parametrize("budgets", [{}, {"device_memory": 0}, {"device_memory": "20MiB", "host_memory": "20MiB"}])
def test_a_save_is_ordered_on_a_busy_stream(store, gpu, budgets):
    store = headrace.Store(store.path, **budgets)
    stream = torch.cuda.Stream()
    with torch.cuda.stream(stream):
        tensor = torch.zeros(30_000_000, dtype=torch.int32, device="cuda")
        for step in range(1, 4):
            torch.cuda._sleep(50_000_000)
            tensor += 1
            store.save_async(str(step), tensor)
        tensor.fill_(-1)
    for step in range(1, 4):
        with torch.cuda.stream(stream):
            torch.cuda._sleep(50_000_000)
            tensor.fill_(-1)
        store.load(str(step), into=tensor, stream=stream)
        assert bool((tensor == step).all())


def test_a_copy_into_pinned_memory_ends_before_it_is_saved(store, gpu):
    source = torch.ones(1000, device="cuda")
    pinned = torch.zeros(1000, pin_memory=True)
    store.save("warm", source)
    torch.cuda._sleep(200_000_000)
    pinned.copy_(source, non_blocking=True)
    store.save_async("a", [source, pinned])
    assert store.load("a")[1].all()


def test_a_nearly_full_gpu_still_saves(store, gpu):
    tensor = torch.randn(100_000_000, device="cuda")
    expected = tensor.cpu()
    gc.collect()
    torch.cuda.empty_cache()
    filler = torch.empty(torch.cuda.mem_get_info()[0] - (48 << 20), dtype=torch.uint8, device="cuda")
    try:
        pending = store.save_async("a", tensor)
        store.load("a", into=tensor.copy_(torch.zeros_like(expected)))
    finally:
        del filler
        torch.cuda.empty_cache()
    assert pending.result().captured_device_bytes < 48 << 20
    assert torch.equal(tensor.cpu(), expected)


def test_cupy(store, gpu):
    import cupy

    with cupy.cuda.Stream(non_blocking=True):
        array = cupy.arange(3_000_000, dtype="f4").reshape(1000, -1)
        store.save_async("a", {"a": array, "backwards": array[::-1, ::2], "torch": torch.ones(3, device="cuda")})
        expected = array.get()
        array[:] = 0
        assert bits(store.load("a", framework="cupy")["backwards"].get()) == bits(expected[::-1, ::2])
        store.load("a", only="a", into=array)
        assert bits(array.get()) == bits(expected)


def test_jax(store, device):
    import jax

    with jax.default_device(jax.devices(device)[0]):
        state = {
            "w": jax.random.normal(jax.random.key(0), (300, 300), "bfloat16") @ jax.numpy.eye(300, dtype="bfloat16")
        }
        state["n"] = jax.numpy.int32(3)
    store.save_async("a", state | {"wide": np.arange(3)})
    loaded = store.load("a", only=["w", "n"], framework="jax", device=device)
    assert loaded["w"].device == state["w"].device
    assert bits(jax.tree.map(np.asarray, loaded)) == bits(jax.tree.map(np.asarray, state))
    with pytest.raises(headrace.InvalidArgumentError, match="immutable"):
        store.load("a", only="w", into=state["w"])
    with pytest.raises(headrace.UnsupportedValueError, match="jax_enable_x64"):
        store.load("a", framework="jax")


def test_hashes_and_chunks_equal_the_commands(store, device):
    data = np.random.default_rng(0).bytes(1_000_000)
    Path("file").write_bytes(data)
    tensor = torch.frombuffer(bytearray(data), dtype=torch.bfloat16).to(device).reshape(100, -1)
    for algo in ("xet", "blake3", "sha256", "md5-tree"):
        assert (
            headrace.hash(tensor, algo)
            == headrace.hash(data, algo)
            == command("hash", "--algo", algo, "file")["files"][0]["hash"]
        )
    for chunker in ("gear", "fixed", "window"):
        expected = [headrace.Chunk(**chunk) for chunk in command("chunks", "--chunker", chunker, "file")["chunks"]]
        assert headrace.chunks(tensor, chunker) == expected
    with pytest.raises(headrace.InvalidArgumentError, match="contiguous"):
        headrace.hash(tensor.T)


def test_file_transfers_keep_their_order(store, device, caplog):
    source = torch.arange(2_000_000, device=device)
    into = torch.zeros_like(source)
    with headrace.File("file", "w") as file:
        file.write_async(source + 0, 8)
        last = file.read_async(into, 8)
        short = file.read_async(torch.zeros_like(source), 9)
    assert last.wait().bytes == source.nbytes
    assert torch.equal(into, source)
    with pytest.raises(headrace.Error) as raised:
        short.wait()
    assert raised.value.code == "truncated"
    assert not caplog.records
    with pytest.raises(headrace.UnsupportedValueError, match="read-only"):
        headrace.File("file").read_async(b"abc")


def test_the_training_example_is_killed_and_resumes_bit_for_bit(store, device):
    example = [ROOT / "examples/train.py", "--device", device, "--steps", 60]
    whole = python(*example, "whole").stdout.splitlines()[-1]
    with subprocess.Popen(
        [sys.executable, "-u", *map(str, example), "killed"], stdout=subprocess.PIPE, text=True
    ) as run:
        next(line for line in run.stdout if line.startswith("step 30"))
        run.kill()
    assert run.returncode == -signal.SIGKILL
    lines = python(*example, "killed").stdout.splitlines()
    assert lines[0].startswith("resumed")
    assert lines[-1] == whole
