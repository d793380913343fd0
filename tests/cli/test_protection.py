"""Encryption and parity, as a user of the command meets them."""

import os
import pty
import select
import signal
import termios
from pathlib import Path

import pytest
from helpers import COMMAND, MIB, noise, put, survey

KEY = ("--password-file", "key")
SECRET = b"a sentence that must not show" * 50


@pytest.fixture(autouse=True)
def tree(headrace, monkeypatch):
    monkeypatch.delenv("HEADRACE_PASSWORD", raising=False)
    put("key", "sésame\n".encode())
    put("tree/telling-name", noise(5000) + SECRET + noise(5000, 1))
    put("tree/large", noise(2 * MIB, 2))


def files_of(store):
    return {path: path.read_bytes() for path in Path(store).rglob("*") if path.is_file()}


def overwrite(path, start, end):
    """Between these shares of its size."""
    data = bytearray(path.read_bytes())
    first, last = int(len(data) * start), int(len(data) * end)
    data[first:last] = noise(last - first, 7)
    path.write_bytes(data)


def test_an_encrypted_store_shows_nothing_and_restores_all(headrace, device):
    assert headrace.json("init", "store", "--encrypt", *KEY) == {"store": "store", "encrypted": True, "parity": None}
    headrace("save", "store", "tree", "--name", "telling-label", "--device", device, *KEY)
    for path, data in files_of("store").items():
        assert not any(part in data + bytes(path) for part in (b"telling", SECRET[:16], noise(2 * MIB, 2)[:16]))
    headrace("restore", "store", "latest", "out", env=os.environ | {"HEADRACE_PASSWORD": "sésame"})
    assert survey("out/tree") == survey("tree")


@pytest.mark.parametrize(
    "words",
    [
        ("list",),
        ("save", "tree"),
        ("restore", "latest", "out"),
        ("verify",),
        ("repair",),
        ("gc",),
        ("forget", "latest"),
    ],
)
def test_a_wrong_or_missing_password_is_named_and_changes_nothing(headrace, words):
    headrace("save", "store", "tree", *KEY)
    before = files_of("store")
    put("wrong", b"sesame")
    wrong = headrace.json(words[0], "store", *words[1:], "--password-file", "wrong", status=1)["error"]
    assert wrong == {"code": "wrong_password", "message": "that is not the password of store"}
    assert b"HEADRACE_PASSWORD" in headrace(words[0], "store", *words[1:], status=1, start_new_session=True).stderr
    assert files_of("store") == before and not Path("out").exists()


def test_the_password_is_the_first_line_however_the_file_was_saved(headrace):
    headrace("init", "store", *KEY)
    for text in ["sésame", "sésame\r\n", "\ufeffsésame\r\n", "sésame\r", "sésame\n\nanother line\n"]:
        put("key", text.encode())
        headrace("list", "store", *KEY)
    put("key", "sésame \n".encode())
    headrace("list", "store", *KEY, status=1)


@pytest.mark.parametrize(
    ("contents", "reason"),
    [(b"", b"nothing"), (b"\nlate", b"nothing"), ("sésame".encode("utf-16"), b"UTF-16"), (b"x" * 4097, b"4096")],
)
def test_a_password_file_that_cannot_be_meant_is_refused(headrace, contents, reason):
    put("key", contents)
    assert reason in headrace("init", "store", *KEY, status=2).stderr
    assert b"No such file" in headrace("init", "store", "--password-file", "absent", status=1).stderr
    assert not Path("store").exists()


def test_nothing_is_saved_in_the_clear_unnoticed(headrace):
    saved = headrace("save", "store", "tree", env=os.environ | {"HEADRACE_PASSWORD": "sésame"})
    assert b"is not encrypted" in saved.stderr
    assert b"is not encrypted" in headrace("save", "store", "tree", *KEY, status=1).stderr


def at_terminal(words, *answers):
    """The exit status, all that the terminal showed, and whether it echoes afterwards."""
    process, terminal = pty.fork()
    if process == 0:
        os.execv(COMMAND, [COMMAND, *words])
    shown, waiting = b"", list(answers)
    while select.select([terminal], [], [], 240)[0]:
        try:
            shown += os.read(terminal, 4096)
        except OSError:
            break
        if waiting and shown.endswith(b": "):
            os.write(terminal, waiting.pop(0))
    echoes = bool(termios.tcgetattr(terminal)[3] & termios.ECHO)
    status = os.waitstatus_to_exitcode(os.waitpid(process, 0)[1])
    os.close(terminal)
    return status, shown, echoes


