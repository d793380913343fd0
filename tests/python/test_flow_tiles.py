"""Callbacks that are given tiles as NumPy, CuPy or PyTorch arrays."""

import gc
import importlib
import math
import threading
import time
import weakref
from types import SimpleNamespace

import numpy as np
import pytest
from flows import SCHEDULERS, TYPES, assert_all_same, assert_same, fails, noise, run_script, small_engine

from headrace.flow import map_tiles


@pytest.fixture(params=["default", "torch"])
def framework(request, device):
    name = request.param if request.param == "torch" else {"cpu": "numpy", "cuda": "cupy"}[device]
    module = importlib.import_module(name)
    return SimpleNamespace(
        module=module,
        tile_type=module.Tensor if name == "torch" else module.ndarray,
        map=lambda *arguments, **options: map_tiles(*arguments, framework=name if name == "torch" else None, **options),
    )


@pytest.mark.parametrize("shape", [(), (0, 3), (1501,), (37, 41), (7, 19, 23), (1, 900, 1)])
def test_tiles_cover_the_array_once_where_their_offsets_say(device, framework, shape):
    a, boxes = np.arange(math.prod(shape)).reshape(shape), []

    def note(tile, offset):
        assert isinstance(tile, framework.tile_type)
        boxes.append((offset, tuple(tile.shape), tile.tolist()))
        return tile + 1

    lazy = framework.map(note, small_engine(device).asarray(a), with_offset=True)
    assert not boxes
    assert_same(lazy.compute(), a + 1)
    visits = np.zeros(shape)
    for offset, lengths, values in boxes:
        box = tuple(slice(start, start + length) for start, length in zip(offset, lengths, strict=True))
        assert a[box].tolist() == values and 0 < a[box].nbytes <= 2048
        visits[box] += 1
    assert np.all(visits == 1)


def test_every_type_passes_through(device, framework):
    engine, cases = small_engine(device), {}
    for dtype in [*TYPES, np.dtype("c8"), np.dtype("c16")]:
        a = noise((37, 41), dtype)
        cases[dtype] = framework.map(lambda tile: tile, engine.asarray(a)), a
    assert_all_same(engine, cases)


@pytest.mark.parametrize("scheduler", SCHEDULERS)
def test_callbacks_between_built_in_operators_while_swapping(device, framework, scheduler):
    engine = small_engine(device, device_memory="48KiB", host_memory="16KiB", scheduler=scheduler)
    a, b = noise((70, 70), "i8"), noise((70, 70), "i2", seed=1)
    x = engine.asarray(a)
    y = framework.map(lambda p, q, r, s: p * q - r + s, x + 1, b, x.T, x.cumsum(0))
    z = framework.map(lambda p, q: p ^ q, y - y.max(0), y)
    expected = (a + 1) * b - a.T + a.cumsum(0)
    assert_all_same(engine, {"z": (z, (expected - expected.max(0)) ^ expected)})


def test_another_type_and_shape_along_whole_axes(device, framework):
    engine, a = small_engine(device), noise((7, 19, 23), "i4")
    x = engine.asarray(a)
    cases = {
        "compared": (framework.map(lambda tile: tile > 0, x, dtype=bool), a > 0),
        "widened": (framework.map(lambda tile: tile, x, dtype="f8"), a.astype("f8")),
        "rolled": (framework.map(lambda tile: framework.module.roll(tile, 2, 0), x, whole_axes=0), np.roll(a, 2, 0)),
        "thinned": (framework.map(lambda tile: tile[:, :, ::4], x, shape=(7, 19, 6), whole_axes=-1), a[:, :, ::4]),
        "a corner": (framework.map(lambda tile: tile[:1, :, :1], x, shape=(1, 19, 1), whole_axes=(0, 2)), a[:1, :, :1]),
        "unlike": (framework.map(lambda p, q: p - q, x, x.max(1, keepdims=True), whole_axes=1), a - a.max(1)[:, None]),
        "all at once": (framework.map(lambda tile: tile - tile.min(), x, whole_axes=range(3)), a - a.min()),
    }
    for name, case in cases.items():
        assert_all_same(engine, {name: case})
    assert_all_same(engine, cases)


def test_a_result_that_does_not_suit_its_tile(device, framework):
    x = small_engine(device).asarray(np.arange(2000))
    for function, words in [
        (lambda tile: None, "a NoneType"),
        (lambda tile: 1, "an? int"),
        (lambda tile: tile.sum(), r"the shape \[\]"),
        (lambda tile: tile[1:], "the shape"),
        (lambda tile: tile / 2, "float.* for int64; pass dtype="),
    ]:
        with fails("invalid_argument", words):
            framework.map(function, x).compute()
    assert int(x.max()) == 1999


def test_bad_arguments_fail_where_they_are_written():
    x = small_engine("cpu").asarray(np.zeros((4, 5)))
    for options in [{"shape": (4, 6)}, {"shape": 20}, {"whole_axes": 2}, {"framework": "cupy"}, {"dtype": "U1"}]:
        with fails("invalid_argument"):
            x.map_tiles(abs, **options)
    for others in [[x.T], [x.sum(0)], [x] * 32, [small_engine("cpu").asarray(np.zeros((4, 5)))]]:
        with fails("invalid_argument", "map_tiles"):
            map_tiles(max, x, *others)
    for arguments in [(x, abs), (abs,), (abs, np.zeros(3))]:
        with fails("unsupported", "map_tiles"):
            map_tiles(*arguments)


