"""Hashes and chunks of an array's bytes, on the device where it lies."""

from typing import Any, Literal, NamedTuple

from . import _native
from ._arrays import as_batch
from ._errors import InvalidArgumentError


class Chunk(NamedTuple):
    offset: int
    size: int
    hash: str


def hash(array: Any, algo: Literal["xet", "blake3"] = "xet", *, stream: object = None) -> str:
    """What `headrace hash` prints for a file of these bytes. The array is contiguous; bytes will do too."""
    if algo not in ("xet", "blake3"):
        raise InvalidArgumentError(f'algo={algo!r}: use "xet" or "blake3"')
    batch = as_batch(array, stream)
    return (_native.xet_hash if algo == "xet" else _native.blake3_hash)(batch.native, batch.stream())


def chunks(
    array: Any, chunker: Literal["gear", "fixed"] = "gear", *, chunk_size: int | None = None, stream: object = None
) -> list[Chunk]:
    """What `headrace chunks` prints for a file of these bytes. Fixed chunks are 64 KiB by default."""
    if chunker not in ("gear", "fixed"):
        raise InvalidArgumentError(f'chunker={chunker!r}: use "gear" or "fixed"')
    if chunk_size is not None and (chunker != "fixed" or not 0 <= chunk_size < 2**64):
        raise InvalidArgumentError('chunk_size= is a number of bytes, and needs chunker="fixed"')
    batch = as_batch(array, stream)
    size = 65536 if chunk_size is None else chunk_size
    return [Chunk(*each) for each in _native.chunks(batch.native, batch.stream(), chunker == "fixed", size)]
