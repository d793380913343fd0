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
        return self._native.entries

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


def from_scipy(engine: "Engine", matrix: Any) -> SparseMatrix:
    """The three usual formats are checked by the library: SciPy's own conversions trust their indices."""
    if not getattr(sys.modules.get("scipy.sparse"), "issparse", lambda _: False)(matrix):
        raise UnsupportedValueError(f"a {type(matrix).__name__} is not a sparse matrix of SciPy")
    if matrix.ndim != 2:
        raise InvalidArgumentError(f"a sparse matrix has two dimensions, not {matrix.ndim}")
    if matrix.format not in ("csr", "csc", "coo"):
        matrix = matrix.tocoo()
    compressed, turned = matrix.format != "coo", matrix.format == "csc"
    indices = (matrix.indptr, matrix.indices) if compressed else (matrix.row, matrix.col)
    batch = Batch()
    for name, vector in zip(("rows", "columns", "values"), (*indices, matrix.data), strict=True):
        batch.add_source(name, np.require(vector, requirements="CA"))
    native = _native.Sparse.make(engine._native, matrix.shape[:: -1 if turned else 1], batch.native, compressed)
    return SparseMatrix(engine, native.transpose() if turned else native)
