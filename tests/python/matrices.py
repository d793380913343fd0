"""Sparse matrices in SciPy, and products to compare the engine with them on."""

import numpy as np
import scipy.io
import scipy.sparse
from flows import (
    assert_all_same,
    whole_numbers,
)


def scattered(shape, count, dtype="f4", seed=0):
    """In no order, with duplicates and stored zeros."""
    random = np.random.default_rng(seed)
    places = tuple(random.integers(length, size=count, dtype="i4") for length in shape)
    return scipy.sparse.coo_array((whole_numbers(count, dtype, seed), places), shape)


def products(sparse, reference, width=3):
    """Cases for assert_all_same, with a vector and a matrix on either side."""
    rows, columns = reference.shape
    x, xs, y, ys = (
        whole_numbers(shape, reference.dtype, 1) for shape in (columns, (columns, width), rows, (width, rows))
    )
    lazy, reference = sparse.engine.asarray, scipy.sparse.csr_array(reference, copy=True)
    assert (sparse.shape, sparse.dtype) == (reference.shape, reference.dtype)
    return {
        "A @ x": (sparse @ lazy(x), (reference @ x[:, None])[:, 0]),
        "A @ X": (sparse @ lazy(xs), reference @ xs),
        "y @ A": (lazy(y) @ sparse, (y[None] @ reference)[0]),
        "Y @ A": (lazy(ys) @ sparse, ys @ reference),
    }


def assert_like_scipy(engine, matrix, **options):
    assert_all_same(engine, products(engine.sparse(matrix), matrix), **options)


def to_dense(sparse):
    return (sparse @ np.eye(sparse.shape[1], dtype=sparse.dtype)).compute()


def bytes_for_a_product(sparse):
    (sparse @ np.ones(sparse.shape[1], "f4")).compute()
    return sparse.engine.last_report.bytes_moved
