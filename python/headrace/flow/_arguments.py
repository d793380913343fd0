"""NumPy's ways of giving types, axes and shapes."""

import operator
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._errors import InvalidArgumentError

Axes = int | Sequence[int] | None


def name_of(dtype: Any) -> str:
    """Also takes PyTorch's types, and the names that NumPy lacks."""
    if type(dtype).__module__ == "torch":
        return str(dtype).removeprefix("torch.")
    if isinstance(dtype, str) and dtype.startswith(("bfloat", "float8")):
        return dtype
    if not np.dtype(dtype).isnative:
        raise InvalidArgumentError(f"{np.dtype(dtype)} is big-endian, which only a .npy file may be")
    return str(np.dtype(dtype).name)


def as_edge(name: str) -> _native.Edge:
    if name not in _native.Edge.__members__:
        raise InvalidArgumentError(f"edge={name!r}: use {', '.join(_native.Edge.__members__)}")
    return _native.Edge[name]


def _integers(given: int | Iterable[int], what: str, least: int, most: int) -> list[int]:
    listed = [operator.index(each) for each in (given if np.ndim(given) else [given])]  # type: ignore[arg-type,union-attr]
    if not all(least <= each <= most for each in listed):
        raise InvalidArgumentError(f"{given!r} is not {what}")
    return listed


def as_axes(given: int | Iterable[int]) -> list[int]:
    return _integers(given, "an axis", -(2**31), 2**31 - 1)


def as_shape(given: int | Iterable[int]) -> list[int]:
    return _integers(given, "a shape", 0, 2**63)
