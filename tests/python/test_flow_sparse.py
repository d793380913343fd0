"""Sparse matrices, against SciPy."""

import gc
import re
import weakref

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from flows import (
    BFLOAT16,
    SCHEDULERS,
    TIGHT,
    TYPES,
    assert_all_same,
    assert_same,
    fails,
    noise,
    run_example,
    small_engine,
    whole_numbers,
)
from matrices import assert_like_scipy, bytes_for_a_product, products, scattered

import headrace.flow

SCIPY_TYPES = [dtype for dtype in TYPES if dtype not in (np.dtype("f2"), BFLOAT16)]
FORMATS = ["csr", "csc", "coo", "bsr", "dia", "dok", "lil"]


pytestmark = pytest.mark.usefixtures("own_folder", "within_deadline")


@pytest.mark.parametrize("kind", ["array", "matrix"])
@pytest.mark.parametrize("form", FORMATS)
def test_every_format(device, form, kind):
    assert_like_scipy(small_engine(device), getattr(scipy.sparse, f"{form}_{kind}")(scattered((40, 56), 700)))


def test_blocks_and_diagonals(device):
    engine = small_engine(device)
    assert_like_scipy(engine, scattered((40, 60), 300).tobsr((4, 3)))
    assert_like_scipy(engine, scipy.sparse.dia_array((whole_numbers((3, 70)), [-30, 0, 45]), (40, 60)))


@pytest.mark.parametrize("index", ["i4", "i8", "u4", "u8"])
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_index_types(device, form, index):
    reference = scattered((90, 70), 2000).asformat(form)
    matrix, engine = reference.copy(), small_engine(device)
    if form == "coo":
        matrix.coords = tuple(each.astype(index) for each in matrix.coords)
    else:
        matrix.indptr, matrix.indices = matrix.indptr.astype(index), matrix.indices.astype(index)
    assert_all_same(engine, products(engine.sparse(matrix), reference))


@pytest.mark.parametrize("dtype", SCIPY_TYPES, ids=str)
def test_every_value_type_with_every_operand_type(device, dtype):
    engine, matrix = small_engine(device), scattered((30, 40), 900, dtype).tocsr()
    sparse, vectors = engine.sparse(matrix), [whole_numbers(40, other) for other in SCIPY_TYPES]
    assert_all_same(engine, products(sparse, matrix) | {x.dtype: (sparse @ x, matrix @ x) for x in vectors})


@pytest.mark.parametrize("dtype", ["i1", "u2", "i4", "i8", "u8"])
def test_integers_wrap(device, dtype):
    engine, matrix, x = small_engine(device), scattered((5, 900), 4000, dtype).tocsr(), noise(900, dtype)
    matrix.data = noise(matrix.nnz, dtype, 1)
    assert_same((engine.sparse(matrix) @ x).compute(), matrix @ x)


@pytest.mark.parametrize("dtype", [np.dtype("f2"), BFLOAT16], ids=str)
def test_short_floats_are_rounded_once(device, dtype):
    matrix, x = abs(scattered((4, 3000), 9000).tocsr()), abs(whole_numbers(3000)) / 4
    sparse = small_engine(device).sparse(matrix).astype(dtype)
    assert_same((sparse @ x.astype(dtype)).compute(), (matrix @ x).astype(dtype))


def test_a_row_is_summed_in_64_bits(device):
    matrix = scipy.sparse.csr_array(np.array([[1e8, 1, -1e8, 1]], "f4"))
    assert_same((small_engine(device).sparse(matrix) @ np.ones(4, "f4")).compute(), np.array([2], "f4"))


@pytest.mark.parametrize("form", ["csr", "csc"])
def test_duplicates_and_unsorted_indices_are_left_as_they_are(device, form):
    indices, values = np.random.default_rng(0).integers(50, size=5000, dtype="i4"), whole_numbers(5000)
    matrix = getattr(scipy.sparse, f"{form}_array")((values.copy(), indices.copy(), np.arange(0, 5001, 100)), (50, 50))
    engine = small_engine(device)
    assert engine.sparse(matrix).nnz == 5000
    assert_like_scipy(engine, matrix)
    assert np.array_equal(matrix.indices, indices) and np.array_equal(matrix.data, values)


