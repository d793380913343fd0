"""Where lazy arrays come from and go to: files, and the memory of NumPy, PyTorch and CuPy."""

import gc
import itertools
import os
import weakref
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy
from flows import (
    BFLOAT16,
    TYPES,
    assert_all_same,
    assert_like_numpy,
    assert_same,
    fails,
    noise,
    open_files,
    small_engine,
)

import headrace

NPY_TYPES = [dtype for dtype in TYPES if dtype != BFLOAT16] + [np.dtype("c8"), np.dtype("c16")]
SHAPES = [(), (1,), (0,), (1501,), (37, 41), (700, 1), (3, 0), (7, 19, 23), (3, 1, 500)]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def write_npy(path, array, version=None):
    with open(path, "wb") as file:
        np.lib.format.write_array(file, array, version)
    return path


@pytest.mark.parametrize("version", [1, 2, 3])
def test_npy_of_every_version_order_and_shape(device, version):
    engine, cases = small_engine(device), {}
    for shape, order, dtype in itertools.product(SHAPES, "CF", ("<i2", ">f8")):
        a = noise(shape, dtype[1:])
        path = write_npy(f"{len(cases)}.npy", np.array(a, dtype, order=order), (version, 0))
        cases[shape, order, dtype] = engine.open(path), a
        cases[shape, order, dtype, "doubled"] = engine.open(Path(path)) * 2, a * 2
    assert_all_same(engine, cases)


@pytest.mark.parametrize("byte_order", "<>")
def test_npy_of_every_type_is_saved_as_numpy_would(device, byte_order):
    engine = small_engine(device)
    for dtype, order in itertools.product(NPY_TYPES, "CF"):
        a = np.frombuffer(noise(37 * 41 * dtype.itemsize, "?" if dtype.kind == "b" else "u1"), dtype).reshape(37, 41)
        stored = a if byte_order == "<" else a.byteswap().view(dtype.newbyteorder(">"))
        engine.save(engine.open(write_npy("in.npy", stored.copy(order))), "out.npy")
        saved = np.load("out.npy")
        assert (saved.dtype, saved.shape, saved.tobytes()) == (dtype, a.shape, a.tobytes())


def test_every_shape_is_saved(device):
    engine, arrays = small_engine(device), [noise(shape) for shape in SHAPES]
    engine.save_all({f"{at}.npy": engine.asarray(a).T + 1 for at, a in enumerate(arrays)})
    for at, a in enumerate(arrays):
        assert_same(np.load(f"{at}.npy"), a.T + 1)
        with open(f"{at}.npy", "rb") as file:
            np.lib.format.read_array(file)
            assert file.tell() == os.path.getsize(file.name)


@pytest.mark.parametrize("tile_size", ["1MiB", None])
def test_files_of_megabytes_with_odd_edges(device, tile_size):
    engine = small_engine(device, device_memory="8MiB", host_memory="4MiB", tile_size=tile_size)
    a = noise((1531, 1531), "i4")
    x, y = engine.open(write_npy("a.npy", a)), engine.open(write_npy("b.npy", a.astype(">i4", order="F")))
    engine.save(x + y.T * y, "c.npy")
    assert_same(np.load("c.npy"), a + a.T * a)


def test_complex_numbers_pass_through_but_have_no_arithmetic():
    x = small_engine("cpu").open(write_npy("a.npy", noise(5, "c8")))
    for use in (lambda: x + 1, lambda: abs(x), x.sum, lambda: x @ x, lambda: x.astype("f4"), lambda: x.convolve([1])):
        with fails("unsupported", "complex64"):
            use()


def test_safetensors(device):
    tensors = {str(dtype): noise((19, 23), dtype) for dtype in TYPES}
    tensors |= {"number": noise(()), "empty": noise((0, 3)), "cube/ü": noise((7, 19, 23))}
    safetensors.numpy.save_file(tensors, "many.safetensors", {"format": "np"})
    safetensors.numpy.save_file({"only": noise(999)}, "one.safetensors")
    engine = small_engine(device)
    cases = {name: (engine.open("many.safetensors", name), a) for name, a in tensors.items()}
    assert_all_same(engine, cases | {"only": (engine.open("one.safetensors"), noise(999))})
    with fails("invalid_argument", "name a tensor"):
        engine.open("many.safetensors")
    with fails("not_found", "'absent'.*'only'"):
        engine.open("one.safetensors", "absent")


