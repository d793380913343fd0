"""Reductions, prefix sums, transposes, products and stencils; schedulers, plans and kept values."""

import dataclasses
import itertools
import json
import math
import operator

import numpy as np
import pytest
import scipy.ndimage
from flows import (
    BFLOAT16,
    EDGES,
    FLOATS,
    SCHEDULERS,
    TYPES,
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

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

SHAPES = [(), (1,), (1501,), (37, 41), (1, 700), (700, 1), (7, 19, 23), (300, 2, 3), (2, 300, 1)]
EMPTY_SHAPES = [(0,), (0, 5), (5, 0), (3, 0, 4), (0, 0, 0)]


def subsets(rank):
    return [None, *(axes for count in range(rank + 1) for axes in itertools.combinations(range(rank), count))]


@pytest.mark.parametrize("name", ["sum", "mean", "min", "max", "any", "all"])
def test_reductions_along_every_set_of_axes(device, name):
    engine, cases = small_engine(device, tile_size=1000), {}
    for shape in SHAPES + EMPTY_SHAPES:
        a = noise(shape, "i2").astype("f8")
        a = {"any": a > 30_000, "all": a < 30_000}.get(name, a)
        x = engine.asarray(a)
        for axes, keepdims in itertools.product(subsets(len(shape)), (False, True)):
            reduce = operator.methodcaller(name, axes, keepdims=keepdims)
            try:
                expected = reduce(a)
            except ValueError:
                with pytest.raises(headrace.InvalidArgumentError, match="no elements"):
                    reduce(x)
            else:
                cases[shape, axes, keepdims] = reduce(x), expected
    assert_all_same(engine, cases)


@pytest.mark.parametrize("function", [np.sum, np.mean, np.min, np.max, np.any, np.all, np.cumsum])
def test_reductions_of_every_type(device, function):
    engine, cases = small_engine(device, tile_size=1000), {}
    for dtype, axis in itertools.product(TYPES, (0, -1)):
        exact = dtype in FLOATS or (function is np.mean and dtype.itemsize == 8)
        a = (whole_numbers if exact else noise)((37, 41), dtype)
        expected = function(a, axis)
        if dtype in FLOATS:
            expected = function(a.astype("f8"), axis).astype(expected.dtype)
        cases[dtype, axis] = function(engine.asarray(a), axis), expected
    assert_all_same(engine, cases)


def test_sums_accumulate_in_64_bits(device):
    engine = small_engine(device)
    a = np.ones(5000, "f4")
    a[0], a[-1] = 2**40, -(2**40)
    x, ones = engine.asarray(a), engine.asarray(np.ones(5000, "f2"))
    cases = {
        "sum": (x.sum(), np.float32(4998)),
        "columns": ((x[:, None] * np.ones(3, "f4")).sum(0), np.full(3, 4998, "f4")),
        "cumsum": (x.cumsum(), a.cumsum(dtype="f8").astype("f4")),
        "halves": (ones.sum(), np.float16(5000)),
        "a mean whose sum overflows": ((ones * 60_000).mean(), np.float16(60_000)),
        "a mean whose sum would wrap": (engine.asarray(np.full(5000, 2**62)).mean(), 2.0**62),
    }
    assert_all_same(engine, cases)


def test_reductions_take_a_type(device):
    expressions = {
        (function.__name__, dtype): lambda a, function=function, dtype=dtype: function(a, axis=1, dtype=dtype)
        for function, dtype in [*itertools.product((np.sum, np.cumsum), ("?", "u1", "i2", "f8")), (np.mean, "f8")]
    }
    assert_like_numpy(small_engine(device), expressions, noise((9, 700), "i4"))


@pytest.mark.parametrize("special", [math.nan, math.inf, -math.inf])
def test_a_special_value_spreads_from_any_position(device, special):
    a = whole_numbers((70, 70))
    a[np.arange(0, 70, 3), np.arange(0, 70, 3)] = special
    expressions = {
        (name, axis): operator.methodcaller(name, axis)
        for name, axis in [*itertools.product(("sum", "min", "max", "cumsum"), (0, 1)), ("min", None), ("max", None)]
    }
    assert_like_numpy(small_engine(device, tile_size=500), expressions, a)


def test_prefix_sums_along_every_axis(device):
    engine, cases = small_engine(device, tile_size=1000), {}
    for shape, dtype in itertools.product(SHAPES + EMPTY_SHAPES, ("i1", "f4")):
        a = whole_numbers(shape, dtype)
        cases |= {(shape, dtype, axis): (engine.asarray(a).cumsum(axis), a.cumsum(axis)) for axis in range(-a.ndim, 0)}
    assert_all_same(engine, cases)


@pytest.mark.parametrize("shape", [(300_001,), (3, 100_003), (100_003, 3), (67, 71, 73)])
def test_operators_on_large_tiles(device, shape):
    expressions = {"sum": np.sum, "max": np.max, "transpose": lambda a: a.T + 1}
    for name, axis in itertools.product(("sum", "min", "cumsum"), range(len(shape))):
        expressions[name, axis] = operator.methodcaller(name, axis)
    engine = small_engine(device, device_memory="6MiB", host_memory="4MiB", tile_size="1MiB")
    assert_like_numpy(engine, expressions, noise(shape, "i4"))


@pytest.mark.parametrize("dtype", ["u1", "f2", "f4", "i8", "c16"])
def test_every_transpose(device, dtype):
    engine, cases = small_engine(device), {}
    for shape in SHAPES + EMPTY_SHAPES:
        a = noise(shape, dtype)
        x = engine.asarray(a)
        cases[shape] = x.T, a.T
        cases |= {
            (shape, axes): (x.transpose(axes), a.transpose(axes)) for axes in itertools.permutations(range(a.ndim))
        }
    assert_all_same(engine, cases)


def test_transposes_and_new_axes_among_other_operators(device):
    expressions = {
        "beside its transpose": lambda m, v, c: m - m.T,
        "twice": lambda m, v, c: (m.T + 1).T * m,
        "three orders": lambda m, v, c: c + c.transpose(1, 2, 0) * np.transpose(c, (-1, 0, 1)),
        "outer": lambda m, v, c: v[:, None] * v[None, :] + v,
        "ellipsis": lambda m, v, c: m[..., None] + v[None, ..., None],
        "middle": lambda m, v, c: m[:, None] - np.expand_dims(v, -1),
        "of a number": lambda m, v, c: v.sum()[None, None],
        "centred": lambda m, v, c: m - m.max(1, keepdims=True) - m.min(0),
        "rows against columns": lambda m, v, c: m.sum(0) - m.sum(1) + m.T.cumsum(0),
    }
    arrays = (noise(shape, "i2").astype("i8") for shape in [(29, 29), 29, (13, 13, 13)])
    assert_like_numpy(small_engine(device, tile_size=1000), expressions, *arrays)


def test_seeded_basic_indexing(device):
    random = np.random.default_rng(5)
    engine, cases = small_engine(device, tile_size=500), {}

    def part(length):
        bound = [None, *random.integers(-length - 2, length + 3, 4).tolist()]
        return int(random.integers(-length, length)) if random.random() < 0.3 else slice(*random.permutation(bound)[:2])

    for case in range(150):
        a = noise(tuple(random.integers(1, 20, random.integers(1, 4))), "i4")
        a = np.asfortranarray(a) if case % 2 else a
        index = [part(length) for length in a.shape[: random.integers(a.ndim + 1)]]
        if a[tuple(index)].ndim < 3 and case % 3 == 0:
            index.insert(random.integers(len(index) + 1), None)
        x = engine.asarray(a) + 0 if case % 5 == 0 else engine.asarray(a)
        cases[case] = x[tuple(index)], a[tuple(index)]
        cases[case, "last"] = x[..., -1], a[..., -1]
        cases[case, "differences"] = x[1:] - x[:-1], np.diff(a, axis=0)
    assert_all_same(engine, cases)


def test_other_indices_are_refused():
    x = small_engine("cpu").asarray(np.zeros((3, 4)))
    for index in (3, (0, -5), (0, 0, 0), (..., ...)):
        with pytest.raises(IndexError):
            x[index]
    for index in (slice(None, None, 2), [0, 1], x > 0, True, 1.0):
        with pytest.raises(headrace.UnsupportedValueError, match="indexed only"):
            x[index]


def test_variance_and_deviation(device):
    a = noise((40, 33), "i2").astype("f8")
    x = small_engine(device).asarray(a)
    for options in ({}, {"axis": 0, "ddof": 1}, {"axis": 1, "keepdims": True}):
        np.testing.assert_allclose(np.var(x, **options).compute(), a.var(**options), rtol=1e-12, strict=True)
        np.testing.assert_allclose(x.std(**options).compute(), a.std(**options), rtol=1e-12, strict=True)


def test_an_operand_of_another_kind_is_copied_or_refused():
    engine, w = small_engine("cpu"), np.zeros(5)
    total = engine.asarray(np.ones(5)) + w
    w += 1
    assert total.compute().tolist() == [1] * 5
    with pytest.raises(headrace.InvalidArgumentError, match="asarray"):
        total[:, None] + np.broadcast_to(0.0, 2**26)


PRODUCTS = [
    *[((700,), (700,)), ((37, 41), (41,)), ((37,), (37, 41)), ((37, 41), (41, 29)), ((37, 1), (1, 41))],
    *[((1, 700), (700, 1)), ((3, 400), (400, 2)), ((400, 3), (3, 2)), ((1, 1), (1, 1)), ((3, 17, 19), (3, 19, 23))],
    *[((3, 17, 19), (19, 23)), ((17, 19), (3, 19, 23)), ((1, 17, 19), (3, 19, 23)), ((3, 17, 19), (19,))],
    *[((19,), (3, 19, 23)), ((200, 2, 3), (200, 3, 2)), ((50, 1, 9), (50, 9, 1)), ((0,), (0,)), ((5, 0), (0, 7))],
    *[((0, 5), (5, 7)), ((5, 7), (7, 0)), ((0, 2, 3), (3, 4))],
]


@pytest.mark.parametrize("dtype", ["f4", "f8", "f2", "i4"])
def test_products_of_every_shape_in_either_layout(device, dtype):
    engine, cases = small_engine(device), {}
    for (left, right), orders in itertools.product(PRODUCTS, ["CC", "CF", "FC", "FF"]):
        a, b = whole_numbers(left, dtype, seed=1), whole_numbers(right, dtype, seed=2)
        x, y = (engine.asarray(each.copy(order)) for each, order in zip((a, b), orders, strict=True))
        cases[left, right, orders] = x @ y + 0, a @ b + 0
    assert_all_same(engine, cases)


def test_products_of_every_pair_of_types(device):
    engine, cases = small_engine(device), {}
    for left, right in itertools.product(TYPES, TYPES):
        common = (np.ones(1, left) * np.ones(1, right)).dtype
        make = whole_numbers if common in FLOATS else noise
        a, b = make((5, 70), left, seed=1), make((70, 3), right, seed=2)
        expected = (a.astype("f8") @ b.astype("f8")).astype(common) if common in FLOATS else a @ b
        cases[left, right] = engine.asarray(a) @ b + np.zeros((), common), expected
    assert_all_same(engine, cases)


@pytest.mark.parametrize("half", ["f2", BFLOAT16])
def test_a_product_of_halves_is_rounded_once(device, half):
    x = small_engine(device).asarray(np.ones((3, 5000), half))
    assert_same((x @ x.T).compute(), np.full((3, 3), 5000, half))


@pytest.mark.parametrize("dtype", ["f4", "f8"])
def test_a_product_has_the_precision_of_its_type(device, dtype):
    a, b = noise((200, 300), dtype, seed=1), noise((300, 170), dtype, seed=2)
    engine = small_engine(device, tile_size="16KiB", device_memory="128KiB")
    error = (engine.asarray(a) @ b).compute() - a.astype("f8") @ b.astype("f8")
    assert np.all(abs(error) < 8 * np.finfo(dtype).eps * (abs(a) @ abs(b)))


def test_products_among_other_operators(device):
    expressions = {
        "square": lambda a, m: m @ m,
        "gram": lambda a, m: a.T @ a,
        "outer gram": lambda a, m: np.matmul(a, a.T),
        "chain": lambda a, m: (a @ m @ m.T).T @ a,
        "added to a factor": lambda a, m: m @ m.T - m,
        "gradient": lambda a, m: a.T @ (a @ m.sum(0) - a.max(1)),
        "NumPy first": lambda a, m: np.arange(53.0) @ a,
    }
    arrays = whole_numbers((53, 31), "f8"), whole_numbers((31, 31), "f8", seed=1)
    assert_like_numpy(small_engine(device), expressions, *arrays, ulps=0.1)


STENCILS = [
    *[((1501,), (size,)) for size in (1, 2, 3, 8, 301)],
    *[((37, 41), size) for size in ((3, 3), (2, 2), (1, 5), (4, 1), (5, 6), (15, 15))],
    *[((7, 19, 23), size) for size in ((3, 3, 3), (2, 1, 4), (5, 1, 1))],
    *[((1,), (3,)), ((2,), (5,)), ((5,), (9,)), ((1, 400), (3, 3)), ((400, 2), (3, 5)), ((3, 4, 2), (4, 7, 3))],
    *[((0,), (3,)), ((4, 0), (3, 3))],
]


@pytest.mark.parametrize("dtype", ["f4", "f8"])
@pytest.mark.parametrize("edge", EDGES)
def test_convolve_equals_scipy(device, edge, dtype):
    engine, cases = small_engine(device, tile_size=1000), {}
    for shape, size in STENCILS:
        a, weights = noise(shape, dtype), noise(size, "f8", seed=1)
        expected = scipy.ndimage.convolve(a, weights, mode=edge, cval=0.1)
        cases[shape, size] = engine.asarray(a).convolve(weights, edge=edge, constant=0.1), expected
    assert_all_same(engine, cases)


@pytest.mark.parametrize("edge", EDGES)
def test_convolve_with_weights_many_times_the_array(device, edge):
    """SciPy reads outside the array for some of these, so it is given one that is padded already."""
    engine, cases = small_engine(device, tile_size=200), {}
    mode = {"reflect": "symmetric", "mirror": "reflect", "nearest": "edge"}.get(edge, edge)
    for shape, size in [((1,), (12,)), ((2,), (31,)), ((3,), (40,)), ((2, 90), (19, 3)), ((3, 2, 1), (15, 9, 6))]:
        a, weights = noise(shape, "f8"), noise(size, "f8", seed=1)
        padded = np.pad(a, [(length, length) for length in size], mode)
        expected = scipy.ndimage.convolve(padded, weights)[tuple(slice(length, -length) for length in size)]
        cases[shape] = engine.asarray(a).convolve(weights, edge), expected
    assert_all_same(engine, cases)


@pytest.mark.parametrize("edge", ["reflect", "constant"])
def test_convolve_keeps_every_type(device, edge):
    engine, cases, weights = small_engine(device), {}, np.array([[1, 2, 1], [2, 3, 2], [0, 2, 1]]) / 15
    for dtype, constant in itertools.product(TYPES[1:], (0, 7, 2.5)):
        a = noise((37, 41), dtype)
        if dtype in FLOATS[:2]:
            expected = scipy.ndimage.convolve(a.astype("f8"), weights, mode=edge, cval=constant)
            if dtype == BFLOAT16:
                # ml_dtypes would round twice.
                fraction, exponent = np.frexp(expected)
                expected = np.ldexp(np.rint(fraction * 256), exponent - 8)
            expected = expected.astype(dtype)
        else:
            expected = scipy.ndimage.convolve(a, weights, mode=edge, cval=constant)
        cases[dtype, constant] = engine.asarray(a).convolve(weights, edge, constant), expected
    assert_all_same(engine, cases)


def test_a_weight_of_zero_hides_a_nan(device):
    a, weights = noise((37, 41)), [[0, 1, 1e-20], [1, -4, 1], [0, 1, 0]]
    a[::7, ::9], a[3, 3] = math.nan, math.inf
    x = small_engine(device).asarray(a)
    cases = {
        "cross": (x.convolve(weights), scipy.ndimage.convolve(a, weights)),
        "none": (x.convolve(np.zeros((3, 3))), np.zeros_like(a)),
        "beyond": (
            x.convolve(weights, "constant", math.nan),
            scipy.ndimage.convolve(a, weights, None, "constant", math.nan),
        ),
    }
    assert_all_same(x.engine, cases)


@pytest.mark.parametrize("edge", ["nearest", "wrap"])
@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_an_iterated_blur_beyond_the_budgets(device, scheduler, edge):
    a, weights = noise((150, 160)), np.full((3, 3), 1 / 9)
    engine = small_engine(device, device_memory="128KiB", host_memory="32KiB", scheduler=scheduler)
    x = engine.asarray(a)
    for _ in range(6):
        x, a = x.convolve(weights, edge), scipy.ndimage.convolve(a, weights, mode=edge)
    assert_all_same(engine, {"blur": (x, a)})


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


def test_a_loop_does_not_reload_what_is_kept(device):
    engine, a = small_engine(device), noise((200, 20), "f8")
    labels = (a @ noise(20, "f8", seed=1) > 0).astype("f8")
    x, y = engine.keep(engine.asarray(a), engine.asarray(labels))
    w, expected = engine.asarray(np.zeros(20)), np.zeros(20)
    for step in range(20):
        w = (w - x.T @ (1 / (1 + np.exp(-(x @ w))) - y) / 200).keep()
        expected = expected - a.T @ (1 / (1 + np.exp(-(a @ expected))) - labels) / 200
        assert float((w * w).sum()) == pytest.approx(expected @ expected, rel=1e-10)
        assert engine.last_report.bytes_moved <= (8 if step else a.nbytes / 10)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_a_kept_value_is_computed_once_wherever_it_must_lie(device, scheduler):
    engine = small_engine(device, device_memory="64KiB", host_memory="32KiB", scheduler=scheduler)
    a, seen = noise((200, 200), "i4"), []
    x = engine.asarray(a).map_tiles(lambda tile: seen.append(tile.size) or tile + 1).keep()
    assert not seen
    for step in range(4):
        assert_all_same(engine, {step: ((x ^ step).sum(0), ((a + 1) ^ step).sum(0))})
    assert sum(seen) == a.size
    assert engine.last_report.spill_read_bytes > 0 == engine.last_report.read_bytes


def test_passes_over_more_than_fits_move_little_more_than_the_excess(device):
    engine, a = small_engine(device, tile_size="4KiB"), noise(128 << 10, "i4")
    (x,) = engine.keep(engine.asarray(a))
    for step in range(4):
        assert int((x ^ step).max()) == (a ^ step).max()
        assert engine.last_report.bytes_moved < 1.25 * (a.nbytes - engine.device_memory[0])


@pytest.mark.parametrize("tile_size", ["2KiB", None])
def test_a_kept_value_serves_operators_that_want_other_tiles(device, tile_size):
    side, sizes = (90, {}) if tile_size else (400, {"device_memory": "1MiB", "host_memory": "512KiB"})
    engine, a = small_engine(device, tile_size=tile_size, **sizes), whole_numbers((side, side), "f8")
    (x,) = engine.keep(engine.asarray(a - 1) + 1)
    (turned,) = engine.keep((x + 1).T)
    weights = whole_numbers((9, 3), "f8")
    for lazy, expected in [
        (x @ x, a @ a),
        (x.convolve(weights, "wrap"), scipy.ndimage.convolve(a, weights, mode="wrap")),
        (x.map_tiles(lambda tile: tile[::-1], whole_axes=0), a[::-1]),
        (x - x.T + turned, a + 1),
        (x[None] * np.ones((2, 1, 1)), np.stack([a, a])),
        (x, a),
    ]:
        assert_same(lazy.compute(), expected, ulps=0.1)
        assert_within_budgets(engine)


def test_keeping_odd_things(device):
    engine, a = small_engine(device), noise((30, 40), "i4")
    x = engine.asarray(a)
    lazy = x, x, x.T, x.keep().keep(), x.sum(), x.sum(0)[:, None], engine.asarray(a[:0]), engine.asarray(a[:0]).sum(0)
    expected = a, a, a.T, a, a.sum(), a.sum(0)[:, None], a[:0], a[:0].sum(0)
    kept = engine.keep(*lazy)
    engine.trim()
    assert_all_same(engine, dict(enumerate(zip(kept, expected, strict=True))))
    assert engine.keep() == engine.compute() == ()


def test_dropping_a_kept_value_frees_its_room(device):
    engine = small_engine(device, spill_space=0, tile_size="4KiB")
    x = engine.asarray(np.zeros(50 << 10, "i4"))
    for step in range(5):
        (kept,) = engine.keep(x + step)
        assert int(kept.max()) == step
        del kept


def test_memory_stays_flat_over_a_thousand_iterations(device, tmp_path):
    script = """
        def resident():
            with open("/proc/self/statm") as file:
                return int(file.read().split()[1]) * os.sysconf("SC_PAGE_SIZE")

        engine = small_engine()
        x, marks = engine.asarray(np.zeros(2000)), []
        for step in range(1, 1201):
            x = (x + np.ones(2000)).keep()
            assert float(x.max()) == step
            if step % 200 == 0:
                marks.append((resident(), len(os.listdir("/proc/self/fd")), threading.active_count()))
                assert engine.last_report.peak_device_bytes < 128 << 10
        assert marks[-1][0] - marks[0][0] < 2 << 20 and marks[-1][1:] == marks[0][1:], marks
    """
    run_script(device, tmp_path, script)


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