def test_numpy_tiles_cannot_be_written():
    x = small_engine("cpu").asarray(np.zeros(999)).keep()
    with pytest.raises(ValueError, match="read-only"):
        x.map_tiles(lambda tile: np.add(tile, 1, out=tile)).compute()
    assert float(x.max()) == 0


def test_calls_on_one_device_take_turns(device):
    busy, overlaps = threading.Lock(), []

    def slow(tile):
        alone = busy.acquire(blocking=False)
        overlaps.append(not alone)
        time.sleep(0.002)
        if alone:
            busy.release()
        return tile

    x = small_engine(device).asarray(np.zeros(3000))
    (x.map_tiles(slow) + (x + 1).map_tiles(slow)).compute()
    assert len(overlaps) > 10 and not any(overlaps)


def test_torch_modules_record_no_gradients(device):
    import torch

    layer, a = torch.nn.Linear(23, 5, device=device, dtype=torch.float64), noise((300, 23), "f8")
    recorded = []

    def forward(tile):
        recorded.append((result := layer(tile)).requires_grad)
        return result

    lazy = small_engine(device).asarray(a).map_tiles(forward, shape=(300, 5), whole_axes=1, framework="torch")
    np.testing.assert_allclose(lazy.compute(), layer(torch.from_numpy(a).to(device)).numpy(force=True), atol=1e-12)
    assert not any(recorded) and torch.is_grad_enabled()


def test_a_callback_is_let_go_with_its_array(device):
    def same(tile):
        return tile

    alive, x = weakref.ref(same), small_engine(device).asarray(np.zeros(999)).map_tiles(same)
    del same
    x.compute()
    assert alive() is not None
    del x
    assert alive() is None


def test_an_object_that_holds_an_array_mapped_by_its_own_method_is_collected():
    class Model:
        def __init__(self):
            self.result = small_engine("cpu").asarray(np.zeros(999)).map_tiles(self.step)

        def step(self, tile):
            return tile

    alive = weakref.ref(Model())
    gc.collect()
    assert alive() is None


def test_a_tile_that_is_kept_after_all_can_still_be_read(tmp_path):
    script = """
        engine, tiles = small_engine(), []
        engine.asarray(np.ones(9000)).map_tiles(lambda tile: tiles.append(tile) or tile).compute()
        del engine
        print(len([tile.tobytes() for tile in tiles]))
    """
    assert int(run_script("cpu", tmp_path, script).stdout) > 1


def test_callbacks_that_wait_and_allocate_on_a_gpu(gpu, tmp_path):
    script = """
        import cupy, torch

        def with_cupy(tile):
            assert cupy.cuda.get_current_stream().ptr != 0
            larger = cupy.ones(4 << 20, tile.dtype)
            one = int(larger[-1])
            cupy.cuda.get_current_stream().synchronize()
            del larger
            cupy.get_default_memory_pool().free_all_blocks()
            cupy.cuda.Device().synchronize()
            return tile.get() + one

        def with_torch(tile):
            assert tile.is_cuda and torch.cuda.current_stream() != torch.cuda.default_stream()
            one = torch.ones(4 << 20, dtype=tile.dtype, device="cuda")[-1].item()
            torch.cuda.empty_cache()
            torch.cuda.synchronize()
            return tile.cpu().pin_memory() + one

        a = np.arange(90 * 90).reshape(90, 90)
        x = small_engine(device_memory="32KiB", host_memory="16KiB").asarray(a)
        y = ((x * 2).map_tiles(with_cupy).T * 3).map_tiles(with_torch, framework="torch")
        assert np.array_equal((y - y.sum(0)).compute(), (b := (a * 2 + 1).T * 3 + 1) - b.sum(0))
    """
    run_script("cuda", tmp_path, script)


def test_slow_work_that_a_callback_queues_ends_before_its_tiles_are_reused(gpu):
    import torch

    def late(tile):
        torch.cuda._sleep(2_000_000)
        return tile + 1

    a = noise(20_000, "i4")
    x = small_engine("cuda", device_memory="24KiB", host_memory="16KiB").asarray(a)
    assert_same(((x * 3).map_tiles(late, framework="torch") * 5).compute(), (a * 3 + 1) * 5)


def test_a_cupy_kernel_of_the_users_own(gpu):
    import cupy

    kernel = cupy.ElementwiseKernel("int32 a, int32 b", "int32 c", "c = a ^ (b >> 3)", "mix")
    engine, a, b = small_engine("cuda"), noise((70, 90), "i4"), noise((70, 90), "i4", seed=1)
    assert_same(map_tiles(kernel, engine.asarray(a), b).compute(), a ^ (b >> 3))
    with fails("invalid_argument", "cupy or torch"):
        engine.asarray(a).map_tiles(abs, framework="numpy")
