"""Kernel libraries, in process and through a server."""

from pathlib import Path

import numpy as np
import pytest
from flows import (
    EDGES,
    assert_all_same,
    assert_same,
    fails,
    noise,
    small_engine,
)
from servers import KERNELS, connect

import headrace.flow
from headrace.flow import apply_kernel

pytest_plugins = ["servers"]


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