def test_reading_the_matrix_in_scipy_does_not_change_the_product(device):
    """Many of SciPy's methods first merge duplicates, in place."""
    indices, x = np.random.default_rng(0).integers(50, size=5000, dtype="i4"), whole_numbers(50)
    matrix = scipy.sparse.csr_array((whole_numbers(5000), indices, np.arange(0, 5001, 100, dtype="i4")), (50, 50))
    sparse = small_engine(device).sparse(matrix)
    matrix.max()
    assert_same((sparse @ x).compute(), matrix @ x)


def test_vectors_with_gaps_or_room_to_spare(device):
    engine, reference = small_engine(device), scattered((60, 70), 900).tocsr()
    strided, roomy = reference.copy(), reference.copy()
    strided.data, strided.indices = np.repeat(reference.data, 2)[::2], reference.indices[::-1].copy()[::-1]
    roomy.data, roomy.indices = np.pad(reference.data, (0, 5)), np.pad(reference.indices, (0, 5))
    for matrix in (strided, roomy):
        assert engine.sparse(matrix).nnz == matrix.nnz
        assert_all_same(engine, products(engine.sparse(matrix), reference))


@pytest.mark.parametrize("shape", [(0, 0), (0, 5), (5, 0), (1, 1), (900, 700)], ids=str)
@pytest.mark.parametrize("form", ["csr", "csc", "coo"])
def test_no_entries(device, form, shape):
    assert_like_scipy(small_engine(device), scipy.sparse.coo_array(shape, dtype="f4").asformat(form))


def test_an_operand_without_columns(device):
    engine, matrix = small_engine(device), scattered((20, 30), 99)
    assert_all_same(engine, products(engine.sparse(matrix), matrix, width=0))


def test_infinities_and_nan_reach_only_the_rows_that_store_their_column(device):
    engine, matrix, x = small_engine(device), scattered((700, 700), 3000, "f8").tocsr(), whole_numbers(700, "f8")
    matrix.data[::97], matrix.data[5::201], matrix.data[9::301] = np.inf, -np.inf, np.nan
    x[::50], x[7::90], x[11::130] = np.inf, -np.inf, np.nan
    assert 100 < np.isfinite(matrix @ x).sum() < 600
    sparse = engine.sparse(matrix)
    assert_all_same(engine, {"A @ x": (sparse @ x, matrix @ x), "x @ A": (x @ sparse, x @ matrix)})


def test_transposes_and_conversions_in_any_order(device):
    engine, matrix = small_engine(device), scattered((50, 70), 900, "f8").tocsr() * 1.5
    sparse, cut = engine.sparse(matrix), matrix.astype("i2")
    for found, expected in [
        (sparse.T, matrix.T),
        (sparse.T.T, matrix),
        (sparse.astype("i2").T, cut.T),
        (sparse.T.astype("i2"), cut.T),
        (sparse.astype("i2").keep().astype("f8").T.keep().T, cut.astype("f8")),
        (sparse.astype(bool).astype("f4"), matrix.astype(bool).astype("f4")),
        (sparse, matrix),
    ]:
        assert_all_same(engine, products(found, expected))
    assert repr(sparse.T) == f"<headrace.flow.SparseMatrix float64[70, 50], {matrix.nnz} entries>"


def test_products_among_other_operators(device):
    engine, matrix, a = small_engine(device), scattered((200, 200), 3000, "i8").tocsr(), whole_numbers((200, 9), "i8")
    np.save("a.npy", a)
    sparse, x = engine.sparse(matrix), engine.open("a.npy")
    cases = {
        "twice": (sparse @ (sparse @ x + 1), matrix @ (matrix @ a + 1)),
        "form": (x[:, 2] @ sparse @ x[:, 3], a[:, 2] @ matrix @ a[:, 3]),
        "sums": ((sparse.T @ x.cumsum(0)).sum(1)[5:], (matrix.T @ a.cumsum(0)).sum(1)[5:]),
        "callback": ((sparse @ x.map_tiles(lambda tile: tile * 2)).T, (matrix @ (a * 2)).T),
        "list": (sparse @ list(range(200)), matrix @ np.arange(200)),
        "NumPy first": (a.T @ sparse, a.T @ matrix),
    }
    gc.collect()
    assert_all_same(engine, cases)


