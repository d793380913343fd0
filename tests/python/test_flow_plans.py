"""Schedulers, and what a plan, a report and the trace tell."""

import dataclasses
import json
import operator

import numpy as np
import pytest
import scipy.ndimage
from flows import (
    EDGES,
    SCHEDULERS,
    assert_all_same,
    assert_like_numpy,
    assert_same,
    assert_within_budgets,
    noise,
    run_script,
    small_engine,
    whole_numbers,
)

import headrace.flow


def random_graph(engine, random, dtype):
    """Pairs of a lazy array and its value. Every operator is exact on integers."""
    side = int(random.integers(20, 45))
    values = [(engine.asarray(a), a) for a in (noise((side, side), dtype, random) for _ in range(3))]
    weights, edge = whole_numbers(random.integers(1, 5, 2), "f8", random), str(random.choice(EDGES))

    def convolve(a, b):
        if isinstance(a, np.ndarray):
            return scipy.ndimage.convolve(a % 1000, weights, mode=edge)
        return (a % 1000).convolve(weights, edge)

    steps = [
        *(operator.add, operator.mul, operator.matmul, convolve, lambda a, b: a.T, lambda a, b: a.T @ b),
        *(lambda a, b: a.cumsum(0), lambda a, b: a.cumsum(1), lambda a, b: a - b.sum(0), lambda a, b: a - b.max()),
        lambda a, b: a + b.min(1)[:, None],
        lambda a, b: a * (b @ a.sum(1)),
        lambda a, b: a if isinstance(a, np.ndarray) else a.keep(),
        lambda a, b: a + b if isinstance(a, np.ndarray) else headrace.flow.map_tiles(operator.add, a, b),
    ]
    for _ in range(10):
        step = steps[random.integers(len(steps))]
        (x, a), (y, b) = values[-random.integers(1, 3)], values[random.integers(len(values))]
        values.append((step(x, y), step(a, b)))
    return values


@pytest.mark.parametrize("scheduler", SCHEDULERS)
@pytest.mark.parametrize("count", [1, 2], ids=["one device", "two devices"])
def test_random_graphs_equal_numpy(device, scheduler, count):
    engine = small_engine([device] * count, device_memory="24KiB", host_memory="4KiB", scheduler=scheduler)
    spilled = 0
    for seed in range(6):
        values = random_graph(engine, np.random.default_rng([seed, count, SCHEDULERS.index(scheduler)]), "i8")
        for wanted in ((-1, -5), (-2,)):
            assert_all_same(engine, {(seed, at): values[at] for at in wanted})
            spilled += engine.last_report.spill_written_bytes
    assert spilled > 0


def test_every_scheduler_gives_the_same_bits(device):
    engine = small_engine(device, device_memory="96KiB", host_memory="16KiB")
    x, y = (engine.asarray(noise((70, 70), "f8", seed)) for seed in (1, 2))
    product = x @ y.convolve(noise((3, 3), "f8"))
    outputs = product, np.tanh(product - product.mean(0)).cumsum(1), (product * x).sum()
    cases = dict(enumerate(zip(outputs, engine.compute(*outputs), strict=True)))
    moved = set()
    for scheduler in SCHEDULERS:
        assert_all_same(engine, cases, scheduler=scheduler)
        moved.add(engine.last_report.bytes_moved)
    assert len(moved) > 1


def counts(report):
    return dataclasses.replace(report, seconds=0, planning_seconds=0, expected_seconds=0)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_plan_tells_what_the_run_does(device, scheduler, tmp_path):
    engine, a = small_engine(device, device_memory="64KiB", host_memory="16KiB"), whole_numbers((100, 100))
    calls = []
    x = engine.asarray(a).map_tiles(lambda tile: calls.append(1) or tile).keep()
    plan = engine.plan(x @ x, scheduler=scheduler)
    assert not calls and engine.last_report is None
    assert plan.seconds == 0 < plan.expected_seconds
    report = engine.save(x @ x, tmp_path / "c.npy", scheduler=scheduler)
    assert counts(plan) == counts(report)
    assert report is engine.last_report and 0 < report.planning_seconds < report.seconds
    (use,) = report.devices
    assert 2 * a.nbytes <= report.least_bytes_moved <= report.bytes_moved == use.uploaded_bytes + use.downloaded_bytes
    assert (report.written_bytes, report.peak_device_bytes) == (a.nbytes, use.peak_bytes)
    assert all(word in str(report) for word in (f"{report.tasks} tasks", use.name, "host", "spill", "took"))
    assert_within_budgets(engine)


def test_the_contract(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    left, right, weights = whole_numbers((600, 600), seed=1), whole_numbers((600, 600), seed=2), noise((3, 3))
    np.save("a.npy", left)
    np.save("b.npy", right)

    engine = headrace.flow.Engine(devices=["cpu"], device_memory="64MiB", host_memory="128MiB", scheduler="planned")
    a, b = engine.open("a.npy"), engine.open("b.npy")
    report = engine.save(a @ b, "c.npy")
    smooth = a.convolve(weights, edge="nearest")
    total = (a * b + 1).sum().compute()

    assert np.array_equal(np.load("c.npy"), left @ right)
    assert report.bytes_moved == 3 * left.nbytes and 0 < report.peak_device_bytes <= 64 << 20
    assert_same(smooth.compute(), scipy.ndimage.convolve(left, weights, mode="nearest"))
    assert_same(total, (left * right + 1).sum())


def test_the_default_engine(device):
    engine = headrace.flow.Engine(device)
    assert engine.devices == ("cuda:0" if device == "cuda" else "cpu",)
    assert min(*engine.device_memory, engine.host_memory) > 1 << 20
    assert_like_numpy(
        engine, {"mixed": lambda a: (a.T @ a).cumsum(0) - a.max(0)}, whole_numbers((9000, 300), "f8"), ulps=0.1
    )


def test_the_trace_shows_each_lane(device, tmp_path):
    script = """
        np.save("a.npy", np.ones((200, 200), "f4"))
        engine = small_engine(device_memory="64KiB", host_memory="16KiB")
        (kept,) = engine.keep(engine.open("a.npy") + 1)
        first, second = engine.last_report, engine.save(kept * 2, "b.npy")
        for name in ("bytes_moved", "read_bytes", "written_bytes", "spill_written_bytes", "spill_read_bytes"):
            print(getattr(first, name) + getattr(second, name))
    """
    reported = run_script(device, tmp_path, script, HEADRACE_TRACE="trace.json").stdout.split()
    events = json.loads((tmp_path / "trace.json").read_text())
    lanes = {event["tid"]: event["args"]["name"] for event in events if event["name"] == "thread_name"}
    spans = [event for event in events if event["ph"] == "X" and lanes.get(event["tid"], "").startswith("flow: ")]
    assert {lanes[span["tid"]].split()[1] for span in spans} == {"read", "upload", "compute", "download", "write"}
    labels = [("upload", "download"), ("read",), ("write",), ("spill",), ("unspill",)]
    traced = [sum(span["args"]["bytes"] for span in spans if span["name"] in label) for label in labels]
    assert traced == [int(count) for count in reported]
    assert all(traced)
