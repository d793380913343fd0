"""The operators on keys with values, against NumPy."""

import gc
import os

import numpy as np
import pytest
from flows import (
    SCHEDULERS,
    TIGHT,
    TYPES,
    Refusal,
    assert_same,
    assert_within_budgets,
    fails,
    noise,
    refuse,
    run_example,
    whole_numbers,
)
from tables import JOBS, Reference, add_up, assert_like_numpy, awkward_keys, join, small_engine, some_keys, sort

import headrace.flow

REDUCERS = ["sum", "min", "max", "mean", "count"]

pytestmark = pytest.mark.usefixtures("own_folder", "within_deadline")


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_key_type(device, dtype):
    engine, table = small_engine(device), (awkward_keys(3000, dtype), np.arange(3000))
    assert_like_numpy(engine, sort, table)
    assert_like_numpy(engine, add_up, table)
    others = np.concatenate([table[0][:9], awkward_keys(3000, dtype, 1)[: 3 if dtype.kind == "b" else 400]])
    assert_like_numpy(engine, join, table, (others, np.arange(len(others), dtype="i2")))


def test_zeros_are_one_key_and_so_are_nans(device):
    pairs = small_engine(device).pairs([np.nan, -0.0, np.inf, 0.0, -np.nan, -0.0], [1, 2, 4, 8, 16, 32])
    assert pairs.sort_by_key().compute()[1].tolist() == [2, 8, 32, 4, 1, 16]
    assert pairs.reduce_by_key().compute()[1].tolist() == [42, 4, 17]
    assert len(pairs.join(pairs)) == 9 + 1 + 4


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_every_reducer_on_every_value_type(device, dtype):
    values = whole_numbers(3000, dtype)
    table = some_keys(3000, 300), *[values] * 5
    assert_like_numpy(small_engine(device), lambda pairs: pairs.reduce_by_key(*REDUCERS), table)


@pytest.mark.parametrize("reducer", REDUCERS)
def test_one_reducer_for_all_columns_with_extreme_values(device, reducer):
    floats = whole_numbers(4000, "f8")
    floats[::97], floats[1::89], floats[2::301] = np.inf, -np.inf, np.nan
    wide = "i4" if reducer == "mean" else "i8"
    table = some_keys(4000, 100), floats, noise(4000, wide), noise(4000, wide.replace("i", "u"))
    assert_like_numpy(small_engine(device), lambda pairs: pairs.reduce_by_key(reducer), table)


def test_sums_do_not_lose_small_values_or_overflow_on_the_way(device):
    values = np.full(20_000, 0.1, "f4"), np.full(20_000, 60_000, "f2"), np.full(20_000, 2**62)
    pairs = small_engine(device).pairs(np.zeros(20_000, "i1"), *values).reduce_by_key("sum", "mean", "mean")
    for found, expected in zip(pairs.compute()[1:], [np.float32(2000), np.float16(60_000), 2.0**62], strict=True):
        assert_same(found, [expected], ulps=2)


def test_values_of_any_type_are_carried(device):
    table = some_keys(1500, 900), *(noise(1500, dtype) for dtype in [*TYPES, "c8", "c16"])
    engine = small_engine(device)
    assert_like_numpy(engine, lambda pairs: pairs.filter(lambda key, flag, *_: flag).sort_by_key(), table)
    assert_like_numpy(engine, join, table, (table[0], table[-1]))
    assert_like_numpy(engine, lambda pairs: pairs.reduce_by_key("count"), table)


@pytest.mark.parametrize("job", JOBS)
def test_keys_without_values(device, job):
    assert_like_numpy(small_engine(device), JOBS[job], (some_keys(4000, 1000),))


@pytest.mark.parametrize("job", JOBS)
def test_lengths_around_a_tile(device, job):
    engine = small_engine(device)
    for count in (0, 1, 2, 255, 256, 257, 511, 512, 513, 1025):
        assert_like_numpy(engine, JOBS[job], (some_keys(count, 300), np.arange(count)))
        assert_like_numpy(engine, JOBS[job], (np.arange(count), np.arange(count)))


@pytest.mark.parametrize("job", JOBS)
def test_filters_that_leave_none_or_all(device, job):
    engine, table = small_engine(device), (some_keys(2000, 300), np.arange(2000))
    for test in (lambda k, v: v < 0, lambda k, v: v >= 0, lambda k, v: v == 1999, lambda k, v: False, lambda k, v: 1):
        assert_like_numpy(engine, lambda pairs, test=test: JOBS[job](pairs.filter(test)), table)


