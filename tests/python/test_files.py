"""The command on files that hold arrays, and on snapshots of state."""

import json
import os
from pathlib import Path

import numpy as np
import pytest
import safetensors.torch
import torch
from states import bits, command, flip_a_byte, weights


def state_at(step):
    return {"frozen": weights(0, seed=1), "trained": weights(step, seed=2), "bias": weights(step, 10)}


def as_torch(state):
    return {name: torch.from_numpy(array) for name, array in state.items()}


WRITERS = {
    "safetensors": lambda path, state: safetensors.torch.save_file(as_torch(state), path),
    "pt": lambda path, state: torch.save(as_torch(state), path),
    "npz": lambda path, state: np.savez(path, **state),
    "npy": lambda path, state: np.save(path, np.concatenate([state["frozen"][: 6 << 15], state["trained"]])),
}


def save(path, name, device="cpu"):
    report = command("save", "store", path, "--name", name, "--device", device)
    command("restore", "store", name, "out", "--overwrite", "--device", device)
    for file in [Path(path), *Path(path).rglob("*")]:
        assert file.is_dir() or Path("out", file).read_bytes() == file.read_bytes()
    return report


@pytest.mark.parametrize("kind", WRITERS)
def test_a_later_file_of_another_name_is_a_delta(store, device, kind):
    reports = []
    for step in (1, 2):
        # Another order and another length move every array within the file.
        state = state_at(step) if step == 1 else {"new": weights(0, 7)} | dict(reversed(state_at(step).items()))
        WRITERS[kind](f"step-{step}00.{kind}", state)
        reports.append(save(f"step-{step}00.{kind}", str(step), device))
    assert reports[1]["new_bytes"] < 410_000
    assert reports[1]["stored_bytes"] < 0.28 * reports[0]["stored_bytes"]
    assert command("verify", "store")["sound"]


def test_the_same_weights_share_chunks_in_every_container(store):
    store.save("state", state_at(1))
    for kind in ("safetensors", "pt", "npz"):
        WRITERS[kind](f"model.{kind}", state_at(1))
        assert save(f"model.{kind}", kind)["new_bytes"] < 4000


def test_each_file_finds_its_own_counterpart(store):
    reports = []
    for step in (9, 10):
        os.makedirs(f"step-{step}")
        for rank in range(3):
            torch.save({"w": torch.from_numpy(weights(step, seed=rank))}, f"step-{step}/rank-{rank}.pt")
        reports.append(save(f"step-{step}", str(step)))
    np.savez("best.npz", w=weights(11, seed=2))
    torch.save({"w": torch.from_numpy(weights(12, seed=2))}, "final.pth")
    save("best.npz", "best")
    assert reports[1]["stored_bytes"] < 0.55 * reports[0]["stored_bytes"]
    assert save("final.pth", "final")["stored_bytes"] < 0.65 * reports[0]["stored_bytes"] / 3


@pytest.mark.parametrize("kind", WRITERS)
def test_files_that_only_look_like_one_come_back_too(store, kind):
    WRITERS[kind](f"real.{kind}", state_at(1))
    real = Path(f"real.{kind}").read_bytes()
    os.mkdir("fakes")
    chance = np.random.default_rng(0)
    fakes = [real[:-1], real[:20_000], real + chance.bytes(300_000), real[:12] + chance.bytes(50_000), b"\0" + real]
    for place in [*chance.integers(0, 300, 20), *chance.integers(-300, 0, 20)]:
        fakes.append(bytearray(real))
        fakes[-1][place] ^= 1 << chance.integers(8)
    for index, fake in enumerate(fakes):
        Path(f"fakes/{index}.{kind}").write_bytes(fake)
    save(f"real.{kind}", "real")
    assert save("fakes", "fakes")["complete"]
    assert save(f"real.{kind}", "after")["new_bytes"] == 0


def test_a_pickle_is_never_run(store):
    class Trap:
        def __reduce__(self):
            return os.mkdir, ("sprung",)

    torch.save({"trap": Trap(), "w": torch.from_numpy(weights(0))}, "trap.pt")
    store.save("state", weights(0))
    assert save("trap.pt", "trap")["new_bytes"] < 4000
    assert not os.path.exists("sprung")


def test_state_restores_as_files_that_others_open(store, device):
    tensors = {"a/b": torch.ones(3, dtype=torch.bool), "w": torch.randn(5, 5_000_000).T, "empty": torch.ones(0, 2)}
    tensors |= {"fp8": torch.ones(3).to(torch.float8_e4m3fn), "scalar": torch.tensor(3)}
    wide = np.arange(6).reshape(2, 3) * 1j
    store.save("run/step-1", {"model": tensors, "wide/r": wide, "step": 1, "rates": [0.5, None]})
    assert command("restore", "store", "run/latest", "out", "--device", device)["files"] == 3
    restored = safetensors.torch.load_file("out/step-1.safetensors")
    assert {name: bits(tensor) for name, tensor in restored.items()} == {
        f"model.{name}": bits(tensor) for name, tensor in tensors.items()
    }
    assert bits(np.load("out/step-1.wide_r.npy")) == bits(wide)
    values = json.loads(Path("out/step-1.json").read_text())
    assert (values["step"], values["rates"], values["wide/r"]) == (
        1,
        [0.5, None],
        {"$array": "wide/r", "from": "numpy"},
    )

    assert command("restore", "store", "run/latest", "out", status=1)["error"]["code"] == "already_exists"
    command("restore", "store", "run/latest", "part", "--only", "model.fp8", "--only", "model.a/b")
    assert sorted(safetensors.torch.load_file("part/step-1.safetensors")) == ["model.a/b", "model.fp8"]
    assert command("restore", "store", "run/latest", "none", "--only", "mod", status=1)["error"]["code"] == "not_found"


def test_damaged_state_restores_in_part_under_another_name(store):
    store.save("a", {"large": weights(0), "small": np.arange(3)})
    flip_a_byte("store")
    assert [each["path"] for each in command("restore", "store", "a", "out", status=4)["damaged"]] == ["large"]
    assert sorted(os.listdir("out")) == ["a.json", "a.partial.safetensors"]
    assert list(safetensors.torch.load_file("out/a.partial.safetensors")) == ["small"]
    assert command("verify", "store", status=4)["lost"] == [{"snapshot": "a", "path": "large"}]
    assert command("copy", "store", "a", "other", status=4)["error"]["code"] == "damaged"
    assert command("list", "other")["snapshots"] == []


def test_list_diff_and_copy(store):
    for step in (1, 2):
        store.save(str(step), state_at(step))
    first, second = command("list", "store", "--costs")["snapshots"]
    assert (second["kind"], second["arrays"], second["bytes"]) == ("state", 3, 800_020)
    assert first["own_bytes"] < 2000 < second["own_bytes"] < second["stored_bytes"] < second["needed_bytes"]
    assert command("list", "store", "2")["entries"][1] == {
        "path": "bias",
        "kind": "array",
        "size": 20,
        "dtype": "float16",
        "shape": [10],
    }
    assert [change["path"] for change in command("diff", "store", "1", "2")["changes"]] == ["bias", "trained"]
    command("copy", "store", "1", "other")
    assert command("copy", "store", "2", "other")["stored_bytes"] == pytest.approx(second["stored_bytes"], abs=1000)
    assert bits(type(store)("other").load("2")) == bits(state_at(2))
