"""Encrypted stores, and stores with parity."""

import os
import pickle
from pathlib import Path

import pytest
from states import bits, command, flip_a_byte, weights

import headrace

pytestmark = pytest.mark.usefixtures("own_folder")


def test_tensors_and_deltas_outlive_damage_in_an_encrypted_store(device, monkeypatch):
    import torch

    store = headrace.Store("store", password="sésame")
    store.init(parity=(4, 2))
    states = [{"telling": torch.from_numpy(weights(step)).to(device), "step": step} for step in range(2)]
    first, second = (store.save_async(f"step-{step}", state).result() for step, state in enumerate(states))
    assert second.stored_bytes < 0.9 * first.stored_bytes
    assert not any(b"telling" in path.read_bytes() for path in Path("store").rglob("*") if path.is_file())

    flip_a_byte("store")
    monkeypatch.setenv("HEADRACE_PASSWORD", "sésame")
    for step, state in enumerate(states):
        assert bits(headrace.Store("store").load(f"step-{step}", framework="torch", device=device)) == bits(state)
    found = store.verify()
    assert not found.sound and found.lost == ()
    assert all(problem.reason for problem in found.damaged)
    mended = store.repair()
    assert mended.sound and mended.snapshots == 2 and mended.repaired == tuple(each.path for each in found.damaged)
    assert command("verify", "store")["sound"]


def test_an_altered_byte_gives_an_error_and_never_data():
    store = headrace.Store("store", password=b"\xff")
    store.save("a", {"w": weights(0)})
    flip_a_byte("store")
    with pytest.raises(headrace.DamagedError):
        store.load("a")
    assert store.repair().lost == (headrace.Loss(snapshot="a", path="w"),)


@pytest.mark.parametrize(("password", "message"), [("sesame", "not the password"), (None, "password=")])
def test_a_wrong_password_is_not_taken_for_an_empty_store(password, message, monkeypatch):
    monkeypatch.delenv("HEADRACE_PASSWORD", raising=False)
    headrace.Store("store", password="sésame").save("a", 1)
    store = headrace.Store("store", password=password)
    for call in (store.list, store.gc, lambda: "a" in store, lambda: store.load("a"), lambda: store.save("b", 2)):
        with pytest.raises(headrace.WrongPasswordError, match=message):
            call()


def test_other_processes_get_the_password_but_logs_do_not():
    store = headrace.Store("store", password="sésame")
    store.save("a", 1)
    assert "sésame" not in repr(store)
    assert pickle.loads(pickle.dumps(store)).load("a") == 1
    if (child := os.fork()) == 0:
        try:
            store.save("b", store.load("a") + 1)
        finally:
            os._exit(0)
    os.waitpid(child, 0)
    assert store.load("b") == 2


@pytest.mark.parametrize("parity", [(0, 1), (4,), (4, -1), (4.0, 2), (200, 57), "4", "4+2+1", 4, (2**40, 1)])
def test_impossible_parity_is_refused_with_the_range(parity):
    with pytest.raises(headrace.InvalidArgumentError, match="at most 256"):
        headrace.Store("store").init(parity=parity)
    assert not os.path.exists("store")


@pytest.mark.parametrize("password", ["", b"", 7])
def test_an_empty_password_is_refused(password):
    with pytest.raises(headrace.InvalidArgumentError):
        headrace.Store("store", password=password)
