"""Names, series, listing, comparing and forgetting."""

import os
import re
import subprocess
from pathlib import Path

import pytest
from helpers import MIB, OBEDIENT, built, noise, put, survey


def save(headrace, name, *options, **how):
    put("tree/file", name.encode())
    return headrace.json("save", "store", "tree", "--name", name, *options, **how)


def restored(headrace, name):
    headrace("restore", "store", name, "out", "--overwrite")
    return Path("out/tree/file").read_text()


def test_labels_are_made_from_the_time_and_never_collide(headrace):
    put("tree/file")
    lines = [headrace("save", "store", "tree").stdout.decode() for _ in range(3)]
    for line, name in zip(lines, headrace.names(), strict=True):
        assert re.fullmatch(r"\d{4}-\d\d-\d\dT\d{6}Z(-\d)?", name)
        assert re.fullmatch(rf"saved {name}: 1 file, 4 B; read \d B, new \d B, stored .* on cpu\)\n", line)
    assert save(headrace, "run/")["name"].startswith("run/2")
    assert headrace("save", "store", "tree", "--quiet").stdout == b""


def test_series_keep_to_themselves_and_go_by_order_of_saving(headrace):
    for name in ("a/9", "b/1", "plain", "a/10", "a/deep/1", "a/1"):
        save(headrace, name)
    latest = [restored(headrace, name) for name in ("a/latest", "b/latest", "latest", "a/deep/latest")]
    assert latest == ["a/1", "b/1", "plain", "a/deep/1"]
    assert headrace.json("forget", "store", "--keep-last", "1")["forgotten"] == []
    assert headrace.json("forget", "store", "--keep-last", "1", "--series", "a", "--dry-run")["forgotten"] == [
        "a/9",
        "a/10",
    ]
    assert len(headrace.names()) == 6
    headrace("forget", "store", "--keep-last", "2", "--series", "a")
    assert headrace.names() == ["plain", "a/10", "a/1", "a/deep/1", "b/1"]


def test_the_parent_comes_from_the_series_unless_it_is_named(headrace, on_disk):
    put("tree/file")
    steps = (["a/1"], ["a/2"], ["b/1"], ["c/1", "--parent", "a/latest"])
    assert [headrace.json("save", "store", "tree", "--name", *step)["read_bytes"] for step in steps] == [4, 0, 4, 0]


def test_replacing_makes_a_name_the_newest(headrace):
    save(headrace, "one")
    save(headrace, "two")
    put("tree/extra")
    save(headrace, "one", "--replace")
    assert headrace.names() == ["two", "one"]
    assert "tree/extra" in headrace.paths("one")


def test_an_incomplete_snapshot_never_displaces_a_complete_one(headrace):
    save(headrace, "whole")
    put("tree/secret").chmod(0)
    for name in ("part-1", "part-2"):
        assert not save(headrace, name, status=3, prefix=OBEDIENT)["complete"]
    assert save(headrace, "whole", "--replace", status=3, prefix=OBEDIENT)["name"] == "whole.incomplete"
    assert b"took 'whole'" in headrace("restore", "store", "latest", "out").stderr
    assert b"took 'whole'" in headrace("list", "store", "latest").stderr
    assert b"name the one to forget" in headrace("forget", "store", "latest", status=2).stderr
    assert b"was not saved" in headrace("restore", "store", "part-1", "out", "--only", "tree/secret", status=1).stderr
    headrace("forget", "store", "--keep-last", "1")
    assert headrace.names() == ["whole", "whole.incomplete"]
    assert headrace.paths("whole") == ["tree", "tree/file"]


def test_gc_frees_what_only_forgotten_snapshots_held(headrace, device):
    put("tree/kept", noise(3 * MIB, 1))
    put("tree/dropped", noise(5 * MIB, 2))
    save(headrace, "old")
    os.remove("tree/dropped")
    save(headrace, "new")
    headrace("forget", "store", "old")
    before = survey("store")
    assert headrace.json("gc", "store", "--dry-run")["freed_bytes"] == pytest.approx(5 * MIB, rel=0.02)
    assert survey("store") == before
    assert headrace.json("gc", "store", "--device", device)["freed_bytes"] == pytest.approx(5 * MIB, rel=0.02)
    assert headrace.json("verify", "store")["stored_bytes"] == pytest.approx(3 * MIB, rel=0.02)
    headrace("restore", "store", "new", "out")
    assert survey("out/tree") == survey("tree")


def test_an_insertion_costs_a_chunk_or_two(headrace):
    data = noise(40 * MIB)
    put("tree/file", data)
    headrace("save", "store", "tree")
    put("tree/file", data[: 17 * MIB] + b"!" + data[17 * MIB :])
    assert 0 < headrace.json("save", "store", "tree")["stored_bytes"] < 400_000


@pytest.mark.parametrize(
    ("patterns", "gone"),
    [
        (["*.log"], ["a.log", "sub/b.log"]),
        (["[a,x].log"], ["a.log"]),
        (["cache"], ["cache", "sub/cache", "sub/cache/c"]),
        (["cache/"], ["sub/cache", "sub/cache/c"]),
        (["sub/*.log", "tree/cache"], ["sub/b.log", "cache"]),
        (["**/cache/**"], ["sub/cache/c"]),
        (["/cache"], ["cache"]),
        (["./sub/cache"], ["sub/cache", "sub/cache/c"]),
        (["*tree*", "tree", "*/tree/*", "tmp/*", "*test*"], []),
        (["{here}/tree/a.log"], ["a.log"]),
    ],
)
def test_exclusions(headrace, patterns, gone):
    for name in ("a.log", "cache", "sub/b.log", "sub/cache/c"):
        put(f"tree/{name}")
    headrace("save", "store", "tree")
    everything = set(headrace.paths())
    options = [word for pattern in patterns for word in ("--exclude", pattern.format(here=os.getcwd()))]
    headrace("save", *options, "store", os.path.abspath("tree"))
    assert everything - set(headrace.paths()) == {f"tree/{name}" for name in gone}


