"""Computes arrays that are larger than a GPU's memory, or the host's."""

from ._array import Array, where
from ._engine import Engine
from ._reports import DeviceUse, Report
from ._tiles import map_tiles

__all__ = ["Array", "DeviceUse", "Engine", "Report", "map_tiles", "where"]
