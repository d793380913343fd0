"""An array's type and shape, and how its shards make it up."""

from dataclasses import dataclass
from math import prod

import numpy as np

from .encodings import require

# In the order of their numbers, each with its size in bytes.
TYPES = [
    *[("bool", 1), ("uint8", 1), ("int8", 1), ("uint16", 2), ("int16", 2), ("uint32", 4), ("int32", 4)],
    *[("uint64", 8), ("int64", 8), ("float16", 2), ("bfloat16", 2), ("float32", 4), ("float64", 8)],
    *[("complex64", 8), ("complex128", 16), ("float8_e4m3fn", 1), ("float8_e4m3fnuz", 1), ("float8_e5m2", 1)],
    *[("float8_e5m2fnuz", 1), ("float8_e8m0fnu", 1)],
]


@dataclass
class Sharding:
    type: str
    width: int
    shape: tuple[int, ...]
    shards: list[tuple[tuple[int, ...], tuple[int, ...]]]


def read_sharding(cursor):
    number, rank = cursor.numbers(2)
    require(number < len(TYPES) and rank <= 64, "the type is known, and the rank at most 64")
    shape = cursor.numbers(rank)
    shards = [(cursor.numbers(rank), cursor.numbers(rank)) for _ in range(cursor.number())]
    return Sharding(*TYPES[number], shape, shards)


def assemble(sharding, pieces):
    """The row-major bytes of the whole array."""
    whole = np.zeros((*sharding.shape, sharding.width), np.uint8)
    covered = np.zeros(sharding.shape, int)
    for offset, shape in sharding.shards:
        box = tuple(slice(start, start + length) for start, length in zip(offset, shape, strict=True))
        require(prod(shape) and covered[box].shape == shape, "a shard is not empty, and lies within its array")
        shard = take_shard(pieces, prod(shape) * sharding.width)
        whole[box] = np.frombuffer(shard, np.uint8).reshape(*shape, sharding.width)
        covered[box] += 1
    require((covered == 1).all(), "the shards cover the array once")
    require(next(pieces, None) is None, "the content ends with the last shard")
    return whole.tobytes()


def take_shard(pieces, size):
    shard = b""
    while len(shard) < size:
        _, chunk = next(pieces, (0, None))
        require(chunk and len(chunk) <= 65536, "an array is in chunks of at most 64 KiB")
        shard += chunk
    require(len(shard) == size, "no chunk spans two shards")
    return shard