SPREADS = {
    "one key holds most": lambda count: np.where(some_keys(count, 10), 500, some_keys(count, 1000, seed=1)),
    "one key holds all": lambda count: np.full(count, 5),
    "distinct": lambda count: np.random.default_rng(0).permutation(count),
    "rising": lambda count: np.arange(count) // 3,
    "falling": lambda count: np.arange(count)[::-1] // 3,
    "sawtooth": lambda count: np.arange(count) % 256,
    "Zipf": lambda count: np.random.default_rng(0).zipf(1.3, count),
}


@pytest.mark.parametrize(("budget", "tile_size"), [(512 << 10, None), (96 << 10, "2KiB")])
@pytest.mark.parametrize("spread", SPREADS)
def test_twice_the_budget(device, spread, budget, tile_size):
    engine, count = small_engine(device, device_memory=budget, tile_size=tile_size), budget // 8
    for job in JOBS.values():
        assert_like_numpy(engine, job, (SPREADS[spread](count), np.arange(count)))


@pytest.mark.parametrize("job", JOBS)
def test_larger_than_the_hosts_budget_too(device, job):
    table = SPREADS["one key holds most"](5000), np.arange(5000)
    assert_like_numpy(small_engine(device, **TIGHT), JOBS[job], table)


@pytest.mark.parametrize("job", ["sort", "reduce", "filter"])
def test_default_tiles_suit_sixteen_columns(device, job):
    table = some_keys(30_000, 20_000), *[np.arange(30_000)] * 16
    assert_like_numpy(headrace.flow.Engine(device, device_memory="1MiB"), JOBS[job], table)


@pytest.mark.parametrize(("left", "right"), [(300, 300), (2, 20_000), (20_000, 2)])
def test_a_join_of_one_key_is_larger_than_the_budget(device, left, right):
    tables = [(np.pad(np.full(count, 7), 1, constant_values=(9, 1)), np.arange(count + 2)) for count in (left, right)]
    assert_like_numpy(small_engine(device), join, *tables)


def test_joins_with_few_matches_or_none(device):
    engine, evens = small_engine(device), (np.arange(0, 10_000, 2), np.arange(5000))
    for keys in ([], [-1], [0, 9998], evens[0] + 1, evens[0] + 9998):
        others = np.array(keys, "i8"), noise(len(keys))
        assert_like_numpy(engine, join, evens, others)
        assert_like_numpy(engine, join, others, evens)


@pytest.mark.parametrize(("left", "right"), [("i1", "u1"), ("i4", "u4"), ("i4", "f4"), ("f2", "f8"), ("?", "i8")])
def test_a_join_promotes_the_keys(device, left, right):
    tables = [(whole_numbers(200, dtype), np.arange(200)) for dtype in (left, right)]
    assert_like_numpy(small_engine(device), join, *tables)


def test_the_size_of_a_huge_join_is_known_without_making_it(device):
    pairs = headrace.flow.Engine(device, device_memory="64MiB").pairs(np.zeros(70_000, "i4"))
    assert len(pairs.join(pairs)) == 70_000**2


