import sys
from typing import TYPE_CHECKING, Any

import numpy as np

from .. import _native
from .._arrays import Batch
from .._errors import InvalidArgumentError, UnsupportedValueError
from .._tree import numpy_dtype
from ._arguments import name_of
from ._array import Array, as_lazy, is_operand

if TYPE_CHECKING:
    from ._engine import Engine


class SparseMatrix:
    """An immutable sparse matrix, from Engine.sparse or Engine.open_sparse. `@` multiplies it with a dense operand."""

    # So that NumPy leaves `array @ matrix` to us.
    __array_ufunc__ = None

    def __init__(self, engine: "Engine", native: _native.Sparse) -> None:
        self._engine = engine
        self._native = native

    @property
    def engine(self) -> "Engine":
        return self._engine

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(self._native.shape)

    @property
    def dtype(self) -> Any:
        return numpy_dtype(self._native.dtype, "the matrix")

    @property
    def nnz(self) -> int:
        """The stored entries, with any zeros and duplicates."""
        return self._native.nnz

    @property
    def T(self) -> "SparseMatrix":
        """Makes a second copy in host memory, the first time that it is asked for. So does `array @ matrix`."""
        return SparseMatrix(self._engine, self._native.transpose())

    def astype(self, dtype: Any) -> "SparseMatrix":
        return SparseMatrix(self._engine, self._native.astype(name_of(dtype)))

    def keep(self) -> "SparseMatrix":
        """As Array.keep, for a matrix that several runs use."""
        return SparseMatrix(self._engine, self._native.keep())

    def __matmul__(self, other: Any) -> Any:
        return self._multiply(self._native.times, other)

    def __rmatmul__(self, other: Any) -> Any:
        return self._multiply(self._native.after, other)

    def _multiply(self, product: Any, other: Any) -> Any:
        if not is_operand(other):
            return NotImplemented
        dense: Array = as_lazy(self._engine, other)
        return dense._with(product(dense._native))

    def __repr__(self) -> str:
        return f"<headrace.flow.SparseMatrix {self._native.dtype}{self._native.shape}, {self.nnz} entries>"


def is_of_scipy(value: object) -> bool:
    return "scipy.sparse" in sys.modules and bool(sys.modules["scipy.sparse"].issparse(value))


def from_scipy(engine: "Engine", matrix: Any) -> SparseMatrix:
    """The three usual formats are checked by the library: SciPy's own conversions trust their indices."""
    if not is_of_scipy(matrix):
        raise UnsupportedValueError(f"a {type(matrix).__name__} is not a sparse matrix of SciPy")
    if matrix.ndim != 2:
        raise InvalidArgumentError(f"a sparse matrix has two dimensions, not {matrix.ndim}")
    if matrix.format not in ("csr", "csc", "coo"):
        matrix = matrix.tocoo()
    native = _take(engine, matrix, copy=False)
    # SciPy sorts and merges the entries of such a matrix in place, even for a call that only reads it.
    if matrix.format != "coo" and not _is_canonical(matrix):
        native = _take(engine, matrix, copy=True)
    return SparseMatrix(engine, native.transpose() if matrix.format == "csc" else native)


def _is_canonical(matrix: Any) -> bool:
    try:
        return bool(matrix.has_canonical_format)
    except ValueError:  # SciPy cannot tell for indices without a sign.
        return False


def _take(engine: "Engine", matrix: Any, copy: bool) -> _native.Sparse:
    """Of compressed columns, it gives the transpose."""
    compressed, turned = matrix.format != "coo", matrix.format == "csc"
    vectors = {"indptr": matrix.indptr} if compressed else {"rows": matrix.row}
    vectors["rows" if turned else "columns"] = matrix.indices if compressed else matrix.col
    batch = Batch()
    for name, vector in (*vectors.items(), ("data", matrix.data)):
        batch.add_source(name, np.array(vector) if copy else np.require(vector, requirements=["C", "A"]))
    return _native.Sparse.make(engine._native, matrix.shape[:: -1 if turned else 1], batch.native, compressed)
