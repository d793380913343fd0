import os
from collections.abc import Callable, Iterable, Sequence
from typing import TYPE_CHECKING, Any

from .. import _native
from .._errors import InvalidArgumentError, UnsupportedValueError
from .._tree import numpy_dtype
from ._array import Array, as_lazy, is_operand
from ._lifetimes import Callback
from ._reports import Report, to_report

if TYPE_CHECKING:
    from ._engine import Engine, Path


class Pairs:
    """An immutable sequence of keys, each with up to 16 values, from Engine.pairs.

    The operators are lazy, and run in phases once a result or the length is asked for. A column may be computed more
    than once, so keep one that is costly, or that would not come out the same.
    """

    def __init__(self, engine: "Engine", native: _native.Pairs, callbacks: Iterable[Callback]) -> None:
        self._engine = engine
        self._native = native
        self._callbacks = set(callbacks)

    @property
    def engine(self) -> "Engine":
        return self._engine

    @property
    def dtypes(self) -> tuple[Any, ...]:
        """Of the keys, and then of each column of values."""
        return tuple(numpy_dtype(name, "a column") for name in self._native.dtypes)

    def map(self, function: Callable[..., Any]) -> "Pairs":
        """`function(keys, *values)` gives the new `(keys, *values)`. A number stands for a whole column.

        It is called once, now, with lazy arrays. After any operator but `map` it must go element by element, and its
        arguments have no length yet.
        """
        callbacks = set(self._callbacks)

        def call(columns: list[_native.Lazy]) -> list[_native.Lazy]:
            given = function(*self._wrap(columns))
            results = given if isinstance(given, (tuple, list)) and given else [given]
            return [self._take("map", result, callbacks) for result in results]

        return Pairs(self._engine, self._native.map(call), callbacks)

    def filter(self, predicate: Callable[..., Any]) -> "Pairs":
        """Those for which `predicate(keys, *values)` is true, in their order. It is called as in `map`."""
        callbacks = set(self._callbacks)
        native = self._native.filter(lambda columns: self._take("filter", predicate(*self._wrap(columns)), callbacks))
        return Pairs(self._engine, native, callbacks)

    def sort_by_key(self) -> "Pairs":
        """In NumPy's order. Pairs with equal keys stay in theirs."""
        return Pairs(self._engine, self._native.sort_by_key(), self._callbacks)

    def reduce_by_key(self, *reducers: str) -> "Pairs":
        """Each key once, in order, with its "sum", "min", "max", "mean" or "count": one for each column, or for all.

        Counting bare keys gives them a column.
        """
        known = _native.Reducer.__members__
        for name in reducers:
            if not isinstance(name, str) or name not in known:
                raise InvalidArgumentError(f"reduce_by_key: {name!r} is not one of {', '.join(known)}")
        native = self._native.reduce_by_key([known[name] for name in reducers or ["sum"]])
        return Pairs(self._engine, native, self._callbacks)

    def join(self, others: "Pairs") -> "Pairs":
        """For each of these and each of the others with its key: the key, these values, and then the other's.

        They come in the order of the keys, then of these, then of the others.
        """
        if not isinstance(others, Pairs):
            raise UnsupportedValueError(f"join: a {type(others).__name__} is not pairs; make some with Engine.pairs")
        return Pairs(self._engine, self._native.join(others._native), self._callbacks | others._callbacks)

    def columns(self, *, scheduler: str | None = None) -> tuple[Array, ...]:
        """`(keys, *values)` as lazy arrays. It runs all phases but the last, unless that has been done."""
        self._prepare(scheduler)
        return self._wrap(self._native.columns())

    def compute(self, out: Sequence[Any] | None = None, *, scheduler: str | None = None) -> tuple[Any, ...]:
        """`(keys, *values)`, as Engine.compute gives them."""
        before = self._prepare(scheduler)
        return self._engine._compute(self.columns(), out, scheduler, before)

    def save(self, *paths: "Path", scheduler: str | None = None) -> Report:
        """The keys and each column of values to a .npy file, as Engine.save_all does."""
        if len(paths) != len(self._native.dtypes):
            raise InvalidArgumentError(f"save: {len(self._native.dtypes)} columns need as many paths, not {len(paths)}")
        names = [os.fsdecode(path) for path in paths]
        before = self._prepare(scheduler)
        return self._engine._run(list(zip(self.columns(), names, strict=True)), scheduler, before)

    def __len__(self) -> int:
        return len(self.columns()[0])

    def __repr__(self) -> str:
        key, *values = self._native.dtypes
        return f"<headrace.flow.Pairs {key}: {', '.join(values) or 'no values'}>"

    def _prepare(self, scheduler: str | None) -> _native.FlowReport:
        with self._engine._listening() as listen:
            report = self._native.prepare(scheduler or self._engine._scheduler, listen)
        if report.tasks:
            self._engine._last_report = to_report(report)
        return report

    def _wrap(self, columns: list[_native.Lazy]) -> tuple[Array, ...]:
        return tuple(Array(self._engine, column, self._callbacks) for column in columns)

    def _take(self, action: str, result: Any, callbacks: set[Callback]) -> _native.Lazy:
        if not is_operand(result) or isinstance(result, (tuple, list)):
            raise UnsupportedValueError(f"{action}: the function gave a {type(result).__name__}, not an array")
        array = as_lazy(self._engine, result)
        callbacks |= array._callbacks
        return array._native
