"""The writer and reader for torch.distributed.checkpoint."""

import os
import pickle
import subprocess
import sys
import threading
from concurrent.futures import wait
from pathlib import Path

import numpy as np
import pytest
import torch
import torch.distributed.checkpoint as dcp
from states import bits, command

import headrace

pytestmark = pytest.mark.filterwarnings("ignore:torch.distributed is disabled")


def run_ranks(action, device, count):
    program = [sys.executable, Path(__file__).with_name("ranks.py"), action, device]
    environment = os.environ | {"GLOO_SOCKET_IFNAME": "lo", "OMP_NUM_THREADS": "1"}
    ranks = [subprocess.Popen([*program, str(rank), str(count)], env=environment) for rank in range(count)]
    try:
        assert [rank.wait(timeout=240) for rank in ranks] == [0] * count
    finally:
        for rank in ranks:
            rank.kill()


def test_fsdp_state_saves_from_three_ranks_and_loads_on_two(store, device):
    run_ranks("save", device, 3)
    assert [each.name for each in store.list()] == ["now", "later", "odd"]
    run_ranks("load", device, 2)
    whole = store.load("later", framework="torch")
    assert torch.equal(whole["matrix"], torch.arange(100 * 1001).reshape(100, 1001))
    assert whole["optimizer"]["param_groups"][0]["betas"] == (0.9, 0.999)
    store.gc()
    assert command("verify", "store")["sound"]


def test_either_kind_of_save_loads_the_other_way(store, device):
    def state(scale):
        tensor = torch.arange(6.0, device=device).reshape(2, 3) * scale
        return {
            "model": {"w": tensor.T, "tied": tensor.T},
            "rng": (scale, torch.ones(2) * scale),
            "groups": [{"lr": scale}, 7],
        }

    store.save("plain", state(2))
    into = state(0)
    into["model"]["w"] = into["model"]["w"].double()
    dcp.load(into, storage_reader=headrace.torch.Reader("store", "plain"))
    into["model"]["w"] = into["model"]["w"].float()
    assert bits(into) == bits(state(2))
    dcp.async_save(state(3), storage_writer=headrace.torch.Writer(store, "unused"), checkpoint_id="planned").result()
    assert bits(store.load("planned", framework="torch")) == bits(state(3))


def test_numpy_values_and_numbered_optimizer_state_keep_their_form(store):
    def state(seed):
        return {
            "order": np.arange(3) + seed,
            "listed": [np.arange(2) + seed],
            "rng": np.random.RandomState(seed).get_state(),
        }

    weight = torch.ones(3, requires_grad=True)
    weight.grad = torch.ones(3)
    optimizer = torch.optim.Adam([weight])
    optimizer.step()
    dcp.async_save(
        state(1) | {"optimizer": optimizer.state_dict()}, storage_writer=headrace.torch.Writer(store, "a")
    ).result()
    into = state(0)
    dcp.load(into, storage_reader=headrace.torch.Reader(store, "a"))
    assert bits(into) == bits(state(1))
    assert bits(store.load("a", only="optimizer", framework="torch")) == bits(optimizer.state_dict())


def test_a_failure_is_logged_though_nobody_asks(store, caplog):
    store.save("a", {})
    wait([dcp.async_save({"x": torch.ones(1)}, storage_writer=headrace.torch.Writer(store, "a"))])
    assert ["already has" in each.message for each in caplog.records if each.name == "headrace"] == [True]


def test_a_rank_whose_group_has_gone_does_not_publish_alone(store, monkeypatch):
    monkeypatch.setenv("GLOO_SOCKET_IFNAME", "lo")
    torch.distributed.init_process_group("gloo", f"file://{os.getcwd()}/meeting", rank=0, world_size=1)
    writer = headrace.torch.Writer(store, "a")
    staged = writer.stage({"x": torch.ones(1)})
    with pytest.raises(headrace.InvalidArgumentError, match="THREAD"):
        pickle.dumps(staged)
    torch.distributed.destroy_process_group()
    with pytest.raises(dcp.CheckpointException, match="group has gone"):
        dcp.save(staged, storage_writer=writer)


def test_a_writer_serves_one_asynchronous_save_at_a_time(store):
    class Held(dcp.DefaultSavePlanner):
        def set_up_planner(self, state_dict, storage_meta=None, is_coordinator=False):
            released.wait(60)
            super().set_up_planner(state_dict, storage_meta, is_coordinator)

    released = threading.Event()
    state = {"x": torch.ones(3)}
    writer = headrace.torch.Writer(store, "unused")
    pending = dcp.async_save(state, storage_writer=writer, planner=Held(), checkpoint_id="1")
    writer.close()
    state["x"] += 1
    with pytest.raises(headrace.InvalidArgumentError, match="its own"):
        dcp.async_save(state, storage_writer=writer)
    released.set()
    pending.result()
    dcp.save(state, storage_writer=writer, checkpoint_id="2")
    state["x"] += 1
    dcp.async_save(state, storage_writer=writer, checkpoint_id="3").result()
    assert [store.load(name)["x"][0] for name in "123"] == [1, 2, 3]


def test_modes_that_cannot_be_served_are_refused(store):
    class Halving(dcp.DefaultSavePlanner):
        def transform_object(self, write_item, object):
            return object / 2

    state = {"w": torch.ones(3)}
    with pytest.raises(dcp.CheckpointException, match="planner made it"):
        dcp.async_save(state, storage_writer=headrace.torch.Writer(store, "a"), planner=Halving()).result()
    with pytest.raises(headrace.InvalidArgumentError, match="use_collectives"):
        dcp.save(state, storage_writer=headrace.torch.Writer(store, "a"), use_collectives=False)
    with pytest.raises(headrace.InvalidArgumentError, match="another process"):
        pickle.dumps(headrace.torch.Writer(store, "a"))
    assert store.list() == []
    dcp.save(state, storage_writer=headrace.torch.Writer(store, "a"), planner=Halving())
    assert store.load("a")["w"].tolist() == [0.5] * 3
