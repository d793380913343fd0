"""hash --check, on lists that other tools wrote."""

import hashlib
import re
import subprocess
from pathlib import Path

import pytest
from helpers import COMMAND, put

NAMES = ["plain", " two  blanks ", "*star", "new\nline", "back\\slash", "a (1) = b", "naïve"]
MD5 = hashlib.md5(b"data").hexdigest()


@pytest.mark.parametrize(
    "tool",
    [
        ["md5sum"],
        ["md5sum", "--binary"],
        ["sha1sum", "--tag"],
        ["sha256sum"],
        ["sha256sum", "--tag"],
        ["b3sum"],
        [COMMAND, "hash"],
    ],
    ids=lambda tool: " ".join([Path(tool[0]).name, *tool[1:]]),
)
def test_lists_pass_until_a_file_changes(headrace, device, tool):
    for name in NAMES:
        put(name, name.encode())
    written = subprocess.check_output([*tool, *NAMES])
    upper = re.sub(rb"[0-9a-f]{32,}", lambda digest: digest[0].upper(), written)
    for text in (
        written,
        written[:-1],
        written.replace(b"\n", b"\r"),
        b"\xef\xbb\xbf# made on Windows\r\n\r\n" + upper.replace(b"\n", b"\r\n"),
    ):
        result = headrace.json("hash", "--check", "--device", device, "-", input=text)
        assert result["ok"]
        assert [(file["path"], file["ok"]) for file in result["files"]] == [(name, True) for name in NAMES]

    put(NAMES[0], b"changed")
    put(NAMES[3], b"changed")
    result = headrace("hash", "--check", "--quiet", put("list", written), status=1)
    assert result.stdout == b"plain: FAILED\n\\new\\nline: FAILED\n"
    assert result.stderr == b"headrace: 2 of 7 files failed the check\n"


def test_one_list_may_mix_forms_and_algorithms(headrace):
    put("file")
    sha256 = hashlib.sha256(b"data").hexdigest()
    lines = [f"{MD5} file", f"  {MD5}\tfile", f"SHA2-256(file)= {sha256}", f"{hashlib.sha1(b'data').hexdigest()}  file"]
    assert headrace("hash", "-c", "-", input="\n".join(lines).encode()).stdout == b"file: OK\n" * 4


def test_a_tree_is_checked_only_when_named(headrace):
    tree = ("--algo", "md5-tree", "--segment", "2")
    put("list", headrace("hash", *tree, put("file")).stdout)
    assert headrace("hash", "--check", *tree, "list").stdout == b"file: OK\n"
    assert headrace("hash", "--check", "list", status=1).stdout == b"file: FAILED\n"


def test_a_named_algorithm_is_the_only_one_tried(headrace):
    put("list", subprocess.check_output(["b3sum", put("file")]))
    assert headrace("hash", "--check", "--algo", "sha256", "list", status=1).stdout == b"file: FAILED\n"
    assert b"list:1: md5 has 32 digits, not 64" in headrace("hash", "--check", "--algo", "md5", "list", status=1).stderr


def test_standard_input_is_not_read_twice_to_find_the_algorithm(headrace):
    put("list", subprocess.check_output(["b3sum", "-"], input=b""))
    assert headrace("hash", "--check", "list", input=b"", status=1).stdout == b"-: FAILED\n"
    assert headrace("hash", "--check", "--algo", "blake3", "list", input=b"").stdout == b"-: OK\n"
    put("list", subprocess.check_output(["sha256sum"], input=b"data"))
    assert headrace("hash", "--check", "list", input=b"data").stdout == b"-: OK\n"


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"{MD5}  absent", "open absent: No such file"),
        (f"{'0' * 64}  absent", "open absent: No such file"),
        (f"{MD5[1:]}  file", "list:1: a digest has 32, 40 or 64 digits, not 31"),
        (f"SHA1 (file) = {MD5}", "list:1: sha1 has 40 digits, not 32"),
        (f"CRC (file) = {MD5}", "list:1: this is not of the form"),
        (f"\\{MD5}  bad\\escape", "list:1: this is not of the form"),
        (f"{MD5}  ", "list:1: this is not of the form"),
        (MD5, "list:1: this is not of the form"),
    ],
)
def test_a_bad_line_fails_and_the_rest_is_checked(headrace, line, message):
    put("file")
    result = headrace("hash", "--check", put("list", f"{line}\n{MD5}  file\n".encode()), status=1)
    assert message in result.stderr.decode()
    assert result.stdout.endswith(b"file: OK\n")


@pytest.mark.parametrize(
    ("text", "message"),
    [(b"", "holds no line"), (b"some\nprose\n", "holds no line"), (f"{MD5}  file".encode("utf-16"), "UTF-16")],
)
def test_what_is_no_list_fails(headrace, text, message):
    result = headrace.json("hash", "--check", put("list", text), "absent", status=1)
    assert (result["ok"], result["files"]) == (False, [])
    assert message in result["problems"][0] and "open absent" in result["problems"][1]
