"""Packs, and the copies of chunks in them."""

from dataclasses import dataclass, field

import numpy as np
import zstandard

from .encodings import Cursor, digest, require, split_footer
from .planes import decode_planes

CHUNK_KEY = bytes.fromhex("6697f5775b9550de3135cbaca597181c9de421109beb2b58b4d0b04b93adf229")
RAW, ZSTD, PLANES, DELTA = range(4)


@dataclass
class Copy:
    hash: bytes
    size: int
    codec: int
    base: bytes | None
    offset: int
    stored: bytes = field(repr=False)


@dataclass
class Pack:
    file_size: int
    copies: list[Copy]
    retired_by: str | None


def parse_pack(data, pack_id, retired_by):
    chunks, table = split_footer(b"HRchunks", data)
    require(table.text() == pack_id.encode(), "a pack names itself")
    count = table.number()
    require(count <= 65536, "a pack has at most 65,536 chunks")
    cursor = Cursor(chunks)
    copies = [read_copy(table, cursor) for _ in range(count)]
    table.end()
    cursor.end()
    return Pack(len(data), copies, retired_by)


def read_copy(table, chunks):
    name, size, stored_size, codec, check = table.hash(), *table.numbers(2), table.unsigned(1), table.take(4)
    require(codec <= DELTA, "the codec is known")
    require(size <= 16 << 20, "a chunk is at most 16 MiB")
    offset, stored = chunks.position, chunks.take(stored_size)
    require(check == (bytes(4) if codec == RAW else digest(stored)[:4]), "the check of the stored bytes holds")
    return Copy(name, size, codec, table.hash() if codec == DELTA else None, offset, stored)


def decode(copy, whole):
    if copy.codec == RAW:
        chunk = copy.stored
    elif copy.codec == ZSTD:
        chunk = zstandard.ZstdDecompressor().decompress(copy.stored, copy.size, allow_extra_data=False)
    else:
        chunk = decode_planes(copy.stored, copy.size)
    if copy.codec == DELTA:
        require(len(whole[copy.base]) == copy.size, "a base has its delta's size")
        chunk = (np.frombuffer(chunk, np.uint8) ^ np.frombuffer(whole[copy.base], np.uint8)).tobytes()
    require(len(chunk) == copy.size and digest(chunk, CHUNK_KEY) == copy.hash, "a chunk has its size and hash")
    return chunk


def decode_all(copies):
    """The raw bytes under each hash. A delta whose base has gone is left out."""
    whole = {copy.hash: decode(copy, {}) for copy in copies if copy.codec != DELTA}
    return whole | {copy.hash: decode(copy, whole) for copy in copies if copy.base in whole}
