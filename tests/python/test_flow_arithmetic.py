"""Element-wise functions of lazy arrays, against NumPy's."""

import itertools
import math
import operator

import ml_dtypes
import numpy as np
import pytest
from flows import (
    BFLOAT16,
    FLOATS,
    INTEGERS,
    SCHEDULERS,
    TYPES,
    assert_all_same,
    assert_like_numpy,
    assert_same,
    fails,
    noise,
    small_engine,
    whole_numbers,
)

import headrace.flow

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

COMPARISONS = [np.equal, np.not_equal, np.less, np.less_equal, np.greater, np.greater_equal]
BINARY = [
    *(np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.power, np.minimum, np.maximum),
    *(np.bitwise_and, np.bitwise_or, np.bitwise_xor, np.logical_and, np.logical_or, np.logical_xor, *COMPARISONS),
]
ROUNDED = [np.exp, np.log, np.log1p, np.sin, np.cos, np.tanh]
UNARY = [
    *(np.negative, np.absolute, np.invert, np.sqrt, np.floor, np.ceil, np.square),
    *(np.isnan, np.isinf, np.isfinite, np.logical_not, *ROUNDED),
]
# NumPy does not say which of two zeros is the greater.
ULPS = dict.fromkeys([*ROUNDED, np.power], 6) | dict.fromkeys([np.minimum, np.maximum], 0.1)


def name(value):
    return getattr(value, "__name__", str(value))


