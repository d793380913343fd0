"""What the stores of v1/ hold. It is as fixed as they are, so all bytes come from SHAKE and integer arithmetic."""

import json
import struct
from collections import Counter, OrderedDict
from hashlib import shake_128

import ml_dtypes
import numpy as np
from nodes import Node, file

PASSWORD = "sésame"
# Whether each store is encrypted, and its parity.
KINDS = {
    "plain": (False, None),
    "encrypted": (True, None),
    "parity": (False, (3, 2)),
    "encrypted_parity": (True, (4, 1)),
}
RUN = 64 << 10
TYPES = [
    *map(np.dtype, ["?", "u1", "i1", "u2", "i2", "u4", "i4", "u8", "i8", "f2", "f4", "f8", "c8", "c16"]),
    np.dtype(ml_dtypes.bfloat16),
    *(np.dtype(f"float8_{name}") for name in ("e4m3fn", "e4m3fnuz", "e5m2", "e5m2fnuz", "e8m0fnu")),
]


def noise(label, size):
    return shake_128(label.encode()).digest(size)


def skewed(label, count):
    """Bytes of which nearly all are 0, and the others each half as common as the one before."""
    draws = np.frombuffer(noise(label, 2 * count), "<u2")
    return sum((draws < 1 << bits).astype(np.uint8) for bits in range(13))


def numbers(label, dtype, *planes, count=2048):
    """From the lowest byte up, each plane is "noise", "skewed" or one value."""
    columns = np.empty((count, len(planes)), np.uint8)
    for place, plane in enumerate(planes):
        if plane == "noise":
            plane = np.frombuffer(noise(f"{label} {place}", count), np.uint8)
        elif plane == "skewed":
            plane = skewed(f"{label} {place}", count)
        columns[:, place] = plane
    return columns.view(dtype).reshape(count)


def weights(label, step, count):
    """A step changes few bits, so that it is stored as a delta."""
    start = numbers(label, "<u2", "noise", "skewed", count=count) + 0x3C00
    return (start ^ skewed(f"{label} step {step}", count)).view("<f2")


def npy(array):
    header = f"{{'descr': '{array.dtype.str}', 'fortran_order': False, 'shape': {array.shape}, }}".ljust(117) + "\n"
    return b"\x93NUMPY\1\0" + struct.pack("<H", len(header)) + header.encode() + array.tobytes()


def safetensors(array):
    header = json.dumps({"w": {"dtype": "F16", "shape": array.shape, "data_offsets": [0, array.nbytes]}}).ljust(120)
    return struct.pack("<Q", len(header)) + header.encode() + array.tobytes()


def tree(files):
    return {b"tree": Node("folder", 0o755)} | {b"tree/" + path: node for path, node in files.items()}


def documents():
    return tree(
        {
            b"noise": file(noise("noise", 17_000)),
            b"text": file(b"".join(b"line %d\n" % (number % 100) for number in range(30_000))),
            b"link": Node("symlink", 0o777, target=b"text"),
        }
    )


