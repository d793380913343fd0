"""The Store with NumPy alone."""

import math
import os
import pickle
import random
import struct
import threading
from collections import Counter, OrderedDict
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from states import bits, command, flip_a_byte, python, weights

import headrace


def test_nothing_is_created_until_the_first_save(store):
    assert "a" not in store
    assert store.list() == store.forget(keep_last=1) == []
    assert store.gc().freed_bytes == 0
    with pytest.raises(headrace.NotFoundError):
        store.load("a")
    assert not os.path.exists("store")


def test_every_kind_of_value_comes_back(store):
    ordered = OrderedDict(b=1, a=np.arange(3))
    ordered._metadata = {"": {"version": 2}}
    state = {
        "ints": [0, -1, 2**63, -(10**5000), True],
        "floats": (0.1, -0.0, math.inf, -math.inf, math.nan, struct.unpack(">d", bytes.fromhex("fff8000000000123"))[0]),
        "text": ["", "é\0\n", "\ud83d", "\ud83d\ude00", b"\xff\0", bytearray(b"a"), None, 1 + 2j],
        "keys": {
            1: np.ones(1),
            "1": np.zeros(1),
            2**70: {},
            "$array": [],
            "\udc80": (),
            "": np.ones(2),
            "a/\0": np.ones(3),
        },
        "keys.1": np.full(2, 7),
        "__metadata__": np.ones(4),
        "ordered": ordered,
        "counter": Counter({30: 1, 60: 2}),
        "scalars": [np.float32(0.1), np.float64(0.1), np.int64(-3), np.bool_(True), ml_dtypes.bfloat16(1.5)],
    }
    store.save("all", state)
    assert bits(store.load("all")) == bits(state)
    for alone in (None, 3, [], np.arange(4.0)):
        store.save("alone", alone, replace=True)
        assert bits(store.load("alone")) == bits(alone)


def random_array(chance):
    names = ["bool", "uint8", "int16", "uint32", "int64", "float16", "float32", "float64", "complex64", "complex128"]
    dtype = np.dtype(chance.choice([*names, ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]))
    shape = [chance.choice([0, 1, 2, 7, 50]) for _ in range(chance.randrange(4))]
    array = np.frombuffer(chance.randbytes(math.prod(shape) * dtype.itemsize), dtype).reshape(shape)
    array = array[(*(slice(None, None, chance.choice([1, 1, 2, -1])) for _ in shape), ...)]
    return array.transpose(chance.sample(range(len(shape)), len(shape)))


def random_state(chance, depth=0):
    kind = chance.randrange(3 if depth < 2 else 6 if depth < 4 else 1) if depth < 4 else 5
    if kind > 2:
        return random_array(chance) if kind > 3 else chance.choice([None, 1.5, "a", b"b", 10**30])
    items = [random_state(chance, depth + 1) for _ in range(chance.randrange(5))]
    return [items, tuple(items), {chance.choice([0, 1, "0", "a", "a.0", "$x"]): item for item in items}][kind]


@pytest.mark.parametrize("seed", range(20))
def test_random_states_come_back(store, seed):
    state = {"root": random_state(random.Random(seed)), "array": random_array(random.Random(seed))}
    store.save_async("a", state)
    assert bits(store.load("a")) == bits(state)


def test_arrays_that_dlpack_cannot_describe_are_converted(store):
    records = np.zeros(5, [("flag", "u1"), ("value", "<f4")])
    records["value"] = range(5)
    store.save("a", [np.arange(5, dtype=">i4"), records["value"], np.broadcast_to(np.arange(3), (2, 3))])
    assert bits(store.load("a")) == bits(
        [np.arange(5, dtype="i4"), np.arange(5, dtype="f4"), np.array([[0, 1, 2]] * 2)]
    )


def test_a_save_holds_the_values_at_the_call(store):
    for budgets in ({}, {"device_memory": 0}, {"device_memory": "1MiB", "host_memory": 0}):
        array = weights(0, 3_000_000)
        pending = headrace.Store("store", **budgets).save_async("a", {"w": array}, replace=True)
        array[:] = 0
        assert pending.result().bytes == array.nbytes
        assert bits(store.load("a")["w"]) == bits(weights(0, 3_000_000))


def test_deltas_survive_a_restart_forget_and_gc(store):
    sizes = [headrace.Store("store").save(f"run/{step}", {"w": weights(step)}).stored_bytes for step in range(4)]
    assert max(sizes[1:]) < 0.65 * sizes[0]
    assert store.forget(keep_last=1, series="run") == ["run/0", "run/1", "run/2"]
    assert store.gc().freed_bytes > 0.9 * sum(sizes[1:])
    assert [(each.name, each.kind, each.bytes) for each in store.list()] == [("run/3", "state", 400_000)]
    assert [store.snapshot("run/latest")] == store.list() and store.snapshot("run/3").arrays == 1
    assert bits(store.load("run/latest")["w"]) == bits(weights(3))


