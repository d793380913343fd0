"""What must come back exactly."""

import mmap
import os
import random
import resource
import socket
import stat
import struct
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import MIB, OBEDIENT, noise, put, survey

only_as_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def expect_round_trip(headrace, *options, **how):
    report = headrace.json("save", "store", "tree", *options, **how)
    restored = headrace("restore", "store", report["name"], "out", *options, **how)
    assert restored.stderr == b""
    assert survey("out/tree") == survey("tree")
    return report


def test_an_awkward_tree(headrace, device):
    for name in (
        b"plain",
        b"new\nline",
        b"\xff\xfe",
        b"-dash",
        b" space ",
        b"x" * 255,
        "é模型".encode(),
        b"back\\slash",
    ):
        put(b"tree/names/" + name, name * 1000)
    put("tree/empty", b"")
    put("tree/large", noise(20 * MIB))
    os.makedirs("tree/empty folder/inner")
    for name, target in (
        (b"good", b"names/plain"),
        (b"dangling", b"/no/\xff\nwhere"),
        (b"loop", b"loop"),
        (b"up", b".."),
    ):
        os.symlink(target, b"tree/" + name)
    os.link("tree/large", "tree/names/second name")
    os.link("tree/empty", "tree/empty folder/also empty")
    os.link("tree/good", "tree/good twin", follow_symlinks=False)
    os.mkfifo("tree/pipe")
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind("tree/socket")
    for path in ("tree/large", "tree/names"):
        os.setxattr(path, b"user.\xffkey", b"\0binary\xff")
        os.setxattr(path, "user.empty", b"")
    for mode in (0o400, 0o755, 0o4755, 0o2751, 0o1777):
        put(f"tree/modes/{mode:o}").chmod(mode)
    os.chmod("tree/names", 0o2555)
    times = {"large": -1_234_567_890_123_456_789, "empty": 0, "good": -1, "names": 9_000_000_000_999_999_999, "": 1}
    for name, time in times.items():
        os.utime(f"tree/{name}", ns=(0, time), follow_symlinks=False)

    report = expect_round_trip(headrace, "--device", device)
    assert report["device"] == device
    assert report["read_bytes"] == report["bytes"] - 20 * MIB, "a file with two names is read once"
    assert headrace.json("verify", "store", "--device", device)["sound"]


@pytest.mark.parametrize("seed", range(4))
def test_random_trees(headrace, seed):
    source = random.Random(seed)
    folders, files = [b"tree"], []
    os.mkdir("tree")
    for number in range(200):
        name = bytes(source.choice([*range(1, 47), *range(48, 256)]) for _ in range(source.randrange(9)))
        path = b"%s/%s%d" % (source.choice(folders), name, number)
        kind = source.randrange(8)
        if kind == 0:
            os.mkdir(path)
            folders.append(path)
        elif kind == 1:
            os.symlink(name or b".", path)
        elif kind == 2 and files:
            os.link(source.choice(files), path)
        else:
            put(path, noise(source.randrange(1 << source.randrange(19)), source.randrange(20)))
            os.chmod(path, 0o400 | source.randrange(0o1000))
            files.append(path)
        os.utime(path, ns=(0, source.randrange(-(2**60), 2**62)), follow_symlinks=False)
    expect_round_trip(headrace, "--threads", str(1 + 3 * seed))


def test_holes_and_a_size_past_4_gib(headrace, device):
    os.mkdir("tree")
    layouts = {"inner": ([0, 5 << 30], 0), "leading": ([MIB], 0), "trailing": ([0], 9 * MIB + 1), "all": ([], 1 << 40)}
    for name, (offsets, size) in layouts.items():
        with open(f"tree/{name}", "wb") as file:
            file.truncate(size)
            for offset in offsets:
                file.seek(offset)
                file.write(noise(300_000, offset))
    put("tree/written zeros", bytes(MIB))
    assert expect_round_trip(headrace, "--device", device)["read_bytes"] < 4 * MIB


@only_as_root
def test_owners_devices_and_privileged_attributes(headrace):
    program = put("tree/program")
    os.symlink("program", "tree/link")
    os.mknod("tree/null", stat.S_IFCHR | 0o640, os.makedev(1, 3))
    for number, name in enumerate(("program", "link", "null", "")):
        os.lchown(f"tree/{name}", 4_000_000_000 + number, 1234 + number)
    program.chmod(0o6755)
    os.setxattr(program, "security.capability", struct.pack("<5I", 0x02000000, 1 << 13, 0, 0, 0))
    os.setxattr("tree/link", "trusted.note", b"x", follow_symlinks=False)
    expect_round_trip(headrace)


