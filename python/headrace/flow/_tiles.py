"""Hands tiles to a Python function as arrays of its own framework."""

import contextlib
import ctypes
import importlib
import math
from collections.abc import Callable, Sequence
from types import SimpleNamespace
from typing import Any

import numpy as np

from .. import _native
from .._errors import InvalidArgumentError, UnsupportedValueError
from .._tree import numpy_dtype
from ._arguments import as_axes, as_shape, name_of
from ._array import Array, as_lazy, first_lazy
from ._lifetimes import Callback, Caller

# Its address, type, shape and offset.
_Tile = tuple[int, str, list[int], list[int]]


def map_tiles(
    function: Callable[..., Any],
    *arrays: Any,
    dtype: Any = None,
    shape: Sequence[int] | None = None,
    whole_axes: int | Sequence[int] = (),
    framework: str | None = None,
    with_offset: bool = False,
) -> Array:
    """Computes each tile of the result as `function(*tiles)`, from the same box of each array.

    The tiles are views of the engine's memory, which must be neither changed nor kept. They are "numpy" arrays on the
    CPU and "cupy" arrays on a GPU, or with `framework` "torch" tensors; on a GPU the engine's stream is current.
    The result has the first array's type and shape unless others are given. No tile cuts the `whole_axes`, and only
    along those may shapes differ. `with_offset` also passes `offset=`, the position of the tile's first element.
    """
    if not callable(function):
        raise UnsupportedValueError(f"map_tiles: a {type(function).__name__} is not a function")
    lazy = first_lazy("map_tiles", *arrays)
    engine = lazy.engine
    inputs = [as_lazy(engine, array)._native for array in arrays]
    views = _choose_views(framework, engine.devices[0] != "cpu", engine._native)

    def call(tiles: list[_Tile], output: _Tile, device: str, stream: int) -> None:
        with views.scope(device, stream):
            options = {"offset": tuple(output[3])} if with_offset else {}
            result = function(*(views.read_only(views.of(tile, device)) for tile in tiles), **options)
            if (found := getattr(result, "shape", None)) is None or list(found) != output[2]:
                gave = f"a {type(result).__name__}" if found is None else f"the shape {list(found)}"
                raise InvalidArgumentError(f"map_tiles: the function gave {gave} for a tile of {output[2]}")
            if not views.assign(views.of(output, device), result):
                raise InvalidArgumentError(f"map_tiles: the function gave {result.dtype} for {output[1]}; pass dtype=")

    kind = inputs[0].dtype if dtype is None else name_of(dtype)
    lengths = inputs[0].shape if shape is None else as_shape(shape)
    callback = Callback(call)
    mapped = lazy._with(_native.map_tiles(inputs, Caller(callback), kind, lengths, as_axes(whole_axes)), *arrays)
    mapped._callbacks.add(callback)
    return mapped


class _NumPyViews:
    """`owner` keeps the memory mapped, should a view be kept after all."""

    def __init__(self, module: Any, owner: object) -> None:
        self._module = module
        self._owner = owner

    def scope(self, device: str, stream: int) -> contextlib.AbstractContextManager[Any]:
        return contextlib.nullcontext()

    def of(self, tile: _Tile, device: str) -> Any:
        dtype = numpy_dtype(tile[1], "the tile")
        return np.frombuffer(self._host_bytes(tile, dtype.itemsize), dtype).reshape(tile[2])

    def read_only(self, view: Any) -> Any:
        if isinstance(view, np.ndarray):
            view.flags.writeable = False
        return view

    def assign(self, view: Any, result: Any) -> bool:
        """False where that would drop a fraction or an imaginary part."""
        result = self._module.asarray(result)
        allowed = _kind(result.dtype.name) <= _kind(view.dtype.name)
        if allowed:
            view[...] = result
        return allowed

    def _host_bytes(self, tile: _Tile, itemsize: int) -> Any:
        memory: Any = (ctypes.c_char * (math.prod(tile[2]) * itemsize)).from_address(tile[0])
        memory.owner = self._owner
        return memory


class _CuPyViews(_NumPyViews):
    def scope(self, device: str, stream: int) -> contextlib.AbstractContextManager[Any]:
        cuda = self._module.cuda
        scopes = contextlib.ExitStack()
        scopes.enter_context(cuda.Device(_index(device)))
        if hasattr(cuda.Stream, "from_external"):
            scopes.enter_context(cuda.Stream.from_external(SimpleNamespace(__cuda_stream__=lambda: (0, stream))))
        else:
            scopes.enter_context(cuda.ExternalStream(stream))
        return scopes

    def of(self, tile: _Tile, device: str) -> Any:
        cuda, dtype = self._module.cuda, numpy_dtype(tile[1], "the tile")
        memory = cuda.UnownedMemory(tile[0], math.prod(tile[2]) * dtype.itemsize, self._owner, _index(device))
        return self._module.ndarray(tile[2], dtype, cuda.MemoryPointer(memory, 0))


class _TorchViews(_NumPyViews):
    def scope(self, device: str, stream: int) -> contextlib.AbstractContextManager[Any]:
        torch = self._module
        scopes = contextlib.ExitStack()
        scopes.enter_context(torch.no_grad())
        if device != "cpu":
            scopes.enter_context(torch.cuda.stream(torch.cuda.ExternalStream(stream, device)))
        return scopes

    def of(self, tile: _Tile, device: str) -> Any:
        torch = self._module
        dtype = getattr(torch, tile[1])
        if device == "cpu":
            return torch.frombuffer(self._host_bytes(tile, dtype.itemsize), dtype=dtype).view(tile[2])
        size = math.prod(tile[2]) * dtype.itemsize
        interface = {"shape": (size,), "typestr": "|u1", "data": (tile[0], False), "version": 2}
        memory = SimpleNamespace(__cuda_array_interface__=interface, owner=self._owner)
        return torch.as_tensor(memory, device=device).view(dtype).view(tile[2])

    def assign(self, view: Any, result: Any) -> bool:
        result = self._module.as_tensor(result)
        allowed = bool(self._module.can_cast(result.dtype, view.dtype))
        if allowed:
            view.copy_(result)
        return allowed


def _index(device: str) -> int:
    return int(device.removeprefix("cuda:"))


def _kind(dtype: str) -> int:
    return next((rank for rank, word in enumerate(("bool", "int", "float")) if word in dtype), 3)


def _choose_views(framework: str | None, on_gpu: bool, owner: object) -> _NumPyViews:
    kinds = {"cupy": _CuPyViews, "torch": _TorchViews} if on_gpu else {"numpy": _NumPyViews, "torch": _TorchViews}
    name = next(iter(kinds)) if framework is None else framework
    if name not in kinds:
        raise InvalidArgumentError(
            f"framework={name!r}: on {'a GPU' if on_gpu else 'the CPU'}, use {' or '.join(kinds)}"
        )
    return kinds[name](importlib.import_module(name), owner)
