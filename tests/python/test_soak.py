"""What a long training run does to a Store."""

import gc
import os
from pathlib import Path

import numpy as np
import pytest
from states import bits, weights


def holdings():
    """Resident MiB, threads and descriptors."""
    gc.collect()
    resident = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20
    return resident, len(os.listdir("/proc/self/task")), len(os.listdir("/proc/self/fd"))


def test_a_thousand_saves_and_loads_leak_nothing(store, device):
    import torch

    state = {"weights": torch.from_numpy(weights(0)).to(device)}
    loaded = {"weights": torch.empty_like(state["weights"])}
    marks = []
    for step in range(1000):
        state["weights"][step] += 1
        store.save_async(f"step-{step}", state | {"step": step}).result()
        store.load("latest", into=loaded)
        assert torch.equal(loaded["weights"], state["weights"])
        if step % 20 == 19:
            store.forget(keep_last=2)
            store.gc()
        if step in (199, 999):
            marks.append(holdings())
    (memory, threads, descriptors), last = marks
    # One state for each save would be 300 MiB. The thread that watched the last save may still be ending.
    assert last[0] < memory + 16 and last[1] <= threads + 1 and last[2] == descriptors


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_data_loader_may_fork_while_saves_run(store, device):
    import torch

    states = [{"weights": torch.from_numpy(weights(step, 4_000_000)).to(device)} for step in range(6)]
    loader = torch.utils.data.DataLoader(np.arange(64), 8, num_workers=2, multiprocessing_context="fork", timeout=120)
    overlaps = 0
    for step, state in enumerate(states):
        pending = store.save_async(f"step-{step}", state)
        overlaps += not pending.done()
        assert sum(batch.sum() for batch in loader) == 2016
        pending.result()
    assert overlaps > 0 and store.verify().sound and os.listdir("store/leases") == []
    for step, state in enumerate(states):
        assert bits(store.load(f"step-{step}", framework="torch")) == bits(state)