def specials(dtype):
    if dtype.kind == "b":
        return np.array([False, True])
    if dtype in INTEGERS:
        least, most = int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)
        values = [least, least + 1, -100, -7, -2, -1, 0, 1, 2, 3, 7, 100, 2**24 + 1, 2**53 + 1, most // 2 + 1, most]
        return np.array([value for value in values if least <= value <= most], dtype)
    limits = ml_dtypes.finfo(dtype)
    sizes = [0, limits.smallest_subnormal, limits.tiny, 0.1, 0.5, 1, 2, 2.5, 3, 100, limits.max, math.inf]
    return np.array([math.nan, *(sign * float(size) for size in sizes for sign in (1, -1))]).astype(dtype)


def natural_exponents(base, exponent):
    """NumPy refuses the others."""
    return exponent if base.dtype in FLOATS or exponent.dtype in FLOATS else exponent[exponent >= 0]


@pytest.mark.parametrize("function", BINARY, ids=name)
def test_every_pair_of_types_at_special_values(device, function):
    engine, cases = small_engine(device), {}
    for left, right in itertools.product(TYPES, TYPES):
        a, b = specials(left)[:, None], specials(right)
        b = natural_exponents(a, b) if function is np.power else b
        lazy = engine.asarray(a), engine.asarray(b)
        try:
            expected = function(a, b)
        except TypeError:
            with fails("invalid_argument", function.__name__):
                function(*lazy)
        else:
            cases[f"{left}, {right}"] = function(*lazy), expected
    assert_all_same(engine, cases, ULPS.get(function, 0))


@pytest.mark.parametrize("function", BINARY[:9], ids=name)
def test_every_type_at_random_values(device, function):
    engine, cases = small_engine(device), {}
    for dtype in TYPES[1:]:
        a, b = noise(1001, dtype, seed=1), noise(1001, dtype, seed=2)
        b = abs(b // 2) if function is np.power and dtype in INTEGERS else b
        cases[dtype] = function(engine.asarray(a), b), function(a, b)
    assert_all_same(engine, cases, ULPS.get(function, 0))


@pytest.mark.parametrize("function", UNARY, ids=name)
def test_functions_of_one_operand(device, function):
    engine, cases = small_engine(device), {}
    for dtype in TYPES:
        a = np.concatenate([specials(dtype), noise(700, dtype)])
        try:
            expected = function(a)
        except TypeError:
            with fails("invalid_argument", function.__name__):
                function(engine.asarray(a))
        else:
            cases[dtype] = function(engine.asarray(a)), expected
    assert_all_same(engine, cases, ULPS.get(function, 0))


def test_operators_and_their_reflections(device):
    words = "add sub mul truediv floordiv mod pow and_ or_ xor lt le gt ge eq ne"
    a, b = np.arange(1, 700, dtype="i4") % 7, np.arange(1, 700, dtype="i2") % 5
    engine = small_engine(device)
    x, y = engine.asarray(a), engine.asarray(b)
    cases = {each: (each(x), each(a)) for each in (operator.neg, operator.pos, operator.invert, abs)}
    for each in (getattr(operator, word) for word in words.split()):
        cases[each, "lazy"] = each(x, y), each(a, b)
        cases[each, "NumPy first"] = each(a, y), each(a, b)
        cases[each, "list first"] = each(a.tolist(), y), each(a.tolist(), b)
        cases[each, "number first"] = each(3, y), each(3, b)
        cases[each, "scalar first"] = each(np.int64(3), y), each(np.int64(3), b)
    assert all(isinstance(lazy, headrace.flow.Array) for lazy, _ in cases.values())
    assert_all_same(engine, cases)


def test_augmented_assignment_leaves_the_old_value(device):
    before = after = small_engine(device).asarray(np.arange(5))
    after += 1
    assert before.compute().tolist() == [0, 1, 2, 3, 4]
    assert after.compute().tolist() == [1, 2, 3, 4, 5]


NUMBERS = {
    "python": [True, 0, 3, -3, 200, 70_000, 2**40 + 1, -(2**63), 2**64 - 1, 0.1, -0.0, 2.0, 1e300, math.nan],
    "numpy": [np.True_, np.uint8(200), np.int8(-3), np.int64(3), np.uint64(2**63), np.float16(0.1), np.float32(0.1)],
    "others": [np.float64(0.1), np.array(3, "i2"), np.array(0.1), BFLOAT16.type(0.1)],
}


@pytest.mark.parametrize("kind", NUMBERS)
@pytest.mark.parametrize("function", [np.subtract, np.divide, np.floor_divide, np.maximum, np.less, np.equal], ids=name)
def test_numbers_beside_arrays(device, function, kind):
    engine, cases = small_engine(device), {}
    for dtype, number, order in itertools.product(TYPES, NUMBERS[kind], (1, -1)):
        if dtype == BFLOAT16 and kind == "python":
            continue
        a = specials(dtype)
        operands = (engine.asarray(a), number)[::order]
        try:
            expected = function(*(a, number)[::order])
        except (TypeError, OverflowError):
            if function not in COMPARISONS:
                with fails("invalid_argument"):
                    function(*operands)
        else:
            cases[f"{dtype}, {number!r}, {order}"] = function(*operands), expected
    assert_all_same(engine, cases, ULPS.get(function, 0))


def test_a_python_number_takes_the_type_of_a_bfloat16_array(device):
    engine, a = small_engine(device), specials(BFLOAT16)
    cases = {number: (engine.asarray(a) * number, a * BFLOAT16.type(number)) for number in (3, 0.1, True, 70_000)}
    assert_all_same(engine, cases)


def test_integers_beyond_64_bits_beside_floats_and_in_comparisons(device):
    expressions = {
        "float": lambda f, u, i: f * 2**70,
        "divide": lambda f, u, i: i / 2**70,
        "less": lambda f, u, i: u < 2**64,
        "equal": lambda f, u, i: u == 2**64,
        "greater": lambda f, u, i: i > -(2**63) - 1,
    }
    assert_like_numpy(small_engine(device), expressions, *(specials(np.dtype(each)) for each in ("f4", "u8", "i8")))


@pytest.mark.parametrize("number", [2**63, 2**64, -(2**63) - 1])
def test_an_integer_that_the_array_cannot_hold_is_refused(number):
    with fails("invalid_argument", "range of int64"):
        small_engine("cpu").asarray(np.arange(3)) + number


def test_powers_with_a_number(device):
    engine, cases = small_engine(device), {}
    for dtype, exponent in itertools.product(["u1", "i4", "i8", "f2", "f4", "f8"], [0, 1, 2, 3, 2.0, 0.5, -1.0]):
        a = specials(np.dtype(dtype))
        a = a[a != -math.inf]
        cases[f"{dtype} ** {exponent}"] = engine.asarray(a) ** exponent, a**exponent
    assert_all_same(engine, cases, ULPS[np.power])
    with fails("invalid_argument", "negative powers"):
        engine.asarray(np.arange(3)) ** -1


def test_casts_between_every_pair_of_types(device):
    engine, cases = small_engine(device), {}
    for source, target in itertools.product(TYPES, TYPES):
        a = np.concatenate([specials(source), noise(300, source), (noise(300, "f8") * 100).astype("i2").astype(source)])
        if source in FLOATS and target in INTEGERS:
            a = a[(a.astype("f8") > np.iinfo(target).min - 1.0) & (a.astype("f8") < np.iinfo(target).max + 1.0)]
        cases[f"{source} to {target}"] = engine.asarray(a).astype(target), a.astype(target)
    assert_all_same(engine, cases)


def test_floats_out_of_range_become_the_same_integers_as_on_the_cpu(device):
    a = np.array([math.nan, math.inf, -math.inf, 1e30, -1e30, 2.0**63, 2.0**64, 3e9, -3e9, 70_000.5, -1.5, 300])
    engine, cpu, cases = small_engine(device), small_engine("cpu", tile_size=16), {}
    for source, target in itertools.product(FLOATS, INTEGERS):
        expected = cpu.asarray(a.astype(source)).astype(target).compute()
        assert expected[0] == 0
        cases[f"{source} to {target}"] = engine.asarray(a.astype(source)).astype(target), expected
    assert_all_same(engine, cases)


@pytest.mark.parametrize("half", FLOATS[:2], ids=name)
def test_every_bit_pattern_of_a_half(device, half):
    every = np.arange(2**16, dtype="u2").view(half)
    expressions = {target: operator.methodcaller("astype", target) for target in [bool, *FLOATS]}
    expressions["there and back"] = lambda a: a.astype("f8").astype(half)
    expressions["rounds at each step"] = lambda a: (a * a + a) / (a - np.ones((), half))
    assert_like_numpy(small_engine(device, tile_size="16KiB"), expressions, every)


@pytest.mark.parametrize("half", FLOATS[:2], ids=name)
@pytest.mark.parametrize("wide", ["f4", "f8"])
def test_halves_round_once_to_even_around_every_tie(device, half, wide):
    below = np.arange(np.array(math.inf, half).view("u2") - 1, dtype="u2")
    ties = (below.view(half).astype(wide) / 2 + (below + 1).view(half).astype(wide) / 2).astype(wide)
    a = np.stack([np.nextafter(ties, 0), ties, np.nextafter(ties, math.inf)])
    expected = np.stack([below, below + below % 2, below + 1]).view(half)
    lazy = small_engine(device, tile_size="16KiB").asarray(a)
    assert_all_same(lazy.engine, {"+": (lazy.astype(half), expected), "-": ((-lazy).astype(half), -expected)})


def test_a_chain_of_casts_loses_what_each_does(device):
    expressions = {
        (first, second): lambda a, first=first, second=second: a.astype(first).astype(second).astype("f8")
        for first, second in itertools.product(["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8"], TYPES)
    }
    assert_like_numpy(small_engine(device), expressions, noise(200, "i8") >> np.arange(200) % 64)


def test_any_byte_but_zero_is_true(device):
    engine = small_engine(device)
    a, plain = engine.asarray(np.array([0, 1, 2, 255], "u1").view(bool)), np.array([False, True, True, True])
    assert_all_same(engine, {"cast": (a.astype("i4"), plain.astype("i4")), "~": (~a, ~plain), "sum": (a.sum(), 3)})


def test_every_way_to_broadcast(device):
    shapes = {tuple(shape[start:]) for shape in itertools.product((1, 5), (1, 19), (1, 23)) for start in range(4)}
    engine, cases = small_engine(device, tile_size=1000), {}
    for left, right in itertools.product(sorted(shapes), repeat=2):
        a, b = noise(left, seed=1), noise(right, "i2", seed=2)
        cases[left, right] = engine.asarray(a) * 2 - abs(engine.asarray(b)), a * 2 - abs(b)
    assert_all_same(engine, cases)


def test_where_over_every_pair_of_types(device):
    engine, cases = small_engine(device), {}
    for left, right in itertools.product(TYPES, TYPES):
        a, b = specials(left)[:, None], specials(right)
        condition = noise((len(a), len(b)), bool)
        common = np.maximum(a, b).dtype
        expected = np.where(condition, a.astype(common), b.astype(common))
        cases[f"{left}, {right}"] = headrace.flow.where(condition, engine.asarray(a), b), expected
    assert_all_same(engine, cases)


def test_where_and_clip(device):
    a, row, pixels = noise((37, 41)), noise(41, "f8", seed=1), noise((37, 1), "u1")
    a[::5, ::3] = math.nan
    expressions = {
        "numbers": lambda a, row, pixels: np.where(a > 0, 1, 2.5),
        "integers": lambda a, row, pixels: np.where(a > 0, 1, -1),
        "one number": lambda a, row, pixels: np.where(np.isnan(a), 0, a),
        "a float condition": lambda a, row, pixels: np.where(a, row, pixels),
        "a constant condition": lambda a, row, pixels: np.where(False, a, row),
        "nested": lambda a, row, pixels: np.where(a < row, np.where(pixels > 99, a, -a), row / 0),
        "clip": lambda a, row, pixels: a.clip(-0.5, 0.25),
        "clip below": lambda a, row, pixels: np.clip(a, row, None),
        "clip above": lambda a, row, pixels: pixels.clip(max=99.5),
        "crossed": lambda a, row, pixels: np.clip(pixels, 200, 100),
        "keywords": lambda a, row, pixels: np.clip(row, min=-0.5, max=a),
    }
    assert_like_numpy(small_engine(device), expressions, a, row, pixels)


def test_clip_takes_bounds_beyond_the_type(device):
    expressions = {"both": lambda a: a.clip(-1, 300), "one": lambda a: np.clip(a, 7, 1000)}
    assert_like_numpy(small_engine(device), expressions, noise(99, "u1"))


def test_a_chain_is_fused(device):
    engine, a = small_engine(device), noise((100, 100))
    x = engine.asarray(a)
    one = engine.plan(x + 1)
    assert_same((np.sqrt(abs(x * x - x) + 1) / 3).compute(), np.sqrt(abs(a * a - a) + 1) / 3)
    assert engine.last_report.tasks == one.tasks
    assert engine.last_report.bytes_moved == 2 * a.nbytes


def test_chains_of_every_length_around_what_one_kernel_holds(device):
    def doubled(a, length):
        for step in range(length):
            a = a * a + step
        return a

    def all_live(a, length):
        terms = [a * (step + 2) for step in range(length)]
        return sum(terms) ^ math.prod(reversed(terms))

    expressions = {
        (chain.__name__, length): lambda a, chain=chain, length=length: chain(a, length)
        for chain in (doubled, all_live)
        for length in [*range(1, 24), 100]
    }
    assert_like_numpy(small_engine(device), expressions, noise(700, "u4"))


def test_a_sum_of_many_inputs(device):
    arrays = [noise(1500, seed=seed) for seed in range(100)]
    assert_like_numpy(small_engine(device), {"sum": lambda *terms: sum(terms)}, *arrays)


def test_a_very_deep_expression(device):
    x = small_engine(device).asarray(np.arange(10))
    for _ in range(30_000):
        x = x + 1
    assert_same(x.compute(), np.arange(10) + 30_000)


@pytest.mark.parametrize("seed", range(5))
def test_random_expressions_with_shared_parts(device, seed):
    functions = [np.add, np.subtract, np.multiply, np.divide, np.floor_divide, np.remainder, np.bitwise_xor, np.where]
    functions += [np.less, np.not_equal, np.negative, np.absolute, np.invert, np.floor, np.logical_and]
    engine, random, cases = small_engine(device, scheduler=SCHEDULERS[seed]), np.random.default_rng(seed), {}
    for graph in range(25):
        shapes = [(21, 33), (33,), (21, 1), (2, 1, 33), ()]
        arrays = [whole_numbers(shape, TYPES[random.integers(13)], random) for shape in shapes]
        values = [(engine.asarray(array), array) for array in arrays]
        while len(values) < 50:
            function = functions[random.integers(len(functions))]
            picks = np.minimum(random.geometric(0.2, getattr(function, "nin", 3)), len(values))
            lazy, plain = zip(*(values[-pick] for pick in picks), strict=True)
            try:
                expected = np.asarray(function(*plain))
            except TypeError:
                continue
            values.append((function(*lazy), expected))
        cases |= {(graph, at): values[at] for at in (-1, -2, -20)}
    assert_all_same(engine, cases)


def test_a_small_numpy_operand_may_change_afterwards(device):
    weights = np.arange(3.0)
    product = small_engine(device).asarray(np.ones(3)) * weights
    weights[:] = -1
    assert product.compute().tolist() == [0, 1, 2]


def test_an_array_describes_and_converts_itself(device):
    engine, a = small_engine(device), np.arange(6, dtype="i2").reshape(2, 3)
    x = engine.asarray(a)
    assert (x.shape, x.dtype, x.ndim, x.size, x.nbytes, len(x)) == ((2, 3), a.dtype, 2, 6, 12, 2)
    assert (np.shape(x), np.ndim(x), repr(x)) == ((2, 3), 2, "<headrace.flow.Array int16[2, 3]>")
    assert engine.last_report is None
    assert (int(x.sum()), float(x.mean()), bool(x.min()), x.max().item()) == (15, 2.5, False, 5)
    assert type(x.sum().compute()) is np.int64
    assert_same(np.asarray(x, "f4"), a.astype("f4"))
    with fails("invalid_argument", "not one number"):
        bool(x > 0)


@pytest.mark.parametrize("use", [np.sort, np.arctan, np.add.reduce, list, hash, lambda a: a[::2], lambda a: a + "1"])
def test_what_is_not_supported_raises_and_computes_nothing(use):
    engine = small_engine("cpu")
    with pytest.raises(TypeError):
        use(engine.asarray(np.arange(3.0)))
    assert engine.last_report is None
