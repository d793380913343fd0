"""One form for a tree of files, whether it is expected, on disk or in a snapshot: a dict of paths and nodes."""

import errno
import os
import stat
from dataclasses import dataclass, field, replace

from reader.folders import LINKED

IS_ROOT = os.geteuid() == 0
FILE_TYPES = {
    "file": stat.S_IFREG,
    "folder": stat.S_IFDIR,
    "symlink": stat.S_IFLNK,
    "pipe": stat.S_IFIFO,
    "socket": stat.S_IFSOCK,
    "character device": stat.S_IFCHR,
    "block device": stat.S_IFBLK,
}


@dataclass
class Node:
    kind: str
    mode: int = 0o644
    owner: tuple[int, int] = (0, 0)
    modified: int = 1_700_000_000_123_456_789
    size: int = 0
    # The offset and bytes of all that is not a hole.
    runs: tuple[tuple[int, bytes], ...] = ()
    target: bytes | None = None
    major_minor: tuple[int, int] | None = None
    attributes: dict[bytes, bytes] = field(default_factory=dict)
    # Of a file that has several.
    first_name: bytes | None = None


def file(data, **facts):
    return Node("file", size=len(data), runs=((0, data),) if data else (), **facts)


def as_this_user(tree):
    """Only root makes devices and gives files away, and a set-user-ID bit goes with its owner."""
    if IS_ROOT:
        return tree
    owner = os.geteuid(), os.getegid()
    return {
        path: node if node.kind == "unsaved" else replace(node, owner=owner, mode=node.mode & ~stat.S_ISUID)
        for path, node in tree.items()
        if not node.major_minor
    }


def write_tree(tree, folder):
    places = {path: os.path.join(os.fsencode(folder), path) for path in tree}
    for path, node in tree.items():
        if node.first_name in (None, path):
            create(places[path], node)
        else:
            os.link(places[node.first_name], places[path])
    for path, node in tree.items():
        if node.kind == "unsaved":
            os.chmod(places[path], 0)
            continue
        os.lchown(places[path], *node.owner)
        for name, value in node.attributes.items():
            os.setxattr(places[path], name, value)
        if node.kind != "symlink":
            os.chmod(places[path], node.mode)
        os.utime(places[path], ns=(0, node.modified), follow_symlinks=False)


def create(place, node):
    if node.kind == "folder":
        os.makedirs(place)
    elif node.kind == "symlink":
        os.symlink(node.target, place)
    elif node.kind in ("file", "unsaved"):
        with open(place, "xb") as opened:
            for offset, data in node.runs:
                opened.seek(offset)
                opened.write(data)
            opened.truncate(node.size)
    else:
        os.mknod(place, FILE_TYPES[node.kind], os.makedev(*node.major_minor or (0, 0)))


def tree_on_disk(folder):
    tree, first_names = {}, {}
    root = os.fsencode(folder)
    places = [os.path.join(parent, name) for parent, folders, files in os.walk(root) for name in folders + files]
    for place in sorted(places):
        status, path = os.lstat(place), os.path.relpath(place, root)
        kind = next(kind for kind, bits in FILE_TYPES.items() if bits == stat.S_IFMT(status.st_mode))
        node = tree[path] = Node(kind, stat.S_IMODE(status.st_mode), (status.st_uid, status.st_gid), status.st_mtime_ns)
        for name in os.listxattr(place, follow_symlinks=False):
            if name.startswith("user."):
                node.attributes[os.fsencode(name)] = os.getxattr(place, name)
        if kind == "file":
            node.size, node.runs = status.st_size, tuple(runs_on_disk(place))
            node.first_name = first_names.setdefault(status.st_ino, path) if status.st_nlink > 1 else None
        elif kind == "symlink":
            node.target = os.readlink(place)
        elif kind.endswith("device"):
            node.major_minor = os.major(status.st_rdev), os.minor(status.st_rdev)
    return tree


def runs_on_disk(place):
    with open(place, "rb", buffering=0) as opened:
        end = 0
        while True:
            try:
                start = opened.seek(end, os.SEEK_DATA)
            except OSError as error:
                if error.errno == errno.ENXIO:
                    return
                raise
            end = opened.seek(start, os.SEEK_HOLE)
            yield start, os.pread(opened.fileno(), end - start, start)


def tree_in_snapshot(store, name):
    """Through the independent reader."""
    tree, first_names = {}, {}
    for path, entry in store.entries(name).items():
        if entry.kind == "unsaved":
            tree[path] = Node("unsaved")
            continue
        node = tree[path] = Node(entry.kind, entry.mode, entry.owner, entry.modified)
        node.target, node.major_minor, node.attributes = entry.target, entry.major_minor, entry.attributes
        if entry.kind == "file":
            node.size, node.runs = entry.content.size, join_runs(store.pieces(entry))
        if entry.flags & LINKED:
            node.first_name = first_names.setdefault(entry.device_inode, path)
    return tree


def join_runs(pieces):
    runs, start, position = {}, 0, 0
    for size, chunk in pieces:
        position += size
        if chunk is None:
            start = position
        else:
            runs[start] = runs.get(start, b"") + chunk
    return tuple(runs.items())
