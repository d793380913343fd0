"""Records, and the names under which they are published."""

import re
from dataclasses import dataclass

from .encodings import digest, require, unseal
from .lists import Ref, read_ref

KEY = "[0-9a-f]{32}-[0-9a-f]{32}"
VERSION = "([0-9a-f]{16})-(complete|incomplete)-([0-9a-f]{24})"
INCOMPLETE, STATE = 1, 2


@dataclass
class Record:
    name: str
    complete: bool
    is_state: bool
    sequence: int
    time: int
    counts: dict[str, int]
    root: Ref


def parse_record(data):
    body = unseal(b"HRrecord", data)
    name, flags, sequence, time = body.text().decode(), *body.numbers(2), body.time()
    require(flags < 4, "a record's flags are known")
    counts = {count: body.unsigned(8) for count in ("files", "arrays", "bytes", "new_bytes", "stored_bytes")}
    root = read_ref(body)
    body.end()
    return Record(name, not flags & INCOMPLETE, bool(flags & STATE), sequence, time, counts, root)


def key_of(name, names_key):
    return "-".join(digest(part.encode(), names_key)[:16].hex() for part in (name.rpartition("/")[0], name))


def precedence(version):
    sequence, completeness, token = re.fullmatch(VERSION, version).groups()
    return completeness == "complete", int(sequence, 16), token


def read_version(files, key, version):
    record, twin = (files.read(f"snapshots/{key}/{version}/{copy}", f"{version}/{copy}") for copy in ("record", "twin"))
    require(record == twin, "a record equals its twin")
    record = parse_record(record)
    require(key_of(record.name, files.names_key) == key, "a record lies under the key of its name")
    require(precedence(version)[:2] == (record.complete, record.sequence), "a record agrees with its version")
    return record


def read_snapshots(files):
    """The record of each name."""
    for witness in files.names("published", rf"{KEY}\.{VERSION}"):
        key, version = witness.split(".")
        require(version in files.names(f"snapshots/{key}", VERSION), "a witness has its version")
    snapshots = {}
    for key in files.names("snapshots", KEY):
        for version in sorted(files.names(f"snapshots/{key}", VERSION), key=precedence):
            record = read_version(files, key, version)
            snapshots[record.name] = record
    return snapshots
