"""Matrix Market files, sound and malformed."""

import gzip
import os
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import scipy.sparse
from flows import (
    assert_all_same,
    assert_same,
    fails,
    noise,
    small_engine,
)
from matrices import bytes_for_a_product, products, scattered, to_dense

import headrace.flow

pytestmark = pytest.mark.usefixtures("own_folder", "within_deadline")


@pytest.mark.parametrize("layout", ["coordinate", "array"])
@pytest.mark.parametrize("symmetry", ["general", "symmetric", "skew-symmetric"])
@pytest.mark.parametrize("dtype", ["f8", "i8"])
def test_files_that_scipy_writes(device, dtype, symmetry, layout):
    a = noise((60, 60), dtype) * (noise((60, 60), seed=1) > 1)
    a = {"general": a[:45], "symmetric": a + a.T, "skew-symmetric": a - a.T}[symmetry]
    scipy.io.mmwrite("a.mtx", a if layout == "array" else scipy.sparse.coo_array(a), "two\nlines", symmetry=symmetry)
    sparse = small_engine(device).open_sparse(Path("a.mtx"))
    os.remove("a.mtx")
    assert sparse.nnz == np.count_nonzero(a)
    assert_same(to_dense(sparse), a + 0)


def test_a_pattern_moves_no_values(device):
    engine, matrix = small_engine(device), scattered((900, 800), 60_000, "f8")
    scipy.io.mmwrite("a.mtx", matrix, field="pattern")
    matrix.data[:] = 1
    sparse = engine.open_sparse("a.mtx")
    for dtype in ("f8", "f4", "i4"):
        assert_all_same(engine, products(sparse.astype(dtype), matrix.astype(dtype)))
    assert bytes_for_a_product(sparse) < 5 * matrix.nnz


GENERAL = "%%MatrixMarket matrix coordinate real general\n"
WRITTEN = {
    "CRLF": (GENERAL.replace("\n", "\r\n") + "% note\r\n2 2 1\r\n2 1 2.5\r\n", [[0, 0], [2.5, 0]]),
    "letter case": ("%%matrixmarket MATRIX Coordinate REAL Symmetric\n2 2 2\n2 1 3\n1 1 1\n", [[1.0, 3], [3, 0]]),
    "blanks": (GENERAL + "%\n\n  2\t2  2 \n\n\t1 2   1\n% between\n2 2 4", [[0.0, 1], [0, 4]]),
    "spellings": (GENERAL + "1 4 4\n1 1 +1.\n1 2 -.5\n1 3 1E+2\n1 4 2.5D-1\n", [[1, -0.5, 100, 0.25]]),
    "not finite": (GENERAL + "3 1 3\n1 1 inf\n2 1 -Infinity\n3 1 NaN\n", [[np.inf], [-np.inf], [np.nan]]),
    "duplicates": (GENERAL + "1 2 3\n1 2 1\n1 1 5\n1 2 2\n", [[5.0, 3]]),
    "byte order mark": ("\ufeff" + GENERAL + "1 1 1\n1 1 7\n", [[7.0]]),
    "symmetric pattern": ("%%MatrixMarket matrix coordinate pattern symmetric\n2 2 2\n2 1\n2 2\n", [[0.0, 1], [1, 1]]),
    "long integers": (GENERAL.replace("real", "integer") + f"1 1 1\n1 1 {2**63 - 1}\n", [[2**63 - 1]]),
    "no entries": (GENERAL + "2 3 0\n", np.zeros((2, 3))),
    "no integers": (GENERAL.replace("real", "integer") + "2 3 0\n", np.zeros((2, 3), "i8")),
    "no rows": (GENERAL + "0 0 0\n", np.zeros((0, 0))),
}


@pytest.mark.parametrize("name", WRITTEN)
def test_files_as_people_write_them(device, name):
    text, expected = WRITTEN[name]
    Path("a.mtx").write_bytes(text.encode())
    assert_same(to_dense(small_engine(device).open_sparse("a.mtx")), expected)


MALFORMED = {
    "empty": ("", 1),
    "no banner": ("2 2 1\n1 1 1\n", 1),
    "unknown field": (GENERAL.replace("real", "decimal") + "1 1 0\n", 1),
    "complex": (GENERAL.replace("real", "complex") + "1 1 1\n1 1 1 1\n", 1),
    "no size": (GENERAL + "% note\n", 2),
    "short size": (GENERAL + "% note\n2 2\n", 3),
    "negative size": (GENERAL + "-2 2 0\n", 2),
    "too wide": (GENERAL + f"2 {2**32} 0\n", 2),
    "symmetric but not square": (GENERAL.replace("general", "symmetric") + "2 3 0\n", 2),
    "row 0": (GENERAL + "2 2 2\n1 1 1\n0 1 1\n", 4),
    "column past the end": (GENERAL + "2 2 1\r\n\r\n1 3 1\r\n", 4),
    "row past 32 bits": (GENERAL + f"2 2 1\n{2**32 + 1} 1 1\n", 3),
    "fractional row": (GENERAL + "2 2 1\n1.5 1 1\n", 3),
    "no value": (GENERAL + "2 2 2\n1 1\n2 2 1\n", 3),
    "decimal comma": (GENERAL + "2 2 1\n1 1 1,5\n", 3),
    "two values": (GENERAL + "2 2 1\n1 1 1 2\n", 3),
    "fractional integer": (GENERAL.replace("real", "integer") + "2 2 1\n1 1 1.5\n", 3),
    "not UTF-8": (GENERAL + "2 2 1\n1 1 \xff\xfe\n", 3),
    "NUL": (GENERAL + "2 2 1\n1 1 1\0\n", 3),
    "too many": (GENERAL + "2 2 1\n1 1 1\n2 2 1\n", 4),
    "too few": (GENERAL + f"2 2 {10**15}\n1 1 1\n", 3),
    "far down": (GENERAL + "2 2 200000\n" + "1 1 1\n" * 150_000 + "1 1 x\n" * 50_000, 150_003),
    "compressed": (gzip.compress(GENERAL.encode()).decode("latin-1"), 1),
}


@pytest.mark.parametrize("name", MALFORMED)
def test_a_malformed_file_is_refused_with_its_line(device, name):
    text, line = MALFORMED[name]
    Path("a.mtx").write_bytes(text.encode("latin-1"))
    with pytest.raises(headrace.Error, match=rf"a\.mtx: line {line}: "):
        small_engine(device).open_sparse("a.mtx")


def test_what_is_no_file(device):
    with fails("not_found", "absent"):
        small_engine(device).open_sparse("absent.mtx")
    os.mkdir("folder")
    with pytest.raises(headrace.Error, match="folder"):
        small_engine(device).open_sparse("folder")


def test_a_damaged_file_is_refused_or_multiplies(device):
    engine, random = small_engine(device), np.random.default_rng(0)
    scipy.io.mmwrite("a.mtx", scattered((9, 9), 12, "f8"))
    sound = np.fromfile("a.mtx", "u1")
    for _ in range(300):
        damaged = sound.copy()
        damaged[random.integers(len(sound))] = random.choice(list(b"0123456789 \n\r%-.e\0\xff"))
        damaged.tofile("a.mtx")
        try:
            sparse = engine.open_sparse("a.mtx")
        except headrace.Error as error:
            assert ": line " in str(error)
        else:
            assert_same(to_dense(sparse.T).T, to_dense(sparse))
