"""Computes arrays, sparse products and key-value pairs that are larger than a GPU's memory, or the host's."""

from ._array import Array, apply_kernel, where
from ._engine import Engine
from ._pairs import Pairs
from ._reports import DeviceUse, Report
from ._sparse import SparseMatrix
from ._tiles import map_tiles

__all__ = ["Array", "DeviceUse", "Engine", "Pairs", "Report", "SparseMatrix", "apply_kernel", "map_tiles", "where"]
