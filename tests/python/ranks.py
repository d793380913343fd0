"""One rank of test_distributed.py: ranks.py ACTION DEVICE RANK RANKS."""

import os
import sys
import warnings

import pytest
import torch
import torch.distributed as dist
import torch.distributed.checkpoint as dcp
from states import bits
from torch.distributed.checkpoint.state_dict import get_state_dict, set_state_dict
from torch.distributed.device_mesh import init_device_mesh
from torch.distributed.fsdp import fully_shard
from torch.distributed.tensor import DTensor, Shard

import headrace

action, device, rank, ranks = sys.argv[1], sys.argv[2], int(sys.argv[3]), int(sys.argv[4])
dist.init_process_group("gloo", f"file://{os.getcwd()}/{action}.meeting", rank=rank, world_size=ranks)
if device == "cuda":
    torch.cuda.set_device(0)
mesh = init_device_mesh(device, (ranks,))
store = headrace.Store("store")


def sharded_model(seed):
    torch.manual_seed(seed)
    # One row leaves some ranks with nothing.
    model = torch.nn.Sequential(torch.nn.Linear(300, 301), torch.nn.Linear(301, 1)).to(device)
    whole = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    fully_shard(model, mesh=mesh)
    return model, torch.optim.AdamW(model.parameters(), lr=0.0 if seed == 0 else 0.5), whole


def columns(matrix):
    mine = matrix.chunk(ranks, dim=1)[rank].contiguous().to(device)
    return DTensor.from_local(mine, mesh, [Shard(1)], shape=matrix.shape, stride=matrix.stride())


def own_rows(tensor):
    return [*tensor.chunk(ranks), tensor[:0], tensor[:0]][rank]


matrix = torch.arange(100 * 1001).reshape(100, 1001)
expected = sharded_model(0)[2]
model, optimizer, _ = sharded_model(0 if action == "save" else 1)

if action == "save":
    for parameter in model.parameters():
        parameter.grad = parameter.detach().clone()
    optimizer.step()
    weights, moments = get_state_dict(model, optimizer)
    state = {
        "model": weights,
        "optimizer": moments,
        "matrix": columns(matrix),
        "extra": {"best": float("inf"), "ids": [2**70]},
    }
    with pytest.raises(headrace.UnsupportedValueError, match=r"'model\.0\.weight'.*headrace\.torch\.Writer"):
        store.save("bare", state)
    dcp.save(state, storage_writer=headrace.torch.Writer(store, "now"))

    writer = headrace.torch.Writer(store, "later")
    pending = dcp.async_save(state, storage_writer=writer)
    with torch.no_grad():
        for tensor in [*weights.values(), state["matrix"]]:
            tensor.zero_()
    state["extra"]["ids"].clear()
    pending.result()
    assert rank != 0 or writer.report.new_bytes == 0

    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always")
        dcp.async_save(
            {"seed": rank, "rng": torch.tensor([rank]), "same": 1}, storage_writer=headrace.torch.Writer(store, "odd")
        ).result()
    assert any("rng, seed differ" in str(each.message) for each in caught) == (rank == 0)
    with pytest.raises(dcp.CheckpointException, match=f"bad-{ranks - 1}"):
        dcp.save(
            {f"bad-{rank}": {1} if rank == ranks - 1 else 1}, storage_writer=headrace.torch.Writer(store, "failed")
        )
else:
    weights, moments = get_state_dict(model, optimizer)
    state = {"model": weights, "optimizer": moments, "matrix": columns(matrix * 0), "extra": {"best": 0, "ids": []}}
    dcp.load(state, storage_reader=headrace.torch.Reader(store, "later"))
    set_state_dict(model, optimizer, model_state_dict=state["model"], optim_state_dict=state["optimizer"])
    for name, parameter in model.named_parameters():
        assert bits(parameter.to_local()) == bits(own_rows(expected[name]))
        assert torch.allclose(optimizer.state[parameter]["exp_avg"].to_local(), 0.1 * own_rows(expected[name]))
    assert optimizer.param_groups[0]["lr"] == 0.0
    assert bits(state["matrix"].to_local()) == bits(columns(matrix).to_local())
    assert state["extra"] == {"best": float("inf"), "ids": [2**70]}

dist.destroy_process_group()
