"""headrace.hash and headrace.chunks, against hashlib and the command."""

import hashlib
from pathlib import Path

import numpy as np
import pytest
from states import command

import headrace

DATA = np.random.default_rng(0).bytes(500_001)


@pytest.mark.parametrize("algo", ["md5", "sha1", "sha256"])
@pytest.mark.parametrize("data", [b"", DATA], ids=["empty", "noise"])
def test_standard_digests(algo, data):
    assert headrace.hash(data, algo) == hashlib.new(algo, data).hexdigest()


@pytest.mark.parametrize(("segment", "size"), [(None, 4096), (1000, 1000), ("64k", 65536)])
@pytest.mark.parametrize("inner", ["md5", "sha1"])
def test_tree_digests(inner, segment, size):
    digests = b"".join(hashlib.new(inner, DATA[at : at + size]).digest() for at in range(0, len(DATA), size))
    assert (
        headrace.hash(np.frombuffer(DATA, np.uint8), f"{inner}-tree", segment=segment)
        == hashlib.new(inner, digests).hexdigest()
    )


@pytest.mark.parametrize("options", [{}, {"window": 48, "step": 3, "bits": 11, "window_hash": "sha1"}])
def test_window_chunks_equal_those_of_the_command(tmp_path: Path, options):
    (tmp_path / "file").write_bytes(DATA)
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    printed = command("chunks", "--chunker", "window", *words, tmp_path / "file")["chunks"]
    assert headrace.chunks(DATA, "window", **options) == [headrace.Chunk(**chunk) for chunk in printed]


@pytest.mark.parametrize(
    ("call", "options", "message"),
    [
        (headrace.hash, {"algo": "crc"}, '"md5-tree" or "sha1-tree"'),
        (headrace.hash, {"algo": "md5", "segment": 64}, "needs"),
        (headrace.hash, {"algo": "md5-tree", "segment": 0}, "from 1 byte to 1 GiB"),
        (headrace.chunks, {"step": 4}, "need"),
        (headrace.chunks, {"chunker": "window", "bits": -1}, "from 1 to 32"),
        (headrace.chunks, {"chunker": "window", "window_hash": "sha256"}, '"md5" or "sha1"'),
    ],
)
def test_refusals(call, options, message):
    with pytest.raises(headrace.InvalidArgumentError, match=message):
        call(DATA, **options)
