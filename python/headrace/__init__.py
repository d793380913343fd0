"""Deduplicated checkpoints straight from GPU memory, and arrays larger than it, for NumPy, PyTorch, CuPy and JAX."""

import importlib
import sys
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
from ._reports import (
    ArrayInfo,
    CheckpointReport,
    GcReport,
    Loss,
    Problem,
    Progress,
    RepairReport,
    SnapshotInfo,
    TransferReport,
    VerifyReport,
)
from ._store import Store

if TYPE_CHECKING:
    from . import torch as torch

__version__ = _native.version
# Without `hash` and `torch`, which would hide others of those names.
__all__ = [
    "AlreadyExistsError",
    "ArrayInfo",
    "CheckpointReport",
    "Chunk",
    "DamagedError",
    "Error",
    "File",
    "GcReport",
    "InvalidArgumentError",
    "Loss",
    "NotFoundError",
    "Problem",
    "Progress",
    "RepairReport",
    "SnapshotInfo",
    "Store",
    "Transfer",
    "TransferReport",
    "UnsupportedValueError",
    "VerifyReport",
    "WrongPasswordError",
    "chunks",
    "flow",
]

# So that pickles and tracebacks name nothing private.
for _module in (sys.modules[__name__], flow):
    for _name in _module.__all__:
        if isinstance(_public := getattr(_module, _name), type):
            _public.__module__ = _module.__name__


def __getattr__(name: str) -> object:
    # PyTorch is imported only by those who use it.
    if name == "torch":
        return importlib.import_module(".torch", __name__)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