def test_parts_and_boxes(store):
    grid = np.arange(600_000).reshape(600, 1000)
    store.save("a", {"model": {"layer.weight": grid, "layer.bias": grid[0]}, "steps": [5, {7: "x"}]})
    assert list(store.load("a", only="model")) == ["layer.weight", "layer.bias"]
    assert list(store.load("a", only="model.layer")) == ["weight", "bias"]
    assert bits(store.load("a", only=["steps.1.7", "model.layer.bias"])) == bits(
        {"steps.1.7": "x", "model.layer.bias": grid[0]}
    )
    for box in (np.s_[10:20], np.s_[..., 1:2], np.s_[:, -3:], np.s_[5:5, 1:2], np.s_[599:900, 1:2]):
        assert bits(store.load("a", only="model.layer.weight", box=box)) == bits(grid[box])
    into = np.zeros((3, 600), grid.dtype).T[::-1]
    assert store.load("a", only="model.layer.weight", box=np.s_[:, 4:7], into=into) is into
    assert np.array_equal(into, grid[:, 4:7])
    assert store.arrays("a")[1] == headrace.ArrayInfo(name="model.layer.weight", dtype="int64", shape=(600, 1000))
    with pytest.raises(headrace.NotFoundError, match="'model', 'steps'"):
        store.load("a", only="modle")
    for wrong in ({"box": np.s_[:2]}, {"only": "model.layer.bias", "box": np.s_[::2]}, {"device": "cuda"}):
        with pytest.raises(headrace.InvalidArgumentError):
            store.load("a", **wrong)


def test_into_lists_every_mismatch_before_it_writes(store):
    names = ["good", "absent", "shaped", "typed", "frozen", "flat"]
    store.save("a", {name: np.ones(3) for name in names})
    into = {name: np.zeros(3) for name in ("good", "extra", "frozen")}
    into |= {
        "shaped": np.zeros(4),
        "typed": np.zeros(3, "f4"),
        "flat": np.lib.stride_tricks.as_strided(np.zeros(1), (3,), (0,)),
    }
    into["frozen"].flags.writeable = False
    with pytest.raises(headrace.InvalidArgumentError) as raised:
        store.load("a", into=into)
    assert [name for name in [*names, "extra"] if f"'{name}'" not in str(raised.value)] == ["good"]
    assert not into["good"].any()


@pytest.mark.parametrize(
    "value", [{1, 2}, object(), Path("a"), np.array(["a"]), np.array([None]), np.ma.ones(2), {1.5: 0}, np.zeros(1, "g")]
)
def test_an_unsupported_value_is_named_by_its_path(store, value):
    with pytest.raises(headrace.UnsupportedValueError, match=r"'model\.1\.odd'"):
        store.save_async("a", {"model": [0, {"odd": value}]})
    assert not os.path.exists("store")


def test_a_state_that_holds_itself_is_refused(store):
    state = []
    state.append(state)
    with pytest.raises(headrace.UnsupportedValueError, match="holds itself"):
        store.save("a", state)


def test_missing_damaged_and_taken_names_differ(store):
    store.save("a", {"w": weights(0), "step": 1})
    with pytest.raises(headrace.AlreadyExistsError, match="replace=True"):
        store.save("a", {})
    flip_a_byte("store")
    assert "a" in store
    with pytest.raises(headrace.DamagedError, match="'w'"):
        store.load("a")
    assert store.load("a", only="step") == 1
    with pytest.raises(headrace.NotFoundError):
        store.load("b")
    command("save", "store", __file__, "--name", "files")
    with pytest.raises(headrace.InvalidArgumentError, match="restore it"):
        store.load("files")


def test_exit_finishes_a_save_and_reports_a_failure(store):
    result = python(
        "-c",
        """
import atexit, headrace, numpy as np
store = headrace.Store("store")
atexit.register(lambda: store.save_async("late", [2]))
store.save_async("a", np.arange(10**7))
store.save_async("a", [1])
""",
    )
    assert result.stderr.count("saving 'a'") == 1
    assert store.load("a")[-1] == 10**7 - 1
    assert store.load("late") == [2]


def test_ctrl_c_does_not_stop_the_exit_from_finishing(store):
    python(
        "-c",
        """
import os, signal, threading, headrace, numpy as np
store = headrace.Store("store")
for name in "abc":
    store.save_async(name, np.random.default_rng(ord(name)).random(10**7))
def interrupt():
    threading.main_thread().join()
    os.kill(os.getpid(), signal.SIGINT)
threading.Thread(target=interrupt, daemon=True).start()
""",
    )
    assert [each.name for each in store.list()] == ["a", "b", "c"]


def test_a_forked_child_saves_and_exits_by_itself(store):
    python(
        "-W",
        "ignore",
        "-c",
        """
import os, sys, headrace, numpy as np
store = headrace.Store("store")
store.save("before", [np.ones(3)])
if child := os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))
store.save("child", store.load("before"))
""",
    )
    assert bits(store.load("child")) == bits([np.ones(3)])


def test_threads_share_a_store_and_it_can_be_sent_to_others(store):
    def work(index):
        for step in range(3):
            store.save_async(f"{index}/{step}", weights(step, seed=index))
            loaded[index, step] = store.load(f"{index}/latest")

    loaded = {}
    threads = [threading.Thread(target=work, args=(index,)) for index in range(4)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()
    assert [bits(array) == bits(weights(step, seed=index)) for (index, step), array in loaded.items()] == [True] * 12
    assert len(pickle.loads(pickle.dumps(store)).list()) == 12
    assert b"headrace._" not in pickle.dumps((store, store.list(), headrace.NotFoundError()))


def test_only_numpy_is_needed(store):
    store.save("a", {"w": np.ones(3, ml_dtypes.bfloat16)})
    result = python(
        "-c",
        """
import sys, headrace
assert not {"torch", "jax", "cupy", "ml_dtypes"} & sys.modules.keys()
sys.modules["ml_dtypes"] = None
headrace.Store("store").load("a")
""",
        status=1,
    )
    assert "'w' is bfloat16, which NumPy lacks" in result.stderr
