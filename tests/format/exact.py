"""One form for state, whether it is expected, loaded or read."""

import struct

import numpy as np
from reader import Array, Scalar


def exact(value):
    """Equal only where types, order and every bit are."""
    if isinstance(value, dict):
        items = [(exact(key), exact(item)) for key, item in value.items()]
        return type(value), items, exact(getattr(value, "_metadata", None))
    if isinstance(value, list | tuple):
        return type(value), [exact(item) for item in value]
    if isinstance(value, np.ndarray):
        return Array(value.dtype.name, value.shape, value.tobytes())
    if isinstance(value, np.generic):
        return Scalar(value.dtype.name, value.tobytes())
    if isinstance(value, float | complex):
        return type(value), struct.pack("dd", value.real, value.imag)
    return value if isinstance(value, Array | Scalar) else (type(value), value)
