import contextlib
import itertools
import os
import signal
import subprocess
import sys
import textwrap
import time
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest

import headrace
import headrace.flow

BFLOAT16 = np.dtype(ml_dtypes.bfloat16)
INTEGERS = [np.dtype(f"{sign}int{width}") for width in (8, 16, 32, 64) for sign in ("u", "")]
FLOATS = [np.dtype("f2"), BFLOAT16, np.dtype("f4"), np.dtype("f8")]
TYPES = [np.dtype(bool), *INTEGERS, *FLOATS]
SCHEDULERS = ["planned", "fifo", "data-aware", "victream", "victream-ready-only"]
EDGES = ["reflect", "mirror", "nearest", "wrap", "constant"]

SMALL = {"device_memory": "256KiB", "host_memory": "64KiB", "tile_size": "2KiB"}

ROOT = Path(__file__).resolve().parents[2]
PATIENCE = 120


def small_engine(device, **options):
    return headrace.flow.Engine(device, **SMALL | options)


def whole_numbers(shape, dtype="f4", seed=0):
    """So small that sums of their products are exact, in any order."""
    least = 0 if np.dtype(dtype).kind in "bu" else -4
    return np.random.default_rng(seed).integers(least, 2 if dtype == np.dtype(bool) else 5, shape).astype(dtype)


def noise(shape, dtype="f4", seed=0):
    """Integers fill their range."""
    random, dtype = np.random.default_rng(seed), np.dtype(dtype)
    if dtype.kind in "iu":
        return random.integers(np.iinfo(dtype).min, np.iinfo(dtype).max, shape, dtype, endpoint=True)
    real, imaginary = random.normal(size=(2, *np.empty(shape).shape))
    return np.asarray(real > 0 if dtype.kind == "b" else real + 1j * imaginary if dtype.kind == "c" else real, dtype)


def difference(found, expected, ulps=0):
    """In words, or None. NaNs are all alike, and zeros of either sign are too only where `ulps` is not 0."""
    found, expected = np.asarray(found), np.asarray(expected)
    if (found.dtype, found.shape) != (expected.dtype, expected.shape):
        return f"{found.dtype}{found.shape} is not {expected.dtype}{expected.shape}"
    with np.errstate(all="ignore"):
        right = found == expected
        if expected.dtype in FLOATS:
            ours, theirs, limits = found.astype("f8"), expected.astype("f8"), ml_dtypes.finfo(expected.dtype)
            step = np.maximum(abs(theirs) * float(limits.eps), float(limits.smallest_subnormal))
            close = np.isfinite(theirs) & (abs(ours - theirs) <= ulps * step)
            right = right | close if ulps else right & (np.signbit(ours) == np.signbit(theirs))
            right = right | (np.isnan(ours) & np.isnan(theirs))
    if np.all(right):
        return None
    at = tuple(np.argwhere(~right)[0].tolist())
    return f"{np.sum(~right)} of {found.size} differ; at {at}, {found[at]!r} is not {expected[at]!r}"


def assert_same(found, expected, ulps=0):
    assert not (words := difference(found, expected, ulps)), words


def assert_all_same(engine, cases, ulps=0, **options):
    """Computes `{name: (lazy, expected)}` in one run."""
    assert cases
    results = engine.compute(*(lazy for lazy, _ in cases.values()), **options)
    wrong = [
        f"{name}: {words}"
        for (name, (_, expected)), found in zip(cases.items(), results, strict=True)
        if (words := difference(found, expected, ulps))
    ]
    assert not wrong, "\n".join([f"{len(wrong)} of {len(cases)} cases", *wrong[:20]])
    assert_within_budgets(engine)


def assert_like_numpy(engine, expressions, *arrays, ulps=0):
    """Each of `{name: function}` gives the same for lazy arrays as for NumPy's."""
    lazy = [engine.asarray(array) for array in arrays]
    with np.errstate(all="ignore"):
        cases = {name: (function(*lazy), function(*arrays)) for name, function in expressions.items()}
    assert_all_same(engine, cases, ulps)


def assert_within_budgets(engine):
    report = engine.last_report
    assert all(use.peak_bytes <= most for use, most in zip(report.devices, engine.device_memory, strict=True))
    assert report.peak_host_bytes <= engine.host_memory
    assert report.peak_spill_bytes <= engine.spill_space


