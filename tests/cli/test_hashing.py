"""hash, chunks and compare, against hf-xet, b3sum, coreutils and hashlib."""

import hashlib
import subprocess
from pathlib import Path

import hf_xet
import pytest
from helpers import COMMAND, MIB, noise, put


@pytest.fixture
def files(headrace):
    sizes = [0, 1, 1023, 1024, 1025, 8191, 8192, 131072, 131073, 262144, 262145, 8 * MIB, 70 * MIB + 3]
    names = [str(put(f"noise-{size}", noise(size, size))) for size in sizes]
    return [*names, str(put("zeros", bytes(9 * MIB))), str(put("repeats", noise(70_001) * 200)), COMMAND]


def test_xet_hashes_equal_those_of_hf_xet(headrace, device, files):
    expected = [f"{result.hash}  {name}" for result, name in zip(hf_xet.hash_files(files), files, strict=True)]
    assert headrace("hash", "--device", device, *files).stdout.decode().splitlines() == expected


def test_blake3_lines_equal_those_of_b3sum(headrace, device, files):
    files += [str(put(name)) for name in ("new\nline", "back\\slash", "[a,b]")] + ["/proc/version"]
    expected = subprocess.check_output(["b3sum", *files])
    assert headrace("hash", "--algo", "blake3", "--device", device, *files).stdout == expected


@pytest.mark.parametrize("algo", ["md5", "sha1", "sha256"])
def test_standard_lines_equal_those_of_coreutils(headrace, device, files, algo):
    files += [str(put(name)) for name in ("new\nline", "back\\slash")] + ["/proc/version", files[3]]
    assert headrace("hash", "--algo", algo, "--device", device, *files).stdout == subprocess.check_output(
        [f"{algo}sum", *files]
    )


@pytest.mark.parametrize(("inner", "segment"), [("md5", None), ("sha1", None), ("md5", 1000), ("sha1", 5_000_000)])
def test_a_tree_is_the_digest_of_the_segments_digests(headrace, device, files, inner, segment):
    def tree(data: bytes, size: int) -> str:
        digests = (hashlib.new(inner, data[at : at + size]).digest() for at in range(0, len(data), size))
        return hashlib.new(inner, b"".join(digests)).hexdigest()

    options = () if segment is None else ("--segment", str(segment))
    printed = headrace.json("hash", "--algo", f"{inner}-tree", *options, "--device", device, *files)
    assert printed["algo"] == f"{inner}-tree"
    assert [file["hash"] for file in printed["files"]] == [
        tree(Path(name).read_bytes(), segment or 4096) for name in files
    ]


@pytest.mark.parametrize("algo", ["xet", "blake3", "sha256", "sha1-tree"])
def test_standard_input_equals_a_file(headrace, device, algo):
    data = noise(17 * MIB)
    words = ("hash", "--algo", algo, "--device", device, put("file", data), "-")
    from_file, from_input = headrace.json(*words, input=data)["files"]
    assert from_input == {"path": "-", "hash": from_file["hash"]}


def test_a_missing_file_does_not_stop_the_others(headrace):
    result = headrace("hash", put("a"), "absent", put("b"), status=1)
    assert [line[66:] for line in result.stdout.splitlines()] == [b"a", b"b"]
    assert result.stderr == b"headrace: open absent: No such file or directory\n"


def test_chunk_lines(headrace, device):
    hello = headrace("chunks", "--device", device, "-", input=b"Hello World!").stdout
    assert hello == b"0 12 d8d408e608fb9ca213b9909a65d86d725f2de4d8d540324be8a363e7a6e228cb\n"
    put("file", noise(150_000))
    for spelling, size in (("64k", 65536), ("64KIB", 65536), ("0.1 mb", 100_000)):
        chunks = headrace.json("chunks", "--chunker", "fixed", "--chunk-size", spelling, "file")["chunks"]
        expected = [(offset, min(size, 150_000 - offset)) for offset in range(0, 150_000, size)]
        assert [(chunk["offset"], chunk["size"]) for chunk in chunks] == expected


@pytest.mark.parametrize(
    ("window", "step", "bits", "name"), [(20, 4, 14, "md5"), (20, 4, 12, "sha1"), (61, 7, 11, "md5")]
)
def test_window_chunks_follow_the_rule(headrace, device, window, step, bits, name):
    data = noise(600_000) + bytes(200_000)
    candidates = [
        start + window
        for start in range(0, len(data) - window + 1, step)
        if int.from_bytes(hashlib.new(name, data[start : start + window]).digest()[:4], "little") % 2**bits == 0
    ]
    cuts = [0]
    while cuts[-1] < len(data):
        cuts.append(min(len(data), cuts[-1] + 131072, *(end for end in candidates if end >= cuts[-1] + 8192)))
    options = [] if bits == 14 else f"--window {window} --step {step} --bits {bits} --window-hash {name}".split()
    for path in (put("file", data), "-"):
        chunks = headrace.json("chunks", "--chunker", "window", *options, "--device", device, path, input=data)[
            "chunks"
        ]
        assert [chunk["offset"] + chunk["size"] for chunk in chunks] == cuts[1:]


def test_compare_shows_every_chunker_from_one_reading(headrace, device):
    data = noise(9 * MIB)
    put("old", data)
    put("new", data[: 3 * MIB] + b"four" + data[3 * MIB : 6 * MIB] + b"!" + data[6 * MIB :])
    together = headrace.json("compare", "--device", device, "-", "new", input=data)
    shares = {name: each["similarity"] for name, each in together["chunkers"].items()}
    assert shares == pytest.approx({"fixed": 1 / 3, "window": 2 / 3, "gear": 1}, abs=0.06)
    assert together["similarity"] == shares["gear"]
    for name, share in shares.items():
        assert headrace.json("compare", "--chunker", name, "old", "new")["similarity"] == share
    rows = [line.split() for line in headrace("compare", "--step", "1", "old", "new").stdout.decode().splitlines()[1:]]
    assert [(row[0], float(row[1].rstrip("%")) > 90) for row in rows] == [
        ("fixed", False),
        ("window", True),
        ("gear", True),
    ]


def test_similarity_is_the_share_of_the_second_file(headrace):
    data = noise(8 * MIB)
    put("whole", data)
    put("shifted half", data[1 : 4 * MIB])
    assert headrace.json("compare", "whole", "shifted half")["similarity"] > 0.93
    assert headrace.json("compare", "shifted half", "whole")["similarity"] == pytest.approx(0.49, abs=0.03)
    assert headrace.json("compare", "--chunker", "fixed", "whole", "shifted half")["similarity"] == 0
    assert headrace("compare", "whole", "whole").stdout.startswith(b"100.00% similar")


def test_a_result_that_cannot_be_written_is_a_failure(headrace):
    with Path("/dev/full").open("w") as full:
        assert subprocess.run([COMMAND, "hash", put("file")], stdout=full, stderr=subprocess.PIPE).returncode == 1