def test_raw_files_at_any_offset(device):
    data = noise(30_000, "u1").tobytes()
    Path("raw").write_bytes(data)
    engine, cases = small_engine(device), {}
    for offset, (dtype, shape) in itertools.product((0, 1, 13, 4096, 4097), [("u1", 9000), ("i8", (7, 19, 23))]):
        expected = np.frombuffer(data, dtype, np.prod(shape), offset).reshape(shape)
        cases[offset, dtype] = engine.open("raw", dtype=dtype, shape=shape, offset=offset) + 1, expected + 1
    cases["last"] = engine.open("raw", dtype="u1", shape=(), offset=29_999), np.uint8(data[-1])
    cases["none"] = engine.open("raw", dtype="u1", shape=0, offset=30_000), np.empty(0, "u1")
    assert_all_same(engine, cases)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"dtype": "u1", "shape": 101}, "truncated"),
        ({"dtype": "u1", "shape": 100, "offset": 1}, "truncated"),
        ({"dtype": "u1", "shape": 0, "offset": 2**64 - 1}, "truncated"),
        ({"dtype": "u1", "shape": (2**40, 2**40)}, "invalid_argument"),
        ({"dtype": "u1", "shape": -1}, "invalid_argument"),
        ({"dtype": "u1", "shape": 1, "offset": -1}, "invalid_argument"),
        ({"dtype": "u1", "shape": (1, 1, 1, 1)}, "unsupported"),
        ({"dtype": ">i4", "shape": 1}, "invalid_argument"),
        ({"dtype": "U3", "shape": 1}, "invalid_argument"),
        ({"dtype": "u1"}, "invalid_argument"),
        ({"offset": 4}, "invalid_argument"),
        ({}, "invalid_argument"),
    ],
)
def test_a_raw_file_must_hold_what_is_asked(options, code):
    Path("raw").write_bytes(bytes(100))
    with fails(code):
        small_engine("cpu").open("raw", **options)


def test_what_cannot_be_opened_is_named():
    engine = small_engine("cpu")
    os.mkdir("folder")
    os.mkfifo("pipe")
    Path("nothing.npy").touch()
    os.truncate(write_npy("short.npy", np.zeros(100)), 900)
    np.savez("zipped.npz", a=np.zeros(3))
    codes = {"absent.npy": "not_found", "short.npy": "truncated"}
    codes |= dict.fromkeys(["folder", "pipe", "nothing.npy", "zipped.npz"], "invalid_argument")
    for name, a in {"text": np.array(["a"]), "record": np.zeros(2, "i4,f4"), "four": np.zeros((2, 2, 2, 2))}.items():
        codes[write_npy(f"{name}.npy", a)] = "unsupported"
    for path, code in codes.items():
        with fails(code, path):
            engine.open(path)


def test_an_input_is_held_only_while_in_use(device):
    engine, a = small_engine(device), noise(999)
    x = engine.open(write_npy("a.npy", a))
    os.unlink("a.npy")
    (kept,) = engine.keep(x + 1)
    assert open_files(".")
    del x
    assert not open_files(".")
    assert_same(kept.compute(), a + 1)


def test_saving_over_an_input(device):
    engine, a = small_engine(device), noise((150, 150), "i4")
    old = engine.open(write_npy("a.npy", a))
    os.chmod("a.npy", 0o640)
    engine.save(old.T + old, "a.npy")
    assert_all_same(engine, {"new": (engine.open("a.npy"), a.T + a), "old": (old, a)})
    engine.save(engine.open("a.npy").sum(0), "a.npy")
    assert_same(np.load("a.npy"), (a.T + a).sum(0))
    assert os.listdir() == ["a.npy"] and os.stat("a.npy").st_mode & 0o777 == 0o640


def test_two_inputs_change_places(device):
    engine, a, b = small_engine(device), noise(5000), noise((40, 50), "i2")
    engine.save_all({"b.npy": engine.open(write_npy("a.npy", a)), Path("a.npy"): engine.open(write_npy("b.npy", b))})
    assert_same(np.load("a.npy"), b)
    assert_same(np.load("b.npy"), a)


def test_saving_through_links(device):
    engine = small_engine(device)
    os.mkdir("real")
    os.symlink("a.npy", "real/near.npy")
    os.symlink("real/near.npy", "far.npy")
    engine.save(engine.asarray([1, 2]), "far.npy")
    engine.save(engine.open("far.npy") + 1, "far.npy")
    assert np.load("real/a.npy").tolist() == [2, 3]
    assert os.path.islink("far.npy") and os.path.islink("real/near.npy")


@pytest.mark.parametrize("name", ["no suffix", "ü.npy", os.fsdecode(b"\xff.npy"), "n" * 255], ids=range(4))
def test_any_name_will_do(name):
    engine = small_engine("cpu")
    engine.save(engine.asarray([1, 2]), name)
    assert os.listdir() == [name] and engine.open(name).compute().tolist() == [1, 2]


