"""Snapshots of state: arrays, and the tagged tree of values that holds them."""

import json
import struct
from base64 import b64decode
from collections import Counter, OrderedDict
from dataclasses import dataclass

from .encodings import Malformed, require
from .folders import read_folder
from .lists import contents, pieces
from .shards import assemble


@dataclass
class Array:
    type: str
    shape: tuple[int, ...]
    data: bytes


@dataclass
class Scalar:
    type: str
    data: bytes


def read_state(root, chunks):
    arrays, document = {}, b"{}"
    for entry in read_folder(root, chunks):
        require((entry.mode, entry.owner, entry.modified) == (0, (0, 0), 0), "state has no modes, owners or times")
        if entry.kind == "array":
            data = assemble(entry.sharding, pieces(entry.content, chunks))
            arrays[entry.name.decode()] = Array(entry.sharding.type, entry.sharding.shape, data)
        else:
            require((entry.kind, entry.name) == ("file", b"__metadata__"), "state has only arrays and values")
            document = contents(entry.content, chunks)
    values = untag(json.loads(document), arrays)
    named = {node["$array"] for node in objects_in(document) if "$array" in node}
    unnamed = {name: array for name, array in arrays.items() if name not in named}
    if not unnamed:
        return values
    return (values if isinstance(values, dict) else {"__metadata__": values}) | unnamed


def objects_in(document):
    objects = []
    json.loads(document, object_hook=objects.append)
    return objects


def untag(node, arrays):
    if isinstance(node, list):
        return [untag(item, arrays) for item in node]
    if not isinstance(node, dict):
        return node
    tag, held = next(iter(node.items()), ("", None))
    if not tag.startswith("$"):
        return {key: untag(item, arrays) for key, item in node.items()}
    held = untag(held, arrays)
    match tag:
        case "$array":
            first = node.get("same", held)
            require(held in arrays and arrays[held] == arrays.get(first), "the arrays named are there, and agree")
            return arrays[first]
        case "$dict":
            return dict(held)
        case "$ordered":
            ordered = OrderedDict(held)
            if "metadata" in node:
                ordered._metadata = untag(node["metadata"], arrays)
            return ordered
        case "$counter":
            return Counter(held)
        case "$tuple":
            return tuple(held)
        case "$complex":
            return complex(*held)
        case "$int":
            return int(held, 16)
        case "$float":
            return float(held) if held in ("inf", "-inf", "nan") else struct.unpack(">d", bytes.fromhex(held))[0]
        case "$bytes":
            return b64decode(held, validate=True)
        case "$bytearray":
            return bytearray(b64decode(held, validate=True))
        case "$text":
            return b64decode(held, validate=True).decode(errors="surrogatepass")
        case "$scalar":
            return Scalar(held, bytes.fromhex(node["hex"]))
    raise Malformed(f"the tag {tag} is known")
