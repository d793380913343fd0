"""Today's product opens the stores that version 1 wrote."""

from datetime import datetime
from hashlib import sha256
from pathlib import Path

import pytest
from exact import exact
from nodes import IS_ROOT, as_this_user, file
from product import Product
from v1_contents import checkpoint, documents, oddities, states, trees

# A released fixture never changes. A new construct gets a new fixture.
DIGESTS = {
    "plain": "96739beb8bbaa5c45b6ab01ab42164be9afc86ae721d371e7ad9a48f76ff1eff",
    "encrypted": "889744e6cec242c379ff9d81d25e5a3a6e8b7203e6fb2333f8cd32da1fa1d92a",
    "parity": "86f3dd7f56a1d6e3586f09c963e3b8a067bb7f965d53e5fc24affb1e666e59b0",
    "encrypted_parity": "76af901c78a84a6999a60c9c7108c69e3469d4672a8142f6e6753551e6b3a37e",
}


@pytest.fixture
def product(folder, kind):
    opened = Product(folder, kind)
    with opened.store:
        yield opened


def everything_in(folder):
    return {path.relative_to(folder): path.is_file() and path.read_bytes() for path in folder.rglob("*")}


def assert_holds(product, expected_trees, expected_states):
    assert sorted(each.name for each in product.store.list()) == sorted(expected_trees | expected_states)
    for name, tree in expected_trees.items():
        saved = {path: node for path, node in tree.items() if node.kind != "unsaved"}
        assert product.restore(name) == as_this_user(saved), name
    for name, state in expected_states.items():
        assert exact(product.store.load(name)) == exact(state), name


def test_the_fixture_is_the_one_released(kind):
    assert sha256((Path(__file__).parent / "v1" / f"{kind}.tar.gz").read_bytes()).hexdigest() == DIGESTS[kind]


def test_every_snapshot_comes_back_and_no_byte_changes(product, kind):
    before = everything_in(product.folder)
    assert_holds(product, trees(kind), states(kind))
    assert everything_in(product.folder) == before

    report = product.store.verify()
    assert (report.sound, report.damaged, report.lost) == (True, (), ())
    # The note of damage is wrong, so verify removes it.
    assert everything_in(product.folder) == {
        path: data for path, data in before.items() if path.parent.name != "damaged"
    }


def test_the_list_says_what_the_records_do(product, kind, read):
    listed = {each["name"]: each for each in product.run("list")["snapshots"]}
    assert listed.keys() == read(kind).snapshots.keys()
    for name, record in read(kind).snapshots.items():
        facts = {"sequence": record.sequence, "complete": name != "incomplete", "readable": True}
        facts |= {"kind": "state" if name in states(kind) else "files", **record.counts}
        assert {key: listed[name][key] for key in facts} == facts, name
        assert datetime.fromisoformat(listed[name]["time"]).timestamp() == record.time // 10**9, name


def test_further_saves_build_on_it_and_gc_loses_nothing(product, kind):
    more_trees = {"more": documents() | {b"tree/new": file(b"new")}}
    more_states = {"runs/é/step-3": checkpoint(3)}
    report = product.save("more", more_trees["more"])
    # In the plain store the note of damage is on the documents' pack, so they are stored again.
    assert report["new_bytes"] == (report["bytes"] if kind == "plain" else len(b"new"))
    product.store.save("runs/é/step-3", checkpoint(3))

    assert any(product.folder.glob("packs/*.*"))
    product.store.gc()
    assert not any(product.folder.glob("packs/*.*"))
    assert product.store.verify().sound
    assert_holds(product, trees(kind) | more_trees, states(kind) | more_states)


@pytest.mark.skipif(not IS_ROOT, reason="only root makes devices")
@pytest.mark.parametrize("kind", ["plain"])
def test_devices_come_back(product):
    devices = {path: node for path, node in product.restore("oddities").items() if node.major_minor}
    assert devices == {path: oddities()[path] for path in (b"tree/block device", b"tree/character device")}