def test_the_engine_holds_the_vectors_while_it_needs_them(device):
    matrix, x = scattered((300, 300), 9000).tocsr(), whole_numbers(300)
    matrix.data = matrix.data.copy()
    product, expected, values = small_engine(device).sparse(matrix) @ x, matrix @ x, weakref.ref(matrix.data)
    del matrix
    gc.collect()
    assert values() is not None
    assert_same(product.compute(), expected)
    del product
    gc.collect()
    assert values() is None


def one_full_row():
    matrix = scattered((3000, 3000), 30_000)
    matrix.row[:27_000] = 1234
    return matrix


def far_corners():
    return scipy.sparse.coo_array((np.arange(1, 5, dtype="f4"), ([0, 0, 29_999, 29_999], [0, 29_999, 0, 29_999])))


LARGE = {
    "many entries": lambda: scattered((500, 400), 60_000),
    "long vectors": lambda: scattered((15_000, 14_000), 8000),
    "one full row": one_full_row,
    "far corners": far_corners,
    "one row": lambda: scattered((1, 30_000), 20_000),
    "band": lambda: scipy.sparse.diags_array([1, -2, 1], offsets=[-1, 0, 1], shape=(20_000, 20_000), dtype="f4"),
}


@pytest.mark.parametrize("name", LARGE)
def test_larger_than_the_budget(device, name):
    assert_like_scipy(small_engine(device, **TIGHT), LARGE[name]())


@pytest.mark.parametrize("name", LARGE)
def test_the_bytes_asked_for_suffice_with_default_tiles(device, name):
    with fails("out_of_memory") as caught:
        assert_like_scipy(small_engine(device, device_memory=100, tile_size=None), LARGE[name]())
    needed = int(re.search(r"needs (\d+) bytes", str(caught.value))[1])
    assert_like_scipy(small_engine(device, device_memory=needed, tile_size=None), LARGE[name]())


def test_matrix_and_vectors_larger_than_the_budget_with_default_tiles(device):
    engine = headrace.flow.Engine(device, device_memory="512KiB")
    assert_like_scipy(engine, scattered((150_000, 140_000), 200_000))


def test_an_operand_with_rows_larger_than_a_tile(device):
    engine, matrix = small_engine(device, **TIGHT), scattered((20, 30), 200)
    assert_all_same(engine, products(engine.sparse(matrix), matrix, width=1500))


def test_default_budgets(device):
    assert_like_scipy(headrace.flow.Engine(device), scattered((5000, 4000), 100_000))


def test_the_same_bits_under_every_scheduler(device):
    engine = small_engine([device, device], device_memory=["48KiB", "96KiB"])
    matrix, x = scipy.sparse.random_array((700, 2000), density=0.02, dtype="f4", rng=0), noise(2000)
    product = engine.sparse(matrix) @ x
    first = product.compute()
    assert np.allclose(first, matrix @ x, atol=1e-4)
    for scheduler in SCHEDULERS:
        assert_all_same(engine, {scheduler: (product, first)}, scheduler=scheduler)


@pytest.mark.parametrize("seed", range(30))
def test_random_matrices(device, seed):
    random = np.random.default_rng(seed)
    shape, count = (2 ** random.uniform(0, 11, 2)).astype(int), int(2 ** random.uniform(0, 13))
    matrix = scattered(tuple(shape), count, random.choice(["f4", "f8", "i4", "i8"]), seed)
    matrix.row[:] = shape[0] * random.random(count) ** random.choice([1, 8])
    matrix = matrix.asformat(random.choice(["csr", "csc", "coo"]))
    budgets = random.integers(40_000, 200_000, random.integers(1, 4)).tolist()
    tile_size = [None, 1000, 4096][seed % 3]
    engine = small_engine([device] * len(budgets), device_memory=budgets, tile_size=tile_size)
    sparse = engine.sparse(matrix).keep() if seed % 2 else engine.sparse(matrix)
    for scheduler in random.choice(SCHEDULERS, 2):
        assert_all_same(engine, products(sparse, matrix, int(random.integers(1, 6))), scheduler=str(scheduler))


