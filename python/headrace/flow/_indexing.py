"""NumPy's basic indexing."""

from typing import Any

import numpy as np

from .. import _native
from .._errors import UnsupportedValueError


def take(array: _native.Lazy, index: Any) -> _native.Lazy:
    parts = list(index) if isinstance(index, tuple) else [index]
    if not all(map(_is_basic, parts)):
        raise UnsupportedValueError("a lazy array is indexed only by integers, slices without a step, ... and None")
    shape = array.shape
    spare = len(shape) - sum(part is not None and part is not Ellipsis for part in parts)
    if spare < 0 or parts.count(Ellipsis) > 1:
        raise IndexError(f"{index!r} does not suit {len(shape)} dimensions")
    rest = parts.index(Ellipsis) if Ellipsis in parts else len(parts)
    parts[rest : rest + 1] = [slice(None)] * spare

    # Slices first, since those of one array merge into one.
    along = [part for part in parts if part is not None]
    for axis, (part, length) in enumerate(zip(along, shape, strict=True)):
        if isinstance(part, slice):
            first, end, _ = part.indices(length)
        elif -length <= part < length:
            first = int(part) % length
            end = first + 1
        else:
            raise IndexError(f"index {part} is out of bounds for axis {axis}, of length {length}")
        array = array.slice(axis, first, max(first, end))
    for axis in reversed(range(len(along))):
        array = array if isinstance(along[axis], slice) else array.select(axis, 0)
    for axis, part in enumerate(part for part in parts if part is None or isinstance(part, slice)):
        array = array.expand_dims(axis) if part is None else array
    return array


def _is_basic(part: object) -> bool:
    if isinstance(part, slice):
        return part.step in (None, 1)
    return part is None or part is Ellipsis or (isinstance(part, (int, np.integer)) and not isinstance(part, bool))
