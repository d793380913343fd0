"""Pairs in NumPy, and jobs and keys to compare the engine with them on."""

import ml_dtypes
import numpy as np
from flows import (
    BFLOAT16,
    FLOATS,
    SMALL,
    assert_within_budgets,
    difference,
    noise,
)

import headrace.flow


class Reference:
    """Pairs, in NumPy."""

    def __init__(self, *columns):
        self.columns = [np.asarray(column) for column in columns]
        keys = self.columns[0]
        self.comparable = keys.astype("f4") if keys.dtype == BFLOAT16 else keys

    def take(self, chosen):
        return Reference(*(column[chosen] for column in self.columns))

    def map(self, function):
        return Reference(*(np.broadcast_to(each, self.comparable.shape) for each in function(*self.columns)))

    def filter(self, predicate):
        return self.take(np.broadcast_to(predicate(*self.columns), self.comparable.shape).astype(bool))

    def sort_by_key(self):
        return self.take(np.argsort(self.comparable, kind="stable"))

    def reduce_by_key(self, *reducers):
        ordered = self.sort_by_key()
        keys, *values = ordered.columns
        starts = np.unique(ordered.comparable, return_index=True)[1]
        counts = np.diff(starts, append=len(keys))

        def reduce(name, column):
            if name == "count":
                return counts
            if name in ("min", "max"):
                return getattr(np, f"{name}imum").reduceat(column, starts)
            dtype = getattr(np, name)(np.ones(1, column.dtype)).dtype
            sums = np.add.reduceat(column.astype("f8" if dtype in FLOATS else dtype), starts)
            return (sums / counts if name == "mean" else sums).astype(dtype)

        names = reducers if len(reducers) > 1 else (reducers or ("sum",)) * len(values)
        with np.errstate(invalid="ignore"):
            return Reference(keys[starts], *map(reduce, names, values))

    def join(self, others):
        left, right = self.sort_by_key(), others.sort_by_key()
        first, last = (np.searchsorted(right.comparable, left.comparable, side) for side in ("left", "right"))
        ours = np.repeat(np.arange(len(first)), last - first)
        theirs = first[ours] + np.arange(len(ours)) - np.searchsorted(ours, ours)
        keys, *values = left.take(ours).columns
        return Reference(keys.astype(np.result_type(keys, right.columns[0])), *values, *right.take(theirs).columns[1:])


def assert_like_numpy(engine, job, *tables, **options):
    """`job` gives the same for pairs as for the reference. Each table is the keys and the values."""
    pairs = job(*(engine.pairs(*table) for table in tables))
    expected = job(*(Reference(*table) for table in tables)).columns
    assert pairs.dtypes == tuple(column.dtype for column in expected)
    for index, (found, column) in enumerate(zip(pairs.compute(**options), expected, strict=True)):
        assert not (words := difference(found, column)), f"column {index}: {words}"
    assert_within_budgets(engine)
    assert len(pairs) == len(expected[0])


def sort(pairs):
    return pairs.sort_by_key()


def add_up(pairs):
    return pairs.reduce_by_key()


def join(left, right):
    return left.join(right)


def small_engine(device, **options):
    """With room on the host, since spilling the small blocks of a merge is slow."""
    return headrace.flow.Engine(device, **SMALL | {"host_memory": "8MiB"} | options)


def some_keys(count, kinds, dtype="i4", seed=0):
    return np.random.default_rng(seed).integers(kinds, size=count).astype(dtype)


def awkward_keys(count, dtype, seed=0):
    """A twentieth are at the ends of the range, or zeros, or not numbers."""
    keys, random = noise(count, dtype, seed), np.random.default_rng(seed)
    if dtype in FLOATS:
        limits = ml_dtypes.finfo(dtype)
        sizes = [0.0, np.nan, np.inf, float(limits.max), float(limits.smallest_subnormal)]
        odd = sizes + [-size for size in sizes]
    else:
        odd = [0, 1] if dtype.kind == "b" else [0, np.iinfo(dtype).min, np.iinfo(dtype).max, np.iinfo(dtype).max - 1]
    keys[random.integers(count, size=count // 20)] = random.choice(np.array(odd, dtype), count // 20)
    return keys


JOBS = {
    "sort": sort,
    "reduce": add_up,
    "filter": lambda pairs: pairs.filter(lambda key, *_: key % 3),
    "join": lambda pairs: pairs.join(pairs.reduce_by_key("max")),
}
