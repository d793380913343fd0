"""Deduplicated checkpoints straight from GPU memory, and arrays larger than it, for NumPy, PyTorch, CuPy and JAX."""

import importlib
from typing import TYPE_CHECKING

from . import _native, flow
from ._errors import (
    AlreadyExistsError,
    DamagedError,
    Error,
    InvalidArgumentError,
    NotFoundError,
    UnsupportedValueError,
    WrongPasswordError,
)
from ._files import File, Transfer
from ._hashing import Chunk, chunks
from ._hashing import hash as hash
from ._reports import ArrayInfo, GcReport, SaveReport, SnapshotInfo, VerifyReport
from ._store import Store

if TYPE_CHECKING:
    from . import torch as torch

__version__ = _native.version
# Without `hash` and `torch`, which would hide others of those names.
__all__ = [
    "AlreadyExistsError",
    "ArrayInfo",
    "Chunk",
    "DamagedError",
    "Error",
    "File",
    "GcReport",
    "InvalidArgumentError",
    "NotFoundError",
    "SaveReport",
    "SnapshotInfo",
    "Store",
    "Transfer",
    "UnsupportedValueError",
    "VerifyReport",
    "WrongPasswordError",
    "chunks",
    "flow",
]


def __getattr__(name: str) -> object:
    # PyTorch is imported only by those who use it.
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
