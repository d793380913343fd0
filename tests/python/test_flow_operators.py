"""Reductions, prefix sums, axes, products and stencils, against NumPy and SciPy."""

import itertools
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
    noise,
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
