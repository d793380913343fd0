"""The format's document is enough to read stores by: released ones, and those of today's product."""

import pytest
import reader
from exact import exact
from nodes import as_this_user, tree_in_snapshot
from product import Product
from reader.parity import crc64
from v1_contents import PASSWORD, python_states, states, trees


def assert_holds(store, expected_trees, expected_states):
    assert store.snapshots.keys() == expected_trees.keys() | expected_states.keys()
    for name, tree in expected_trees.items():
        assert tree_in_snapshot(store, name) == tree, name
    for name, state in expected_states.items():
        assert exact(store.state(name)) == exact(state), name

    for name, record in store.snapshots.items():
        entries = store.entries(name).values()
        counted = "array" if record.is_state else "file"
        sizes = [entry.content.size for entry in entries if entry.kind == counted]
        assert (record.counts[f"{counted}s"], record.counts["bytes"]) == (len(sizes), sum(sizes)), name
        assert record.is_state == (name in expected_states), name
        assert record.complete == all(entry.kind != "unsaved" for entry in entries), name


def test_it_reads_each_fixture(kind, read):
    assert_holds(read(kind), trees(kind), states(kind))


def test_it_reads_what_the_product_writes_today(kind, tmp_path):
    product = Product(tmp_path / "store", kind)
    product.init()
    for name, tree in trees(kind).items():
        product.save(name, tree)
    kept = python_states(kind)
    for name, state in kept.items():
        product.store.save(name, state)
    # So that gc writes packs and runs too.
    product.store.forget("runs/é/step-1")
    del kept["runs/é/step-1"]
    product.store.gc()

    written = {name: as_this_user(tree) for name, tree in trees(kind).items()}
    assert_holds(reader.Store(product.folder, PASSWORD.encode()), written, kept)


@pytest.mark.parametrize("kind", ["plain"])
@pytest.mark.parametrize(
    ("files", "place", "rule"),
    [
        ("config*", 9, "seal of HRconfig"),
        ("packs/*", -5, "seal of HRchunks"),
        ("packs/*", 0, "check of the stored bytes|size and hash"),
        ("index/*", 40, "just the chunks"),
        ("index/*", -5, "seal of HRlookup"),
        ("snapshots/*/*/twin", 9, "equals its twin"),
        ("retired/*", 9, "seal of HRretire"),
    ],
)
def test_it_notices_a_flipped_bit(folder, files, place, rule):
    for path in folder.glob(files):
        data = bytearray(path.read_bytes())
        data[place] ^= 1
        path.write_bytes(data)
    with pytest.raises(reader.Malformed, match=rule):
        reader.Store(folder)


@pytest.mark.parametrize("kind", ["parity"])
def test_it_notices_wrong_parity_under_a_right_check(folder):
    run = next(folder.glob("index/*"))
    data = bytearray(run.read_bytes())
    data[-4096] ^= 1
    data[-8:] = crc64(data[-4096:-8], crc64(run.name.encode()) ^ (len(data) // 4096 - 1)).to_bytes(8, "little")
    run.write_bytes(data)
    with pytest.raises(reader.Malformed, match="parity stripe"):
        reader.Store(folder)