@pytest.mark.parametrize("tile_size", [None, "8KiB"])
def test_a_matrix_crosses_once_and_what_is_kept_stays(device, tile_size):
    matrix = scattered((2000, 2000), 130_000).tocsr()
    size, vectors = 8 * matrix.nnz, 2 * 4 * 2000
    tight, roomy = (small_engine(device, device_memory=budget, tile_size=tile_size) for budget in ("512KiB", "4MiB"))
    assert size < bytes_for_a_product(tight.sparse(matrix)) < 1.1 * size
    for engine, most in [(tight, 0.8 * size), (roomy, vectors)]:
        kept = engine.sparse(matrix).keep()
        assert bytes_for_a_product(kept) > size
        assert bytes_for_a_product(kept) <= most
        assert bytes_for_a_product(kept.T) > size
        assert bytes_for_a_product(kept.T) <= most


def test_a_band_reads_a_long_vector_about_once(device):
    matrix = LARGE["band"]()
    sparse = small_engine(device, **TIGHT).sparse(matrix)
    assert bytes_for_a_product(sparse) < 1.3 * (8 * matrix.nnz + 3 * 4 * 20_000)


@pytest.mark.parametrize("bad", [-1, 40, 2**31, 2**32, 2**32 + 1, -(2**63)])
@pytest.mark.parametrize("where", ["csr", "csc", "row", "column"])
def test_an_index_out_of_range_is_refused(device, where, bad):
    matrix = scattered((40, 40), 900)
    if where in ("csr", "csc"):
        matrix = matrix.asformat(where)
        indices = matrix.indices = matrix.indices.astype("i8")
    else:
        matrix.coords = tuple(each.astype("i8") for each in matrix.coords)
        indices = matrix.coords[where == "column"]
    indices[-3] = bad
    with fails("invalid_argument", str(bad)):
        small_engine(device).sparse(matrix)


def test_a_bad_index_of_compressed_columns_is_called_a_row(device):
    matrix = scattered((40, 90), 900).tocsc()
    matrix.indices[5] = 77
    with fails("invalid_argument", r"row\b.* 77|rows\[5\]"):
        small_engine(device).sparse(matrix)


@pytest.mark.parametrize(
    "offsets", [[0, 3, 2, 4], [0, 2, 3, 5], [-1, 2, 3, 4], [0, 2**40, 3, 4], [0, 2, 4], []], ids=str
)
def test_bad_offsets_are_refused(device, offsets):
    matrix = scipy.sparse.csr_array((np.ones(4), [0, 1, 2, 0], [0, 2, 3, 4]), (3, 3))
    matrix.indptr = np.array(offsets, "i8")
    with fails("invalid_argument"):
        small_engine(device).sparse(matrix)


def test_misuse(device):
    engine, matrix = small_engine(device), scattered((3, 4), 6)
    sparse, short = engine.sparse(matrix), matrix.tocsr()
    short.data = short.data[:-1]
    for code, words, attempt in [
        ("unsupported", "ndarray is not a sparse matrix", lambda: engine.sparse(np.eye(3))),
        ("invalid_argument", "two dimensions", lambda: engine.sparse(scipy.sparse.coo_array(np.ones(3)))),
        ("invalid_argument", "values", lambda: engine.sparse(short)),
        ("unsupported", "complex|floats", lambda: engine.sparse(matrix.astype("c8"))),
        ("unsupported", "complex|floats", lambda: sparse.astype("c8")),
        ("unsupported", "complex", lambda: sparse @ np.ones(4, "c8")),
        ("unsupported", "4294967296", lambda: engine.sparse(scipy.sparse.coo_array((2, 2**32)))),
        ("invalid_argument", "do not fit", lambda: sparse @ np.ones(3)),
        ("invalid_argument", "do not fit", lambda: np.ones(4) @ sparse),
        ("invalid_argument", "do not fit", lambda: sparse @ np.ones((4, 4, 4))),
        ("invalid_argument", "do not fit", lambda: sparse @ 2),
        ("invalid_argument", "different engines", lambda: sparse @ small_engine(device).asarray(np.ones(4))),
    ]:
        with fails(code, words):
            attempt()
    for attempt in (lambda: sparse @ sparse.T, lambda: sparse * 2, lambda: sparse @ "text"):
        with pytest.raises(TypeError):
            attempt()


def test_the_example(device):
    run_example("pagerank", device)


@pytest.mark.parametrize("field", ["pattern", "real"])
def test_the_example_on_a_file(device, field):
    scipy.io.mmwrite("web.mtx", scipy.sparse.random_array((3000, 3000), density=0.001, rng=0), field=field)
    assert "3000 pages, 9000 links" in run_example("pagerank", device, "web.mtx")
