"""Stores and names that somebody else has made."""

import json
import os
import shutil
from pathlib import Path

import pytest
from helpers import MIB, noise, put, survey

TOKEN = "0123456789abcdef01234567"
LINKS = [
    "packs",
    "index",
    "snapshots",
    "published",
    "retired",
    "damaged",
    "leases",
    f"leases/{TOKEN}.save.0-0-0.revoked",
    f"snapshots/{'0' * 32}-{'0' * 32}",
]


@pytest.mark.parametrize("link", LINKS)
def test_a_symlink_in_a_store_leads_no_command_to_other_files(headrace, link):
    put("tree/file", noise(MIB))
    headrace("save", "store", "tree", "--name", "a")
    pack = max(Path("store/packs").iterdir(), key=lambda path: path.stat().st_size)
    pack.write_bytes(b"!" * 100 + pack.read_bytes()[100:])
    # Each is a name that would be cleared away in some folder of a store.
    for name in ("mine", TOKEN, f"{TOKEN}00000000", "old.forgotten/mine", "old.pending"):
        put(f"outside/{name}")
    shutil.rmtree(f"store/{link}", ignore_errors=True)
    os.symlink(os.path.abspath("outside"), f"store/{link}")
    before = survey("outside")
    for words in (["restore", "a", "out"], ["verify"], ["save", "tree"], ["repair"], ["forget", "a"], ["gc"]):
        headrace(words[0], "store", *words[1:], status=None)
        assert survey("outside") == before, words


def test_repair_mends_no_record_behind_a_symlink(headrace):
    headrace("save", "store", put("file"))
    (version,) = Path("store/snapshots").glob("*/*")
    version.rename("outside")
    version.symlink_to(os.path.abspath("outside"))
    put("outside/record", b"mine")
    assert b"symlink" in headrace("repair", "store", status=1).stderr
    assert Path("outside/record").read_bytes() == b"mine"


def test_names_reach_neither_a_terminal_nor_json_unescaped(headrace):
    name = b"\x1b]0;title\x07\n\xe2\x80\xae\x9b"
    put(b"tree/" + name, noise(MIB))
    os.symlink(name, b"tree/link")
    headrace("save", "store", "tree", "--name", "a")
    headrace("save", "store", put("other"), "--name", "b")
    pack = max(Path("store/packs").iterdir(), key=lambda path: path.stat().st_size)
    pack.write_bytes(b"!" * 100 + pack.read_bytes()[100:])
    for words in (["list", "a"], ["diff", "a", "b"], ["verify"], ["repair"], ["restore", "a", "out", "--overwrite"]):
        result = headrace(words[0], "store", *words[1:], status=None)
        assert rb"\x1b]0;title\x07\x0a\xe2\x80\xae\x9b" in result.stdout + result.stderr, words
        document = headrace(words[0], "store", *words[1:], "--json", status=None).stdout
        assert (b"tree/" + name).hex() in json.dumps(json.loads(document)), words
        assert all(byte == 10 or 32 <= byte < 127 for byte in result.stdout + result.stderr + document), words
