"""The fixtures hold every construct of the format, so that no later version can drop one unnoticed."""

import pytest
from reader import folders, packs, shards
from reader.lists import contents
from reader.planes import split_planes
from reader.state import objects_in
from v1_contents import KINDS, forgotten


@pytest.fixture
def plain(read):
    return read("plain")


@pytest.fixture
def entries(plain):
    return [entry for name in plain.snapshots for entry in plain.entries(name).values()]


def copies_of(store, entry):
    chunks = [chunk for _, chunk in store.pieces(entry)]
    return [copy for copy in store.copies if store.chunks[copy.hash] in chunks]


def test_each_has_its_protection(kind, read):
    config = read(kind).files.config
    assert (config.locked_key is not None, config.parity) == KINDS[kind]


def test_each_has_every_codec_and_a_pack_of_several_rows(kind, read):
    store = read(kind)
    assert {copy.codec for copy in store.copies} == {packs.RAW, packs.ZSTD, packs.PLANES, packs.DELTA}
    data_stripes = (KINDS[kind][1] or (1,))[0]
    assert max(pack.file_size for pack in store.packs.values()) > 4096 * data_stripes


def test_each_has_a_retired_pack_that_waits_for_a_lease(kind, read):
    store = read(kind)
    (retired,) = (pack for pack in store.packs.values() if pack.retired_by)
    assert store.retirements == {retired.retired_by: [lease.partition(".")[0] for lease in store.leases]}
    assert len(store.leases) == 1
    assert len(store.copies) > len(store.chunks)


def test_each_has_a_tombstone_whose_chunks_remain(kind, read):
    store = read(kind)
    assert len(list(store.files.folder.glob("snapshots/*/*.forgotten/record"))) == 1
    ((_, data),) = forgotten()[b"tree/file"].runs
    assert data in store.chunks.values()


def test_each_has_an_index_of_all_its_packs(kind, read):
    store = read(kind)
    assert {pack for run in store.runs for pack in run.packs} == store.packs.keys()
    assert any(len(run.packs) > 1 for run in store.runs)


def test_a_run_has_several_buckets_and_blocks(plain):
    assert any(run.buckets > 1 and run.blocks > 1 for run in plain.runs)


def test_every_width_and_form_of_plane(plain):
    coded = [split_planes(copy.stored, copy.size) for copy in plain.copies if copy.codec == packs.PLANES]
    assert {len(planes) for planes in coded} == {1, 2, 4, 8}
    assert {form for planes in coded for form, _ in planes} == {"raw", "constant", "rans"}
    tables = [plane for planes in coded for form, plane in planes if form == "rans"]
    codes = b"".join(table[32 : 32 + int.from_bytes(table[:32]).bit_count()] for table in tables)
    assert min(codes) < 64 <= max(codes)


def test_files_of_arrays_are_planes_and_deltas(plain):
    for name, path, codec in [
        ("files/1", b"tree/table.npy", packs.PLANES),
        ("files/1", b"tree/model.safetensors", packs.PLANES),
        ("files/2", b"tree/model.safetensors", packs.DELTA),
    ]:
        assert codec in {copy.codec for copy in copies_of(plain, plain.entries(name)[path])}, (name, path)


def test_lists_of_every_low_level_and_holes(plain, entries):
    levels = {(entry.kind, entry.content.level) for entry in entries if entry.content and entry.content.size}
    assert levels >= {("file", 0), ("file", 1), ("file", 2), ("file", 3), ("folder", 2), ("array", 2)}
    holes = plain.entries("oddities")[b"tree/holes"]
    assert [chunk is None for _, chunk in plain.pieces(holes)] == [True, False, True]
    assert {entry.kind for entry in entries if entry.content and not entry.content.size} == {"file", "folder", "array"}


def test_every_kind_and_flag_of_entry(entries):
    assert {entry.kind for entry in entries} == set(folders.KINDS)
    for flag in folders.LINKED, folders.STAMPED, folders.HAS_ATTRIBUTES:
        assert any(entry.flags & flag for entry in entries), flag
    assert any(entry.modified < 0 for entry in entries)
    assert any("\ufffd" in entry.name.decode(errors="replace") for entry in entries)


def test_every_type_of_array_and_several_shards(entries):
    shardings = [entry.sharding for entry in entries if entry.sharding]
    assert {(each.type, each.width) for each in shardings} == set(shards.TYPES)
    assert {len(each.shards) for each in shardings} == {0, 1, 2}
    assert {len(each.shape) for each in shardings} == {0, 1, 2}


def test_every_tag_of_values(plain):
    nodes = objects_in(contents(plain.entries("values")[b"__metadata__"].content, plain.chunks))
    tagged = [node for node in nodes if next(iter(node), "").startswith("$")]
    assert {key for node in tagged for key in node} == {
        *("$array", "same", "from", "$dict", "$ordered", "metadata", "$counter", "$tuple", "$complex", "$int"),
        *("$float", "$bytes", "$bytearray", "$text", "$scalar", "hex", "about"),
    }
    assert {node["$float"] for node in tagged if "$float" in node} == {"inf", "-inf", "nan", "fff8000000000102"}


def test_state_without_values(plain):
    assert list(plain.entries("c++/bare")) == [b"field"]


def test_series_and_an_incomplete_snapshot(plain):
    assert {name.rpartition("/")[0] for name in plain.snapshots} == {"", "c++", "files", "runs/é"}
    assert [name for name, record in plain.snapshots.items() if not record.complete] == ["incomplete"]


def test_a_replaced_version_a_pending_witness_and_a_note_of_damage(plain):
    folder = plain.files.folder
    assert max(len(list(key.iterdir())) for key in folder.glob("snapshots/*")) == 2
    assert len(list(folder.glob("published/*.pending"))) == 1
    assert len(plain.damaged) == 1 and plain.damaged[0] in plain.packs