@contextlib.contextmanager
def fails(code, match=None):
    with pytest.raises(headrace.Error, match=match) as caught:
        yield caught
    assert caught.value.code == code, caught.value


def open_files(folder):
    """The sizes of the files in `folder` that this process holds, with or without a name."""
    sizes = []
    for name in os.listdir("/proc/self/fd"):
        with contextlib.suppress(FileNotFoundError):
            if os.readlink(f"/proc/self/fd/{name}").startswith(f"{os.path.realpath(folder)}/"):
                sizes.append(os.stat(f"/proc/self/fd/{name}").st_size)
    return sizes


def python_command(device, text):
    """For a process of its own, where `small_engine()` is on `device`."""
    start = f"""
        import os, signal, sys, threading, time
        import numpy as np
        import headrace, headrace.flow
        def small_engine(**options):
            return headrace.flow.Engine({device!r}, **{SMALL!r} | options)
    """
    return [sys.executable, "-c", textwrap.dedent(start) + textwrap.dedent(text)]


def child_environment(**more):
    return os.environ | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))} | more


def run_script(device, folder, text, status=0, **environment):
    result = subprocess.run(
        python_command(device, text),
        cwd=folder,
        env=child_environment(**environment),
        capture_output=True,
        text=True,
        timeout=PATIENCE,
    )
    assert result.returncode == status, result.stderr
    return result


TIGHT = {"device_memory": "48KiB", "host_memory": "16KiB"}


def after(calls, action):
    """A callback that passes tiles on, and does `action` once."""
    counter = itertools.count()

    def callback(tile):
        if next(counter) == calls:
            action()
        return tile

    return callback


def slowly(tile):
    time.sleep(0.01)
    return tile


class Refusal(Exception):
    pass


def refuse(*_):
    raise Refusal("not this one")


@contextlib.contextmanager
def deadline():
    """Ends a run of this thread's that hangs, as Ctrl-C would."""
    before = signal.signal(signal.SIGALRM, lambda *_: pytest.fail(f"no end after {PATIENCE} s"))
    signal.alarm(PATIENCE)
    try:
        yield
    finally:
        signal.alarm(0)
        signal.signal(signal.SIGALRM, before)


def example_command(name, device, *options):
    """On data at four times the budget."""
    sizes = ["--size", "4", "--budget", "1MiB"]
    return [sys.executable, str(ROOT / "examples" / "flow" / f"{name}.py"), "--device", device, *sizes, *options]


def run_example(name, device, *options):
    command = example_command(name, device, *options)
    result = subprocess.run(command, env=child_environment(), capture_output=True, text=True, timeout=PATIENCE)
    assert result.returncode == 0 and "agrees with" in result.stdout, result.stderr
    return result.stdout


def compute_some_of_everything(engine):
    """`{name: array}`, whose last bits depend on the order of the sums."""
    import scipy.sparse

    x, tall = engine.asarray(noise((150, 130))), engine.asarray(noise((900, 3), seed=1))
    links = engine.sparse(scipy.sparse.random_array((1000, 900), density=0.02, dtype="f4", rng=2)).keep()
    (kept,) = engine.keep(x * x + 1)
    lazy = {
        "map": np.exp(x) + kept,
        "transpose": kept.T[3:, :-5],
        "total": x.sum(),
        "variances": x.var(0),
        "running sums": x.cumsum(0),
        "product": x @ kept.T,
        "stencil": x.convolve(noise((3, 5)), "wrap").convolve(noise((5, 3))),
        "sparse by vector": links @ tall[:, 0],
        "there and back": (links @ tall).T @ links,
        "nothing": x[:0],
    }
    results = dict(zip(lazy, engine.compute(*lazy.values()), strict=True))
    keys = np.where(noise(9000, bool), 7, noise(9000, "i4") % 1500)
    pairs = engine.pairs(keys, noise(9000, "f8"))
    means = pairs.reduce_by_key("mean")
    for name, each in {
        "sort": pairs.sort_by_key(),
        "means": means,
        "join": pairs.filter(lambda key, value: value > 0).join(means),
        "no pairs": pairs.filter(lambda key, value: key < 0).sort_by_key(),
    }.items():
        results |= {f"{name} {index}": column for index, column in enumerate(each.compute())}
    return results


def assert_same_bits(found, expected):
    assert list(found) == list(expected)
    wrong = [f"{name}: {words}" for name in expected if (words := difference(found[name], expected[name]))]
    assert not wrong, "\n".join(wrong)