def test_a_terminal_is_asked_and_does_not_show_the_answer():
    assert at_terminal(["init", "store", "--encrypt"], b"hush\n", b"rush\n")[0] == 1 and not Path("store").exists()
    status, shown, echoes = at_terminal(["init", "store", "--encrypt"], b"hush\n", b"hush\n")
    assert (status, b"hush" in shown, echoes) == (0, False, True)
    assert at_terminal(["save", "store", "tree"], b"hush\n")[0] == 0
    for words in (["save", "store", "tree"], ["list", "store"]):
        assert at_terminal(words, b"hu\x03")[::2] == (-signal.SIGINT, True)


def test_copies_go_between_plain_and_encrypted_stores(headrace):
    put("other-key", b"other")
    headrace("save", "plain", "tree", "--name", "a")
    assert b"plain is not encrypted" in headrace("copy", "plain", "a", "first", *KEY).stderr
    headrace("copy", "first", "a", "same", *KEY)
    headrace("copy", "same", "a", "second", *KEY, "--other-password-file", "other-key")
    headrace("init", "last")
    assert b"--decrypt" in headrace("copy", "first", "a", "last", *KEY, status=2).stderr
    assert headrace.names("last") == []
    for store in ("last", "new"):
        headrace("copy", "second", "a", store, "--password-file", "other-key", "--decrypt")
        assert headrace.names(store) == ["a"]
    for store in ("first", "same", "second"):
        headrace("list", store, status=1, start_new_session=True)
    headrace("copy", "plain", "a", "last", *KEY, status=1)
    headrace("restore", "last", "a", "out")
    assert survey("out/tree") == survey("tree")


@pytest.mark.parametrize("key", [(), KEY])
def test_restore_reads_through_damage_and_repair_mends_it(headrace, key):
    assert headrace.json("init", "store", "--parity", "4+2", *key)["parity"] == "4+2"
    headrace("save", "store", "tree", *key)
    before = files_of("store")
    for path in before:
        overwrite(path, 0.01, 0.32)
    assert headrace.json("restore", "store", "latest", "out", *key)["used_parity"]
    assert survey("out/tree") == survey("tree")
    assert headrace.json("verify", "store", *key, status=4)["lost"] == []
    report = headrace.json("repair", "store", *key)
    assert report["sound"] and {Path("store", each["path"]) for each in report["repaired"]} == set(before)
    assert files_of("store") == before


def test_damage_beyond_the_parity_names_what_is_lost_and_spares_the_rest(headrace):
    headrace("init", "store", "--parity", "4+1")
    headrace("save", "store", "tree/telling-name", "--name", "small")
    headrace("save", "store", "tree", "--name", "both")
    overwrite(max(Path("store/packs").iterdir(), key=lambda path: path.stat().st_size), 0.1, 0.5)
    assert headrace.json("repair", "store", status=4)["lost"] == [{"snapshot": "both", "path": "tree/large"}]
    assert b"tree/large" in headrace("restore", "store", "both", "out", status=4).stderr
    assert [path.read_bytes() for path in Path("out/tree").iterdir()] == [Path("tree/telling-name").read_bytes()]


def test_saving_again_heals_what_parity_could_not(headrace):
    headrace("init", "store", "--parity", "4+1")
    headrace("save", "store", "tree", "--name", "old")
    pack = max(Path("store/packs").iterdir(), key=lambda path: path.stat().st_size)
    os.truncate(pack, pack.stat().st_size // 5 * 4)
    overwrite(pack, 0.1, 0.11)
    headrace("repair", "store", status=4)
    headrace("save", "store", "tree", "--name", "new")
    assert headrace.json("repair", "store")["repaired"] == [{"path": f"packs/{pack.name}"}]
    headrace("restore", "store", "old", "out")
    assert survey("out/tree") == survey("tree")


def test_the_config_of_another_store_does_not_cost_the_key(headrace):
    for store in ("store", "other"):
        headrace("save", store, "tree", *KEY)
    put("store/config", Path("other/config").read_bytes())
    before = files_of("store")
    assert b"different stores" in headrace("repair", "store", *KEY, status=4).stderr
    assert files_of("store") == before
    os.remove("store/config")
    headrace("repair", "store", *KEY)


@pytest.mark.parametrize(
    ("parity", "range_named"),
    [("0+2", b"1 to 255"), ("4+0", b"1 to 255"), ("4+-1", b"1 to 255"), ("200+57", b"at most 256"), ("4", b"K+M")],
)
def test_impossible_parity_is_refused_with_the_range(headrace, parity, range_named):
    assert range_named in headrace("init", "store", "--parity", parity, status=2).stderr
    assert not Path("store").exists()