def test_access_lists_and_read_only_folders_without_privilege(headrace):
    entries = ((0x01, 4, -1), (0x02, 6, 1234), (0x04, 4, -1), (0x10, 6, -1), (0x20, 0, -1))
    access_list = struct.pack("<I", 2) + b"".join(struct.pack("<HHi", *entry) for entry in entries)
    file = put("tree/locked/file")
    put("tree/locked/without a list")
    os.setxattr(file, "user.note", b"x")
    os.setxattr(file, "system.posix_acl_access", access_list)
    os.setxattr("tree/locked", "system.posix_acl_default", access_list)
    os.chmod("tree/locked", 0o500)
    expect_round_trip(headrace, prefix=OBEDIENT)
    assert headrace("restore", "store", "latest", "out", "--overwrite", prefix=OBEDIENT).stderr == b""
    assert survey("out/tree") == survey("tree")


def test_paths_longer_than_the_system_allows(headrace, tmp_path):
    def descend(top, make):
        os.chdir(tmp_path / top)
        for _ in range(30):
            if make:
                os.mkdir("d" * 200)
            os.chdir("d" * 200)

    os.mkdir("tree")
    descend("tree", make=True)
    os.setxattr(put("file"), "user.note", b"x")
    os.link("file", "twin")
    os.symlink("file", "link")
    expected = survey(".")
    os.chdir(tmp_path)
    headrace("save", "store", "tree")
    headrace("restore", "store", "latest", "out")
    descend("out/tree", make=False)
    assert survey(".") == expected


def test_many_files_with_few_descriptors(headrace):
    for number in range(1500):
        put(f"tree/{number % 300}/{number}", b"%d" % number)
    expect_round_trip(
        headrace, "--threads", "2", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (128, 128))
    )


def test_each_path_returns_by_its_last_component(headrace):
    put("some/where/file", b"1")
    put("other/folder/inner", b"2")
    put("here/mine", b"3")
    os.symlink("other/folder", "link")
    os.symlink("other/folder", "followed")
    paths = ("../some/where/file", "../other/folder/", ".", "../link", "../followed/")
    assert b"link is a symlink" in headrace("save", "../store", *paths, cwd="here").stderr
    headrace("restore", "store", "latest", "new/out")
    listing = subprocess.check_output(["find", "new/out", "-mindepth", "1", "-printf", "%P %y\n"], text=True)
    expected = "file f,folder d,folder/inner f,followed d,followed/inner f,here d,here/mine f,link l"
    assert sorted(listing.splitlines()) == expected.split(",")


def test_a_store_inside_the_tree_is_left_out(headrace):
    put("tree/file")
    for _ in range(2):
        assert headrace.json("save", "tree/deep/store", "tree")["files"] == 1
    headrace("restore", "tree/deep/store", "latest", "out")
    assert os.listdir("out/tree/deep") == []


def test_a_later_save_reads_only_what_changed_however_it_hides(headrace, on_disk):
    put("tree/still", noise(MIB))
    edited = put("tree/edited", b"a" * 1000)
    headrace("save", "store", "tree")
    for number in range(20):
        time = edited.stat().st_mtime_ns
        with edited.open("r+b") as file:
            file.write(b"%03d" % number)
        os.utime(edited, ns=(time, time))
        assert headrace.json("save", "store", "tree")["read_bytes"] == 1000
    unchanged = headrace.json("save", "store", "tree")
    assert (unchanged["read_bytes"], unchanged["new_bytes"], unchanged["bytes"]) == (0, 0, MIB + 1000)
    assert headrace.json("save", "store", "tree", "--reread")["read_bytes"] == MIB + 1000
    headrace("restore", "store", "latest", "out")
    assert survey("out/tree") == survey("tree")


@pytest.mark.parametrize("where", [".", "/dev/shm"])
@pytest.mark.parametrize("mapped_before", [True, False])
def test_an_edit_through_a_memory_map_is_noticed(headrace, where, mapped_before):
    with tempfile.NamedTemporaryFile(dir=where) as file:
        file.truncate(4096)
        if not mapped_before:
            headrace("save", "store", file.name)
        with mmap.mmap(file.fileno(), 0) as memory:
            for _ in range(2):
                memory[0] += 1
                name = headrace.json("save", "store", file.name)["name"]
                headrace("restore", "store", name, name)
                assert Path(name, Path(file.name).name).read_bytes() == memory[:]


def test_swapping_two_alike_files_is_noticed(headrace):
    for name in "ab":
        os.utime(put(f"{name}/tree/file", name.encode()), ns=(1, 1))
    headrace("save", "store", "a/tree")
    headrace("save", "store", "b/tree")
    headrace("restore", "store", "latest", "out")
    assert Path("out/tree/file").read_bytes() == b"b"
