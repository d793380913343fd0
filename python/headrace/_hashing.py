"""Hashes and chunks of an array's bytes, on the device where it lies."""

from dataclasses import dataclass
from typing import Any, Literal, get_args

from . import _native
from ._arrays import as_batch
from ._errors import InvalidArgumentError
from ._sizes import Size, parse_size

Algorithm = Literal["xet", "blake3", "md5", "sha1", "sha256", "md5-tree", "sha1-tree"]
Chunker = Literal["gear", "fixed", "window"]
WindowHash = Literal["md5", "sha1"]


@dataclass(frozen=True, kw_only=True, slots=True)
class Chunk:
    offset: int
    size: int
    hash: str


def _check_choice(option: str, value: object, choices: object) -> None:
    if value not in get_args(choices):
        *others, last = (f'"{name}"' for name in get_args(choices))
        raise InvalidArgumentError(f"{option}={value!r}: use {', '.join(others)} or {last}")


def hash(array: Any, algo: Algorithm = "xet", *, segment: Size = None, stream: object = None) -> str:
    """What `headrace hash` prints for a file of these bytes. The array is contiguous; bytes will do too.

    The trees hash each `segment` bytes, 4096 by default, and then those digests. They differ from the standard digests.
    """
    _check_choice("algo", algo, Algorithm)
    segment_size = parse_size(segment, "segment")
    if algo.endswith("-tree"):
        segment_size = 4096 if segment_size is None else segment_size
    elif segment_size is not None:
        raise InvalidArgumentError('segment= needs algo="md5-tree" or "sha1-tree"')
    batch = as_batch(array, stream)
    if algo in ("xet", "blake3"):
        return (_native.xet_hash if algo == "xet" else _native.blake3_hash)(batch.native, batch.stream())
    return _native.digest(batch.native, batch.stream(), _native.DigestKind[algo.removesuffix("-tree")], segment_size)


def chunks(
    array: Any,
    chunker: Chunker = "gear",
    *,
    chunk_size: Size = None,
    window: int | None = None,
    step: int | None = None,
    bits: int | None = None,
    window_hash: WindowHash | None = None,
    stream: object = None,
) -> list[Chunk]:
    """What `headrace chunks` prints for a file of these bytes, with the same options and defaults."""
    _check_choice("chunker", chunker, Chunker)
    options = _native.ChunkerOptions()
    options.kind = _native.ChunkerKind[chunker]
    if (size := parse_size(chunk_size, "chunk_size")) is not None:
        if chunker != "fixed":
            raise InvalidArgumentError('chunk_size= needs chunker="fixed"')
        options.size = size
    if chunker != "window" and (window, step, bits, window_hash) != (None,) * 4:
        raise InvalidArgumentError('window=, step=, bits= and window_hash= need chunker="window"')
    for option, value, most in (("window", window, 8192), ("step", step, 8192), ("bits", bits, 32)):
        if value is None:
            continue
        if type(value) is not int or not 1 <= value <= most:
            raise InvalidArgumentError(f"{option}={value!r}: give a whole number from 1 to {most}")
        setattr(options.window, "size" if option == "window" else option, value)
    if window_hash is not None:
        _check_choice("window_hash", window_hash, WindowHash)
        options.window.hash = _native.DigestKind[window_hash]
    batch = as_batch(array, stream)
    found = _native.chunks(batch.native, batch.stream(), options)
    return [Chunk(offset=offset, size=size, hash=digest) for offset, size, digest in found]