STEPS = [
    sort,
    add_up,
    lambda pairs: pairs.reduce_by_key("min"),
    lambda pairs: pairs.reduce_by_key("count"),
    lambda pairs: pairs.filter(lambda key, value: (key + value) % 4 != 1),
    lambda pairs: pairs.filter(lambda key, value: key > 5),
    lambda pairs: pairs.map(lambda key, value: (value, key)),
    lambda pairs: pairs.map(lambda key, value: (-key, value)),
    lambda pairs: pairs.map(lambda key, value: (key, value * 3 - key)),
    lambda pairs: pairs.map(lambda key, value: (key, key)),
    lambda pairs: pairs.map(lambda key, value: (key // 2, 1)),
    lambda pairs: pairs.map(lambda key, value: (key.astype("i2"), value)),
    lambda pairs: pairs.join(pairs.reduce_by_key("max")).map(lambda key, value, most: (key, most - value)),
]


@pytest.mark.parametrize("seed", range(40))
def test_random_chains(device, seed):
    random = np.random.default_rng(seed)
    budgets = random.integers(64_000, 200_000, random.integers(1, 4)).tolist()
    engine = small_engine([device] * len(budgets), device_memory=budgets, tile_size=[4096, 1000, 2048][seed % 3])
    count, steps = int(2 ** random.uniform(8, 13)), random.choice(STEPS, random.integers(2, 7))

    def job(pairs):
        for step in steps:
            pairs = step(pairs)
        return pairs

    table = some_keys(count, int(2 ** random.uniform(2, 16)), seed=seed), noise(count, "i8", seed)
    assert_like_numpy(engine, job, table, scheduler=SCHEDULERS[seed % 5])


def test_the_same_bits_under_every_scheduler_on_unequal_devices(device):
    engine, results = small_engine([device] * 3, device_memory=["48KiB", "200KiB", "96KiB"]), []
    pairs = engine.pairs(some_keys(3000, 700), noise(3000))
    for scheduler in SCHEDULERS:
        results.append(pairs.join(pairs.reduce_by_key("mean")).compute(scheduler=scheduler))
        assert_within_budgets(engine)
        for found, first in zip(results[-1], results[0], strict=True):
            assert_same(found, first)


def test_default_budgets(device):
    for job in JOBS.values():
        assert_like_numpy(headrace.flow.Engine(device), job, (some_keys(100_000, 30_000), np.arange(100_000)))


def test_a_first_map_may_use_any_operator(device):
    def job(pairs):
        return pairs.map(lambda k, v: (k, v.cumsum() - v.max(), len(k))).filter(lambda k, v, n: v > v.mean())

    assert_like_numpy(small_engine(device), job, (some_keys(3000, 50), whole_numbers(3000, "i8")))


def test_a_later_map_may_use_a_lazy_number(device):
    engine, keys, values = small_engine(device), some_keys(3000, 50), np.arange(3000)
    total = engine.asarray(values).sum()
    _, shares = engine.pairs(keys, values).reduce_by_key().map(lambda key, own: (key, own / total)).compute()
    assert_same(shares, np.bincount(keys, values) / values.sum())


def test_callbacks_inside_maps_and_filters_outlive_their_makers(device):
    engine, keys, values = small_engine(device), some_keys(3000, 500), np.arange(3000)
    left = engine.pairs(engine.asarray(keys).map_tiles(lambda tile: tile + 1), values)
    left = left.map(lambda k, v: (k, v.map_tiles(lambda tile: tile * 2))).reduce_by_key()
    left = left.map(lambda k, v: (k, headrace.flow.map_tiles(lambda a, b: a - b, v, k)))
    right = engine.pairs(keys).sort_by_key().filter(lambda k: k.map_tiles(lambda tile: tile % 2 == 0, dtype=bool))
    joined = left.join(right).map(lambda k, v: (k, v.map_tiles(lambda tile: -tile)))
    del left, right
    gc.collect()
    columns = joined.columns()
    del joined
    gc.collect()
    expected = Reference(keys + 1, values * 2).reduce_by_key().join(Reference(keys[keys % 2 == 0])).columns
    assert_same(columns[1].compute(), expected[0] - expected[1])


def test_a_kept_column_inside_a_map_is_computed_once(device):
    engine, sizes = small_engine(device), []
    keys = engine.asarray(some_keys(3000, 500))
    pairs = engine.pairs(keys).map(lambda k: k.map_tiles(lambda tile: sizes.append(len(tile)) or tile).keep())
    pairs.join(pairs.reduce_by_key()).compute()
    assert sum(sizes) == 3000


def test_columns_from_files_and_expressions(device):
    engine, keys, table = small_engine(device), some_keys(5000, 800), whole_numbers((5000, 4), "f8")
    np.save("keys.npy", keys.astype(">i4"))
    np.save("table.npy", np.asfortranarray(table))
    x = engine.open("table.npy")
    pairs = engine.pairs(engine.open("keys.npy"), x[:, 2], x.sum(1), x @ np.ones(4), table[::-1, 1], x[:, 0].keep())
    expected = Reference(keys, table[:, 2], table.sum(1), table.sum(1), table[::-1, 1], table[:, 0]).sort_by_key()
    for found, column in zip(pairs.sort_by_key().compute(), expected.columns, strict=True):
        assert_same(found, column)


@pytest.mark.parametrize("job", JOBS)
def test_columns_are_arrays_like_any_other(device, job):
    engine, table = small_engine(device), (some_keys(5000, 2000), np.arange(5000))
    lazy, plain = JOBS[job](engine.pairs(*table)).columns(), JOBS[job](Reference(*table)).columns
    for use in (
        lambda k, v, *_: v[-10:],
        lambda k, v, *_: (k[1:] - k[:-1]).max(),
        lambda k, v, *_: v.cumsum() * k,
        lambda k, v, *_: v[:40, None] * k[None, 700:750],
    ):
        assert_same(use(*lazy).compute(), use(*plain))
    assert_same(engine.pairs(lazy[1], lazy[0]).sort_by_key().compute()[0], np.sort(plain[1]))


def test_saving_over_the_inputs_and_filling_arrays(device):
    engine, keys = small_engine(device), noise(9000)
    np.save("keys.npy", keys)
    np.save("values.npy", np.arange(9000))
    pairs = engine.pairs(engine.open("keys.npy"), engine.open("values.npy")).sort_by_key()
    report = pairs.save("keys.npy", "values.npy")
    assert report == engine.last_report and report.read_bytes >= 12 * 9000
    assert_same(np.load("keys.npy"), np.sort(keys))
    out = np.empty(9000, "i8")
    assert pairs.compute([None, out])[1] is out
    for found in (out, np.load("values.npy")):
        assert_same(found, np.argsort(keys, kind="stable"))
    pairs.filter(lambda key, value: value < 0).save("keys.npy", "values.npy")
    assert_same(np.load("keys.npy"), keys[:0])
    assert sorted(os.listdir()) == ["keys.npy", "values.npy"]


def test_misuse(device):
    engine, keys = small_engine(device), np.arange(9)
    pairs, foreign = engine.pairs(keys, keys), small_engine(device).pairs(keys)
    later, wide = pairs.sort_by_key(), engine.pairs(keys, *[keys] * 16)
    for code, words, attempt in [
        ("invalid_argument", "one length", lambda: engine.pairs(keys, keys[1:])),
        ("invalid_argument", "vector", lambda: engine.pairs(np.ones((3, 3)))),
        ("invalid_argument", "another engine", lambda: engine.pairs(keys, foreign.columns()[0])),
        ("unsupported", "keys cannot be complex64", lambda: engine.pairs(keys.astype("c8"))),
        ("unsupported", "up to 16", lambda: engine.pairs(keys, *[keys] * 17)),
        ("unsupported", "up to 16", lambda: wide.join(pairs)),
        ("invalid_argument", "'median' is not one of", lambda: pairs.reduce_by_key("median")),
        ("invalid_argument", "is not one of", lambda: pairs.reduce_by_key(np.sum)),
        ("invalid_argument", "2 reducers", lambda: pairs.reduce_by_key("min", "max")),
        ("unsupported", "complex64", lambda: engine.pairs(keys, keys.astype("c8")).reduce_by_key()),
        ("unsupported", "not pairs", lambda: pairs.join(keys)),
        ("invalid_argument", "different engines", lambda: pairs.join(foreign)),
        ("invalid_argument", "int64 and uint64", lambda: pairs.join(engine.pairs(keys.astype("u8")))),
        ("unsupported", "NoneType", lambda: pairs.map(lambda k, v: None)),
        ("unsupported", "tuple", lambda: pairs.map(lambda k, v: ())),
        ("unsupported", "tuple", lambda: pairs.filter(lambda k, v: (k, v))),
        ("invalid_argument", "an element for each pair", lambda: pairs.map(lambda k, v: (k, v[1:]))),
        ("invalid_argument", "an element for each pair", lambda: later.map(lambda k, v: (k, keys))),
        ("invalid_argument", "element by element", lambda: later.map(lambda k, v: (k, v.cumsum()))),
        ("invalid_argument", "element by element", lambda: later.filter(lambda k, v: v > v.mean())),
        ("invalid_argument", "element by element", lambda: later.map(lambda k, v: (k, v - int(v[0])))),
        ("invalid_argument", "as many paths", lambda: pairs.save("keys.npy")),
        ("invalid_argument", "same.npy", lambda: later.save("same.npy", "same.npy")),
        ("invalid_argument", "out=", lambda: later.compute([np.empty(8, "i8"), None])),
        ("invalid_argument", "fastest", lambda: later.compute(scheduler="fastest")),
    ]:
        with fails(code, words):
            attempt()
    with pytest.raises(Refusal):
        later.map(refuse)
    assert not os.listdir()


def test_the_example(device):
    run_example("group_by", device)
