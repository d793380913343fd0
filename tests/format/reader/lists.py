"""Refs, and the nodes that join chunks and holes into a run of bytes."""

from typing import NamedTuple

from .encodings import Cursor, require


class Ref(NamedTuple):
    size: int
    level: int
    hash: bytes | None


def read_ref(cursor):
    size = cursor.number()
    level = cursor.number() if size else 0
    require(level <= 32, "a list has at most 32 levels")
    return Ref(size, level, cursor.hash() if level else None)


def pieces(ref, chunks):
    """Yields the size of each piece with its bytes, or with None for a hole."""
    if ref.level == 0:
        if ref.size:
            yield ref.size, None
        return
    require(ref.hash in chunks, "a chunk that is needed is there")
    chunk = chunks[ref.hash]
    if ref.level == 1:
        require(len(chunk) == ref.size, "a ref has its chunk's size")
        yield ref.size, chunk
        return
    node, total = Cursor(chunk), 0
    while node.left:
        child = read_ref(node)
        require(child.size and child.level < ref.level, "a node has non-empty refs of lower levels")
        total += child.size
        yield from pieces(child, chunks)
    require(total == ref.size, "the sizes in a node add up")


def contents(ref, chunks):
    return b"".join(chunk or bytes(size) for size, chunk in pieces(ref, chunks))
