import copy
import math
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._arrays import is_array
from .._errors import InvalidArgumentError, UnsupportedValueError
from .._tree import numpy_dtype
from ._arguments import Axes, as_axes, as_edge, name_of
from ._indexing import take
from ._lifetimes import Callback

if TYPE_CHECKING:
    from ._engine import Engine

_LARGEST_COPIED = 256 << 20


def _unary(name: str) -> Callable[["Array"], "Array"]:
    return lambda self: self._with(_native.apply_to_one(name, self._native))


def _binary(name: str, reflected: bool = False) -> Callable[["Array", Any], "Array"]:
    def method(self: "Array", other: Any) -> Any:
        if not is_operand(other):
            return NotImplemented
        return _apply(name, other, self) if reflected else _apply(name, self, other)

    return method


class Array:
    """An immutable value of up to three dimensions, which is computed only when a result is asked for.

    Operators, broadcasting and result types are NumPy's, and so are the functions of NumPy that take one.
    """

    def __init__(self, engine: "Engine", native: _native.Lazy, callbacks: Iterable[Callback] = ()) -> None:
        self._engine = engine
        self._native = native
        self._callbacks = {callback for callback in callbacks if callback.function is not None}

    def _with(self, native: _native.Lazy, *operands: object) -> "Array":
        """For what is computed from this array and the operands."""
        lazy = (operand._callbacks for operand in operands if isinstance(operand, Array))
        return Array(self._engine, native, self._callbacks.union(*lazy))

    @property
    def engine(self) -> "Engine":
        return self._engine

    @property
    def shape(self) -> tuple[int, ...]:
        if _native.unknown_length in (shape := tuple(self._native.shape)):
            raise InvalidArgumentError("the length of these pairs is not known yet; ask for it with len(pairs)")
        return shape

    @property
    def dtype(self) -> Any:
        return numpy_dtype(self._native.dtype, "the array")

    @property
    def ndim(self) -> int:
        return len(self._native.shape)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return int(self.size * self.dtype.itemsize)

    @property
    def T(self) -> "Array":
        return self.transpose()

    def compute(self, out: Any = None, *, scheduler: str | None = None) -> Any:
        """Gives a NumPy array or scalar, or fills and gives `out`: a contiguous NumPy, CuPy or PyTorch array."""
        return self._engine.compute(self, out=[out], scheduler=scheduler)[0]

    def keep(self) -> "Array":
        """The same value. The first run that computes it leaves it in the engine's memory, while it is in use."""
        return self._with(self._native.keep())

    def astype(self, dtype: Any, *, copy: bool = True) -> "Array":
        """`copy` makes no difference to a value that cannot change."""
        return self._with(self._native.astype(name_of(dtype)))

    def transpose(self, *axes: Any) -> "Array":
        given = axes[0] if len(axes) == 1 else axes or None
        return self._with(self._native.transpose(None if given is None else as_axes(given)))

    def sum(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("sum", axis, keepdims, dtype)

    def mean(self, axis: Axes = None, dtype: Any = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("mean", axis, keepdims, dtype)

    def min(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("min", axis, keepdims)

    def max(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self._reduce("max", axis, keepdims)

    def any(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return self.astype(bool).sum(axis, keepdims=keepdims) > 0

    def all(self, axis: Axes = None, *, keepdims: bool = False) -> "Array":
        return ~(~self.astype(bool)).any(axis, keepdims=keepdims)

    def _reduce(self, name: str, axis: Axes, keepdims: bool, dtype: Any = None) -> "Array":
        if dtype is not None:
            return self.astype(dtype)._reduce(name, axis, keepdims).astype(dtype)
        return self._with(getattr(self._native, name)(None if axis is None else as_axes(axis), bool(keepdims)))

    def cumsum(self, axis: int | None = None, dtype: Any = None) -> "Array":
        if dtype is not None:
            return self.astype(dtype).cumsum(axis).astype(dtype)
        if axis is None and self.ndim != 1:
            raise InvalidArgumentError(f"cumsum: give an axis; an array of {self.ndim} dimensions is not flattened")
        return self._with(self._native.cumsum(as_axes([0 if axis is None else axis])[0]))

    def var(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> "Array":
        """Takes two passes."""
        mean = self.mean(axis, keepdims=True)
        count = self.size // mean.size if mean.size else 0
        squares = ((self - mean) ** 2).mean(axis, keepdims=keepdims)
        return squares if ddof == 0 else squares * (count / (count - ddof) if count > ddof else math.inf)

    def std(self, axis: Axes = None, *, ddof: int = 0, keepdims: bool = False) -> "Array":
        return _apply("sqrt", self.var(axis, ddof=ddof, keepdims=keepdims))

    def clip(self, min: Any = None, max: Any = None) -> "Array":
        if "int" in self._native.dtype:
            min = None if type(min) is int and min < np.iinfo(self.dtype).min else min
            max = None if type(max) is int and max > np.iinfo(self.dtype).max else max
        raised = self if min is None else _apply("maximum", self, min)
        return raised if max is None else _apply("minimum", raised, max)

    def convolve(self, weights: Any, edge: str = "reflect", constant: float = 0.0) -> "Array":
        """As scipy.ndimage.convolve, whose `mode` and `cval` these are."""
        if np.iscomplexobj(weights):
            raise InvalidArgumentError("convolve: the weights must be real")
        box = np.asarray(weights, np.float64)
        return self._with(self._native.convolve(box.ravel().tolist(), box.shape, as_edge(edge), float(constant)))

    def map_tiles(self, function: Callable[..., Any], **options: Any) -> "Array":
        """headrace.flow.map_tiles, with this array alone."""
        from ._tiles import map_tiles

        return map_tiles(function, self, **options)

    def __getitem__(self, index: Any) -> "Array":
        """Takes integers, slices without a step, `...` and None."""
        return self._with(take(self._native, index))

    def __len__(self) -> int:
        if not self.shape:
            raise TypeError("len() of an array of no dimensions")
        return self.shape[0]

    def __repr__(self) -> str:
        shape = str(self._native.shape).replace(str(_native.unknown_length), "unknown")
        return f"<headrace.flow.Array {self._native.dtype}{shape}>"

    def __reduce__(self) -> Any:
        raise TypeError("a lazy array cannot be pickled; compute it or save it")

    def __copy__(self, memo: object = None) -> "Array":
        return self

    __deepcopy__ = __copy__

    def item(self) -> Any:
        if self.size != 1:
            raise InvalidArgumentError(f"{self!r} is not one number; use any(), all() or compute()")
        return self.compute().item()

    def __bool__(self) -> bool:
        return bool(self.item())

    def __int__(self) -> int:
        return int(self.item())

    def __float__(self) -> float:
        return float(self.item())

    def __format__(self, form: str) -> str:
        return format(self.item(), form) if form else repr(self)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> Any:
        if copy is False:
            raise ValueError("a lazy array has no memory to share")
        return np.asarray(self.compute(), dtype)

    def __array_ufunc__(self, ufunc: np.ufunc, method: str, *inputs: Any, **options: Any) -> Any:
        name = ufunc.__name__
        if method != "__call__" or options or not all(map(is_operand, inputs)):
            return NotImplemented
        if name in _COMPOSED:
            return _COMPOSED[name](*inputs)
        return _apply(name, *inputs) if name == "matmul" or _native.is_function(name) else NotImplemented

    def __array_function__(self, function: Any, types: Any, arguments: Any, options: Any) -> Any:
        """Any other function of NumPy would read the whole array into memory, so it raises TypeError."""
        if function is np.where and len(arguments) == 3:
            return where(*arguments)
        if function not in _METHODS or not arguments or not isinstance(arguments[0], Array):
            return NotImplemented
        return _METHODS[function](*arguments, **{name: value for name, value in options.items() if value is not None})

    def __pos__(self) -> "Array":
        return self

    __neg__ = _unary("negative")
    __abs__ = _unary("absolute")
    __invert__ = _unary("invert")
    __add__, __radd__ = _binary("add"), _binary("add", reflected=True)
    __sub__, __rsub__ = _binary("subtract"), _binary("subtract", reflected=True)
    __mul__, __rmul__ = _binary("multiply"), _binary("multiply", reflected=True)
    __truediv__, __rtruediv__ = _binary("divide"), _binary("divide", reflected=True)
    __floordiv__, __rfloordiv__ = _binary("floor_divide"), _binary("floor_divide", reflected=True)
    __mod__, __rmod__ = _binary("remainder"), _binary("remainder", reflected=True)
    __pow__, __rpow__ = _binary("power"), _binary("power", reflected=True)
    __matmul__, __rmatmul__ = _binary("matmul"), _binary("matmul", reflected=True)
    __and__, __rand__ = _binary("bitwise_and"), _binary("bitwise_and", reflected=True)
    __or__, __ror__ = _binary("bitwise_or"), _binary("bitwise_or", reflected=True)
    __xor__, __rxor__ = _binary("bitwise_xor"), _binary("bitwise_xor", reflected=True)
    __lt__, __le__ = _binary("less"), _binary("less_equal")
    __gt__, __ge__ = _binary("greater"), _binary("greater_equal")
    __eq__: Any = _binary("equal")
    __ne__: Any = _binary("not_equal")
    __hash__: Any = None
    __iter__ = None


def where(condition: Any, if_true: Any, if_false: Any) -> Array:
    """As numpy.where. At least one of the three is a lazy array."""
    lazy = first_lazy("where", condition, if_true, if_false)
    sides = [_operand(lazy.engine, _within_64_bits("where", side, (if_true, if_false))) for side in (if_true, if_false)]
    return lazy._with(_native.where(as_lazy(lazy.engine, condition)._native, *sides), condition, if_true, if_false)


def apply_kernel(name: str, *arrays: Any, edge: str = "reflect", constant: float = 0.0) -> Array:
    """The map or stencil of that name in the engine's kernel libraries. Only a stencil heeds `edge` and `constant`."""
    lazy = first_lazy("apply_kernel", *arrays)
    inputs = [as_lazy(lazy.engine, array)._native for array in arrays]
    return lazy._with(_native.apply_kernel(name, inputs, as_edge(edge), float(constant)), *arrays)


def first_lazy(action: str, *operands: Any) -> Array:
    for operand in operands:
        if isinstance(operand, Array):
            return operand
    raise UnsupportedValueError(f"{action}: no operand is a lazy array; make one with Engine.open or Engine.asarray")


def as_lazy(engine: "Engine", value: Any) -> Array:
    """Another kind of array is copied, so that its owner may go on to change it."""
    if isinstance(value, Array):
        return value
    if not is_array(value):
        return engine.asarray(value)
    if (size := getattr(value, "nbytes", 0)) > _LARGEST_COPIED:
        raise InvalidArgumentError(
            f"an operand of {_native.format_size(size)} is not copied; view it with Engine.asarray"
        )
    return engine.asarray(
        value.detach().clone() if hasattr(value, "clone") and hasattr(value, "detach") else copy.copy(value)
    )


def is_operand(value: Any) -> bool:
    return isinstance(value, (Array, int, float, complex, np.generic, list, tuple)) or is_array(value)


def _within_64_bits(action: str, value: Any, operands: Iterable[Any]) -> Any:
    if not isinstance(value, int) or -(2**63) <= value < 2**64:
        return value
    if action == "divide" or any(isinstance(each, Array) and "float" in each._native.dtype for each in operands):
        return float(value)
    if action.startswith(("less", "greater")) or action.endswith("equal"):
        return math.inf if value > 0 else -math.inf
    raise InvalidArgumentError(f"{action}: the number is out of the range of int64 and uint64")


def _operand(engine: "Engine", value: Any) -> _native.Operand:
    if type(value) is np.ndarray and value.ndim == 0:
        value = value[()]
    if isinstance(value, np.generic) and value.dtype.kind in "biuf" and value.dtype.itemsize <= 8:
        return _native.Operand.number(value.item(), value.dtype.name)
    if isinstance(value, float):
        return _native.Operand.number(float(value), None)
    if isinstance(value, int):
        return _native.Operand.number(value if isinstance(value, bool) else int(value), None)
    return _native.Operand(as_lazy(engine, value)._native)


def _apply(name: str, *operands: Any) -> Array:
    lazy = first_lazy(name, *operands)
    if len(operands) == 1:
        return lazy._with(_native.apply_to_one(name, lazy._native))
    if name == "matmul":
        return lazy._with(_native.matmul(*(as_lazy(lazy.engine, each)._native for each in operands)), *operands)
    both = (_operand(lazy.engine, _within_64_bits(name, each, operands)) for each in operands)
    return lazy._with(_native.apply_to_two(name, *both), *operands)


def _logical(name: str) -> Callable[..., Array]:
    return lambda *operands: _apply(name, *(np.not_equal(each, 0) for each in operands))


_COMPOSED: dict[str, Callable[..., Any]] = {
    "positive": lambda a: a,
    "square": lambda a: a**2,
    "isnan": lambda a: a != a,
    "isinf": lambda a: abs(a) == math.inf,
    "isfinite": lambda a: abs(a) < math.inf,
    "logical_not": lambda a: a == 0,
    "logical_and": _logical("bitwise_and"),
    "logical_or": _logical("bitwise_or"),
    "logical_xor": _logical("bitwise_xor"),
}

_METHODS: dict[Any, Callable[..., Any]] = {
    **{getattr(np, name): getattr(Array, name) for name in ("sum", "mean", "min", "max", "any", "all", "cumsum")},
    np.var: Array.var,
    np.std: Array.std,
    np.dot: lambda a, b: a @ b if 0 < a.ndim < 3 and 0 < np.ndim(b) < 3 else NotImplemented,
    np.size: lambda a: a.size,
    np.amin: Array.min,
    np.amax: Array.max,
    np.clip: lambda a, a_min=None, a_max=None, *, min=None, max=None: a.clip(a_min, a_max).clip(min, max),
    np.transpose: lambda a, axes=None: a.transpose(axes),
    np.expand_dims: lambda a, axis: a._with(a._native.expand_dims(*as_axes([axis]))),
    np.shape: lambda a: a.shape,
    np.ndim: lambda a: a.ndim,
}