def test_save_all_computes_what_is_shared_once(device):
    engine, a, seen = small_engine(device), noise((100, 100), "i4"), []
    x = engine.open(write_npy("a.npy", a)).map_tiles(lambda tile: seen.append(tile.size) or tile * 3)
    report = engine.save_all({"x.npy": x, "again.npy": x, "sum.npy": x.sum(), "more.npy": x + 1})
    for name, expected in {"x": a * 3, "again": a * 3, "sum": (a * 3).sum(), "more": a * 3 + 1}.items():
        assert_same(np.load(f"{name}.npy"), expected)
    assert (sum(seen), report.read_bytes) == (a.size, a.nbytes)


@pytest.mark.parametrize("bad", ["absent/b.npy", "folder", "folder/", "pipe", "loop", "", "./good.npy", "n" * 256])
def test_one_bad_destination_saves_nothing(bad):
    engine = small_engine("cpu")
    os.mkdir("folder")
    os.mkfifo("pipe")
    os.symlink("loop", "loop")
    with pytest.raises(headrace.Error):
        engine.save_all({"good.npy": engine.asarray([1]), bad: engine.asarray([2])})
    assert sorted(os.listdir()) == ["folder", "loop", "pipe"] and not open_files(".")


@pytest.mark.parametrize("dtype", [BFLOAT16, ml_dtypes.float8_e4m3fn])
def test_types_that_npy_lacks_are_computed_but_not_saved(device, dtype):
    engine, a = small_engine(device), noise((37, 41)).astype(dtype)
    assert_same(engine.asarray(a).T.compute(), a.T)
    with fails("unsupported", "convert it first"):
        engine.save(engine.asarray(a), "a.npy")
    assert not os.listdir()


VIEWS = {
    "every other": lambda a: a[::2, ::3, 1::2],
    "a box": lambda a: a[1:6, 3:-3, 5:20],
    "reversed": lambda a: a[::-1, :, ::-1],
    "reversed rows": lambda a: a[2, ::-1],
    "turned": lambda a: a.transpose(2, 0, 1)[3:, ::-2],
    "a column": lambda a: a[:, 3, 4],
    "a diagonal": lambda a: a.diagonal(0, 1, 2),
    "one element": lambda a: a[1, 2, 3, ...],
    "nothing": lambda a: a[:, 5:5],
    "a broadcast row": lambda a: np.broadcast_to(a[0, 0], (3, 50, 23)),
    "a broadcast column": lambda a: np.broadcast_to(a[0, :, :1], (19, 300)),
    "a broadcast number": lambda a: np.broadcast_to(a[1, 1, 1], (40, 50)),
    "windows": lambda a: np.lib.stride_tricks.sliding_window_view(a[0].ravel(), 30),
    "not aligned": lambda a: np.frombuffer(b"?" + a.tobytes(), a.dtype, offset=1),
}


@pytest.mark.parametrize("dtype", ["u1", "i4", "i8"])
def test_numpy_views(device, dtype):
    engine, cases = small_engine(device, tile_size=500), {}
    for name, view in VIEWS.items():
        a = view(noise((7, 19, 23), dtype))
        cases |= {name: (engine.asarray(a), a), (name, "sum"): ((engine.asarray(a) ^ 5).sum(), (a ^ 5).sum())}
    assert_all_same(engine, cases)


def test_a_field_of_records(device):
    records = np.zeros(999, "u1,f8")
    records["f1"] = noise(999, "f8")
    assert_like_numpy(small_engine(device), {"negated": np.negative}, records["f1"])


def test_random_views(device):
    engine, random, cases = small_engine(device, tile_size=300), np.random.default_rng(0), {}
    for case in range(150):
        parts = (slice(random.integers(4), None, random.integers(1, 4)) for _ in range(3))
        a = np.flip(noise((9, 14, 25), "i2")[tuple(parts)], np.flatnonzero(random.integers(2, size=3)))
        a = a.transpose(random.permutation(3))[(0,) * random.integers(3)]
        cases[case] = engine.asarray(a), a
    assert_all_same(engine, cases)


def test_lists_numbers_and_mapped_files(device):
    engine = small_engine(device)
    mapped = np.load(write_npy("a.npy", noise((40, 50))), mmap_mode="r")
    given = [[[1, 2], [3, 4]], (1.5, 2), 3, True, np.float16(2), [], mapped]
    assert_all_same(engine, {at: (engine.asarray(each), np.asarray(each)) for at, each in enumerate(given)})


def test_a_view_holds_its_array_only_while_in_use(device):
    a = np.arange(5000)
    alive, x = weakref.ref(a), small_engine(device).asarray(a) + 1
    del a
    gc.collect()
    assert alive() is not None
    assert_same(x.compute(), np.arange(1, 5001))
    del x
    assert alive() is None


