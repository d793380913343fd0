"""Folders and their entries."""

from dataclasses import dataclass, field
from itertools import pairwise

from .encodings import Cursor, require
from .lists import Ref, pieces, read_ref
from .shards import Sharding, read_sharding

KINDS = ["file", "folder", "symlink", "pipe", "socket", "character device", "block device", "unsaved", "array"]
LINKED, STAMPED, HAS_ATTRIBUTES = 1, 2, 4


@dataclass
class Entry:
    name: bytes
    kind: str
    flags: int
    mode: int
    owner: tuple[int, int]
    modified: int
    content: Ref | None = None
    sharding: Sharding | None = None
    target: bytes | None = None
    major_minor: tuple[int, int] | None = None
    device_inode: tuple[int, int] | None = None
    changed: int | None = None
    attributes: dict[bytes, bytes] = field(default_factory=dict)


def read_entry(cursor):
    name, kind, flags, mode = cursor.text(), *cursor.numbers(3)
    require(kind < len(KINDS) and flags < 8 and mode < 4096, "the kind, flags and mode are known")
    entry = Entry(name, KINDS[kind], flags, mode, cursor.numbers(2), cursor.time())
    require(name and b"\0" not in name, "a name is not empty, and has no NUL")
    if entry.kind != "array":
        require(name not in (b".", b"..") and b"/" not in name and len(name) <= 4096, "a name is one component")

    if entry.kind in ("file", "folder", "array"):
        entry.content = read_ref(cursor)
    if entry.kind == "array":
        entry.sharding = read_sharding(cursor)
    if entry.kind in ("symlink", "unsaved"):
        entry.target = cursor.text()
    if entry.kind in ("character device", "block device"):
        entry.major_minor = cursor.numbers(2)
    if flags & (LINKED | STAMPED):
        entry.device_inode = cursor.numbers(2)
    if flags & STAMPED:
        entry.changed = cursor.time()
    if flags & HAS_ATTRIBUTES:
        entry.attributes = {cursor.text(): cursor.text() for _ in range(cursor.number())}
    return entry


def read_folder(ref, chunks):
    entries = []
    for _, chunk in pieces(ref, chunks):
        require(chunk, "a folder has no holes")
        cursor = Cursor(chunk)
        while cursor.left:
            entries.append(read_entry(cursor))
    require(all(a.name < b.name for a, b in pairwise(entries)), "names ascend strictly")
    return entries


def walk(ref, chunks, prefix=b""):
    """Yields each path with its entry, a folder before what it holds."""
    for entry in read_folder(ref, chunks):
        yield prefix + entry.name, entry
        if entry.kind == "folder":
            yield from walk(entry.content, chunks, prefix + entry.name + b"/")