def oddities():
    # The hash of this chunk ends a node, so that a short list has three levels.
    striped = tuple((2 * RUN * place, b"D" * RUN) for place in range(10))
    linked = file(b"one file, two names", first_name=b"tree/hard link")
    return tree(
        {
            b"attributes": file(b"a", attributes={b"user.empty": b"", b"user.\xff": bytes(range(256))}),
            b"before 1970": file(b"b", modified=-(10**18) + 1),
            b"block device": Node("block device", 0o600, major_minor=(7, 300)),
            b"character device": Node("character device", 0o600, major_minor=(1, 3)),
            b"dangling": Node("symlink", 0o777, target=b"../nowhere/\xfe"),
            b"empty": file(b""),
            b"empty folder": Node("folder", 0o1777, attributes={b"user.note": b"on a folder"}),
            b"hard link": linked,
            b"hole": Node("file", size=1 << 33),
            b"holes": Node("file", size=3 * RUN, runs=((RUN, b"between " * (RUN // 8)),)),
            b"inner": Node("folder", 0o2750),
            b"inner/hard link": linked,
            b"latin-1 \xe9\n\xff": file(b"c"),
            b"owned": file(b"d", mode=0o640, owner=(1234, 70_000)),
            b"pipe": Node("pipe", 0o620),
            b"set-user-id": file(b"e", mode=0o4755),
            b"socket": Node("socket", 0o755),
            b"striped": Node("file", size=19 * RUN, runs=striped),
            "ünïcode".encode(): file(b"f"),
            b"wide": Node("folder", 0o755),
        }
        | {b"wide/%03d" % number: Node("symlink", 0o777, target=b"far/" * 250) for number in range(150)}
    )


def array_files(step):
    return tree(
        {
            b"model.safetensors": file(safetensors(weights("safetensors", step, 8192))),
            b"table.npy": file(npy(numbers("npy", "<i4", "skewed", 0, 0, 0, count=5000))),
        }
    )


def checkpoint(step):
    return {"step": step, "model": {"w": weights("w", step, 4096).reshape(64, 64)}}


def arrays():
    """Every type and width, every form of plane, and the odd shapes."""
    typed = {each.name: np.frombuffer(noise(each.name, 6 * each.itemsize), each).reshape(2, 3) for each in TYPES}
    return {
        "typed": typed | {"bool": np.array([[True, False, True]])},
        "width 1": numbers("1", "u1", "skewed", count=RUN + 1001),
        "width 2": numbers("2", "<i2", "skewed", "noise", count=2049),
        "width 4": numbers("4", "<f4", "noise", 0, "skewed", 0x3F),
        "width 8": numbers("8", "<i8", "noise", "skewed", 1, 2, 3, 4, 5, 0),
        "no dimensions": np.array(1.5),
        "no elements": np.zeros((3, 0), np.float32),
        "a/slash": np.arange(3, dtype=np.int8),
    }


def values():
    """Every tag."""
    tied = np.arange(5, dtype=np.int16)
    ordered = OrderedDict(b=1, a=tied)
    ordered._metadata = OrderedDict({"": {"version": 1}})
    return {
        "json": [None, True, -(2**63), 2**63 - 1, 0.1, 1.0, -0.0, 1e300, 'é"\n\U0001f600', [], {}],
        "ordered": [ordered, OrderedDict({2: 1})],
        "tied": tied,
        "a.b": np.arange(2, dtype=np.uint8),
        "a": {"b": np.arange(3, dtype=np.uint8)},
        "dicts": [{1: "one", "two": 2}, {"$array": "no tag"}, {"a": 1, "us$": 2}],
        "counter": Counter("abb"),
        "tuple": (1, (), ("x",)),
        "complex": [1.5 - 2j, complex("inf")],
        "int": [2**63, -(2**70) - 31],
        "float": [float("inf"), float("-inf"), float("nan"), struct.unpack(">d", b"\xff\xf8\0\0\0\0\1\2")[0]],
        "bytes": [b"\xfb\xff\0\1", b"", bytearray(b"\xfe")],
        "text": "lone \udc80",
        "scalar": [np.float32(0.1), np.int16(-2), np.bool_(True)],
    }


def sharded():
    return {"matrix": np.arange(6 * 7, dtype=np.int32).reshape(6, 7)}


def from_cpp():
    """Arrays that no value names."""
    field = np.arange(6, dtype=np.float32).reshape(2, 3)
    return {"c++/bare": {"field": field}, "c++/values": {"step": 100, "field": field}}


def forgotten():
    return tree({b"file": file(b"forgotten, but not collected")})


def trees(kind):
    """The snapshots of files."""
    if kind != "plain":
        return {"documents": documents()}
    return {
        "documents": documents(),
        "oddities": oddities(),
        "files/1": array_files(1),
        "files/2": array_files(2),
        "replaced": tree({b"file": file(b"second")}),
        "incomplete": tree({b"file": file(b"readable"), b"closed": Node("unsaved")}),
    }


def python_states(kind):
    """The snapshots of state that one Python process can save."""
    series = {"runs/é/step-1": checkpoint(1), "runs/é/step-2": checkpoint(2)}
    return series | ({"arrays": arrays(), "values": values()} if kind == "plain" else {})


def states(kind):
    return python_states(kind) | ({"sharded": sharded(), **from_cpp()} if kind == "plain" else {})