def test_restoring_only_some_paths(headrace):
    for name in ("a/1", "a/2", "b/1", "b/2"):
        put(f"tree/{name}", name.encode())
    os.link("tree/a/1", "tree/b/linked")
    headrace("save", "store", "tree")
    os.makedirs("out/tree", 0o700)
    report = headrace.json("restore", "store", "latest", "out", "--only", "tree/b/", "--only", "./tree/a/2")
    assert report["files"] == 4
    assert os.stat("out/tree").st_mode & 0o777 == 0o700, "a folder that is only passed through stays as it is"
    assert os.listdir("out/tree/a") == ["2"]
    assert survey("out/tree/b") == survey("tree/b")


def test_diff(headrace):
    for name in ("same", "edited", "chmod", "gone/inner", "retyped"):
        put(f"tree/{name}")
    headrace("save", "store", "tree", "--name", "one")
    put("tree/edited", b"more")
    os.chmod("tree/chmod", 0o700)
    os.rename("tree/gone", "tree/new")
    os.remove("tree/retyped")
    os.mkdir("tree/retyped")
    headrace("save", "store", "tree", "--name", "two")
    lines = [" ".join(line.split()) for line in headrace("diff", "store", "one", "two").stdout.decode().splitlines()]
    assert lines == [
        "metadata tree",
        "metadata tree/chmod",
        "modified tree/edited",
        "removed tree/gone",
        "removed tree/gone/inner",
        "added tree/new",
        "added tree/new/inner",
        "modified tree/retyped",
    ]
    assert [f"{c['kind']} {c['path']}" for c in headrace.json("diff", "store", "one", "two")["changes"]] == lines
    assert headrace.json("diff", "store", "one", "one") == {"changes": []}


def test_odd_names_are_escaped_in_text_and_exact_in_json(headrace):
    put(b"tree/\x1b[2J\n\xff").chmod(0o4754)
    headrace("save", "store", "tree")
    line = headrace("list", "store", "latest").stdout.decode().splitlines()[1]
    assert line.startswith("-rwsr-xr--") and line.endswith("tree/\\x1b[2J\\x0a\\xff")
    folder, file = headrace.json("list", "store", "latest")["entries"]
    assert "path_hex" not in folder
    assert bytes.fromhex(file["path_hex"]) == b"tree/\x1b[2J\n\xff"


@pytest.mark.parametrize(("folder_mode", "modes"), [(0o755, {0o700, 0o600}), (0o2775, {0o2770, 0o660})])
def test_the_stores_folder_decides_who_may_use_it(headrace, folder_mode, modes):
    os.mkdir("store")
    owner = (1234, 1234) if os.geteuid() == 0 else (os.geteuid(), os.getegid())
    os.chown("store", *owner)
    os.chmod("store", folder_mode)
    for umask in (0o077, 0):
        save(headrace, str(umask), umask=umask)
    inside = [facts for name, facts in survey("store").items() if name]
    assert {facts["mode"] & 0o7777 for facts in inside} == modes
    assert {facts["owner"] for facts in inside} == {owner}


def test_no_word_is_lost_on_the_way_in(headrace):
    names = ["++", "--a=", "-x", "[a,b]", "list"]
    for name in names:
        put(name)
    headrace("save", "--name=", "store", "++", "list", "[a,b]", "--", "--a=", "-x")
    assert headrace.paths() == names


def test_a_new_store_is_private_and_a_copied_read_only_one_restores(headrace):
    headrace("init", "store")
    assert os.stat("store").st_mode & 0o077 == 0
    assert headrace.json("list", "store") == {"snapshots": []}
    save(headrace, "one")
    subprocess.run("find store -empty -delete && chmod -R a-w store", shell=True, check=True)
    headrace("verify", "store", prefix=OBEDIENT)
    headrace("restore", "store", "one", "out", prefix=OBEDIENT)
    subprocess.run(["chmod", "-R", "u+w", "store"], check=True)
    save(headrace, "two")


@pytest.mark.parametrize("device", ["cuda:0"], indirect=True)
def test_the_simulation_example_resumes_bit_for_bit(headrace, device):
    heat = built("examples/heat")
    whole = subprocess.check_output([heat, "whole", "1700"], text=True, timeout=120).splitlines()
    subprocess.run([heat, "store", "1200"], check=True, timeout=120)
    assert subprocess.check_output([heat, "store", "1700"], text=True, timeout=120).splitlines() == [
        "resumed at step 1000",
        *whole,
    ]


def test_copy_moves_a_snapshot_of_files_and_sends_only_what_is_missing(headrace):
    put("tree/shared", noise(MIB))
    headrace("save", "store", "tree", "--name", "run/1")
    put("tree/own", noise(100_000, 1))
    headrace("save", "store", "tree", "--name", "run/2")
    assert headrace.json("copy", "store", "run/1", "other")["stored_bytes"] > MIB
    assert 100_000 < headrace.json("copy", "store", "run/latest", "other")["stored_bytes"] < 110_000
    assert headrace.json("copy", "store", "run/2", "store")["stored_bytes"] == 0
    headrace("restore", "other", "run/latest", "out")
    assert survey("out/tree") == survey("tree")
    headrace("copy", "store", "absent", "third", status=1)
    assert not os.path.exists("third")