def test_out_is_filled_and_nothing_beside_it(device):
    engine, a, room = small_engine(device), noise((37, 41)), np.zeros((3, 41, 37), "f4")
    x, middle, number = engine.asarray(a), room[1], np.zeros((), "f4")
    results = engine.compute(x.T, x.max(), x, out=[middle, number, None])
    assert results[0] is middle and results[1] is number and number == a.max()
    assert_same(room, np.stack([np.zeros_like(a.T), a.T, np.zeros_like(a.T)]))
    assert_same(results[2], a)


def test_out_must_suit():
    engine, a = small_engine("cpu"), np.ones((4, 4))
    x, other, frozen = engine.asarray(a), np.zeros((4, 4)), np.zeros((4, 4))
    frozen.flags.writeable = False
    for out in (np.zeros(16), np.zeros((4, 4), "i8"), np.zeros((4, 8))[:, ::2], other.T, frozen, a):
        before = out.copy()
        with pytest.raises(headrace.Error):
            (x + 1).compute(out)
        assert_same(out, before)
    with fails("invalid_argument", "overlaps"):
        engine.compute(x + 1, x + 2, out=[other, other])


def tensor_views(tensor):
    return [tensor, tensor.permute(2, 0, 1), tensor[1:, 2:-3, 4:20], tensor[3].T, tensor[::2, ::3], tensor[1, 2, 3]]


@pytest.mark.parametrize("place", ["host", "pinned", "device"])
def test_torch_tensors_in_and_out(device, place):
    import torch

    if device == "cpu" and place != "host":
        pytest.skip("there is only host memory")
    move = {"host": torch.clone, "pinned": torch.Tensor.pin_memory, "device": torch.Tensor.cuda}[place]
    engine = small_engine(device)
    for dtype in (torch.float32, torch.bfloat16, torch.int64):
        for view in tensor_views(move(torch.from_numpy(noise((7, 19, 23)) * 9).to(dtype))):
            out = move(torch.zeros(view.shape, dtype=dtype))
            assert (engine.asarray(view) * 2).compute(out) is out
            assert torch.equal(out, view * 2)
    (engine.asarray(move(torch.ones(99, 99))) * 2).compute(move(torch.zeros(99, 99)))
    through_host = 99 * 99 * 4 if place == "host" else 0
    assert device == "cpu" or engine.last_report.read_bytes == engine.last_report.written_bytes == through_host


def test_torch_tensors_whose_memory_is_not_their_value(device):
    import torch

    engine, z = small_engine(device), torch.from_numpy(noise((30, 40), "c8")).to(device)
    cases = {
        "conjugate": (engine.asarray(z.conj()), z.cpu().numpy().conj()),
        "parameter": (engine.asarray(torch.nn.Parameter(z.real.clone())) + 1, z.cpu().numpy().real + 1),
        "operand": (engine.asarray(np.ones(40, "f4")) * z.imag.contiguous(), z.cpu().numpy().imag),
    }
    assert_all_same(engine, cases)


def test_cupy_arrays_in_and_out(gpu):
    import cupy

    engine, a = small_engine("cuda"), noise((7, 19, 23), "i4")
    on_gpu = cupy.asarray(a)
    for view in (lambda each: each, np.transpose, VIEWS["a box"], VIEWS["one element"], lambda each: each[::2, ::3]):
        given = view(on_gpu)
        out = cupy.zeros(given.shape, "i4")
        assert (engine.asarray(given) + 1).compute(out) is out
        assert_same(out.get(), view(a) + 1)
    engine.save((engine.asarray(a) * on_gpu).sum(1), "a.npy")
    assert_same(np.load("a.npy"), (a * a).sum(1))
    with fails("unsupported", "packed rows"):
        engine.asarray(on_gpu[:, :, ::-1])
    with fails("invalid_argument", "not one of the engine's devices"):
        small_engine("cpu").asarray(on_gpu)


def test_work_queued_on_a_gpu_array_comes_first(gpu):
    import torch

    engine = small_engine("cuda")
    (engine.asarray(torch.zeros(5000, device="cuda")) + 1).compute()
    with torch.cuda.stream(torch.cuda.Stream()):
        tensor, out = torch.zeros(2, 5000, device="cuda")
        torch.cuda._sleep(200_000_000)
        tensor += 1
        x = engine.asarray(tensor) + 1
        assert float(x.min()) == 2
        torch.cuda._sleep(200_000_000)
        out.fill_(-1)
        x.compute(out)
        assert out.eq(2).all()
