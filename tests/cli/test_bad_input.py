"""Bad input gets one line that names the cause and the way out, and changes nothing."""

import json
import os
import resource
from pathlib import Path

import pytest
from helpers import MIB, OBEDIENT, noise, put, survey

REFUSALS = [
    ("save new absent", 1, "'absent'", "check the path"),
    ("save store tree absent", 1, "'absent'", "check the path"),
    ("save other tree", 1, "other is not a store", "new folder"),
    ("save tree/file other", 1, "is a file", "new folder"),
    ("list other", 1, "other is not a store", "name a store"),
    ("gc absent", 1, "no store at absent", "check the path"),
    ("init store", 1, "a store already", "new folder"),
    ("save store tree --name one", 1, "'one'", "--replace"),
    ("save new tree other/tree", 2, "both be restored as 'tree'", "separately"),
    ("save store store/packs", 2, "into itself", "somewhere else"),
    ("save new /", 2, "no last component", "name the paths"),
    ("save new tree --name latest", 2, "'latest'", "another name"),
    ("save new tree --name ../up", 2, "cannot name a snapshot", "[SERIES/]LABEL"),
    ("save new tree --parent none", 1, "no snapshot 'none'", "leave the parent out"),
    ("save store tree --parent none", 1, "no snapshot 'none'", "headrace list"),
    ("save new tree --device cuda", 1, "cannot use the GPU", "--device cpu"),
    ("hash tree/file --device cuda", 1, "cannot use the GPU", "--device cpu"),
    ("save new tree --device tpu", 2, "'tpu'", "auto, cpu, cuda"),
    ("save new tree --threads -1", 2, "--threads", "from 1 to"),
    ("restore store one other", 1, "other/tree/file would be overwritten", "--overwrite"),
    ("restore store one blocked --overwrite", 1, "blocked/tree/file is a folder", "move it away"),
    ("restore store one tree/file", 1, "not a folder", "name a folder"),
    ("restore store one store", 1, "is the store", "elsewhere"),
    ("save store tree --name --replace", 2, "--name needs a value", "--replace"),
    ("restore store two new", 1, "no snapshot 'two'", "headrace list"),
    ("restore store one new --only file", 1, "holds no 'file'", "start with 'tree'"),
    ("forget store one two", 1, "no snapshot 'two'", "headrace list"),
    ("forget store", 2, "names of snapshots", "--keep-last"),
    ("forget store one --keep-last 1", 2, "either", "--keep-last"),
    ("forget store --keep-last 0", 2, "'0'", "from 1 to"),
    ("hash tree/file --algo crc", 2, "'crc'", "xet, blake3, md5"),
    ("hash tree/file --algo md5-tree --segment 0", 2, "--segment", "from 1 to 1073741824"),
    ("hash tree/file --algo md5 --segment 4k", 2, "--segment needs", "md5-tree"),
    ("chunks tree/file --window 32", 2, "--window needs", "--chunker window"),
    ("chunks tree/file --chunker window --window 9k", 2, "'9k'", "from 1 to 8192"),
    ("chunks tree/file --chunker window --step -4", 2, "--step", "from 1 to 8192"),
    ("chunks tree/file --chunker window --bits 33", 2, "--bits", "from 1 to 32"),
    ("chunks tree/file --chunker window --window-hash sha256", 2, "'sha256'", "md5 or sha1"),
    ("compare tree/file tree/early --chunker gear --bits 9", 2, "--bits needs", "--chunker window"),
    ("chunks tree/file --chunker fixed --chunk-size 1,5k", 2, "not a size", "64KiB"),
    ("chunks tree/file --chunker fixed --chunk-size 1", 2, "of 1 bytes", "from 512"),
    ("chunks absent", 1, "absent", "No such file"),
    ("save store", 2, "PATH", "headrace save --help"),
    ("shave store", 2, "'shave' is not a command", "--help"),
]


@pytest.mark.parametrize(("words", "status", "cause", "way_out"), REFUSALS, ids=[case[0] for case in REFUSALS])
def test_refusals(headrace, words, status, cause, way_out):
    for path in ("tree/early", "tree/file", "other/tree/file", "blocked/tree/file/precious"):
        put(path, path.encode())
    headrace("save", "store", "tree", "--name", "one")
    before = survey(".")
    without_gpu = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}

    result = headrace(*words.split(), status=status, env=without_gpu)
    (line,) = result.stderr.decode().splitlines()
    assert cause in line and way_out in line
    assert result.stdout == b""
    assert headrace.json(*words.split(), status=status, env=without_gpu)["error"]["message"] in line
    assert survey(".") == before


def test_what_is_unreadable_is_named_and_the_rest_is_saved(headrace):
    put("tree/good")
    put("tree/secret\nfile").chmod(0)
    put("tree/closed/inner").parent.chmod(0)
    result = headrace("save", "store", "tree", "--json", status=3, prefix=OBEDIENT)
    assert result.stderr.decode().splitlines() == [
        "headrace: not saved: tree/closed: Permission denied",
        "headrace: not saved: tree/secret\\x0afile: Permission denied",
    ]
    assert [problem["path"] for problem in json.loads(result.stdout)["unsaved"]] == ["tree/closed", "tree/secret\nfile"]
    assert b"tree/closed: was not saved" in headrace("restore", "store", "latest", "out").stderr
    assert os.listdir("out/tree") == ["good"]
    os.chmod("tree/closed", 0o700)


def test_a_file_that_hides_its_size_is_not_saved_as_empty(headrace):
    assert b"holds more than its size says" in headrace("save", "store", "/proc/version", status=3).stderr


def test_damage_gives_status_4_and_no_wrong_file(headrace):
    put("tree/big", noise(MIB))
    put("tree/small")
    headrace("save", "store", "tree", "--name", "one")
    with max(Path("store/packs").iterdir(), key=os.path.getsize).open("r+b") as pack:
        pack.seek(1000)
        pack.write(b"damage")
    assert b"lost from snapshot one: tree/big" in headrace("verify", "store", status=4).stdout
    assert b"tree/big" in headrace("restore", "store", "one", "out", status=4).stderr
    assert os.listdir("out/tree") == ["small"]

    put("out/tree/big", b"the old one")
    headrace("restore", "store", "one", "out", "--overwrite", status=4)
    assert Path("out/tree/big").read_bytes() == b"the old one"


def test_overwriting_follows_no_link_in_the_destination(headrace):
    for path in ("tree/folder/file", "tree/soft", "tree/hard", "tree/was a folder", "outside/file"):
        put(path, path.encode())
    headrace("save", "store", "tree")
    os.makedirs("out/tree/was a folder")
    os.symlink("../../outside", "out/tree/folder")
    os.symlink("../../outside/file", "out/tree/soft")
    os.link("outside/file", "out/tree/hard")
    outside = survey("outside")
    assert b"and 3 more would be overwritten" in headrace("restore", "store", "latest", "out", status=1).stderr
    headrace("restore", "store", "latest", "out", "--overwrite")
    assert survey("out/tree") == survey("tree")
    assert survey("outside") == outside


def test_a_failed_write_leaves_nothing_half_done(headrace):
    put("tree/big", noise(8 * MIB))
    limited = {"status": 1, "preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (MIB, MIB))}
    assert b"File too large" in headrace("save", "store", "tree", **limited).stderr
    assert headrace.names() == [] and os.listdir("store/leases") == []
    headrace("save", "store", "tree")
    assert b"out/tree/big: File too large" in headrace("restore", "store", "latest", "out", **limited).stderr
    assert os.listdir("out/tree") == []
