"""A reader of format version 1, written from docs/format.md alone.

It shares nothing with the product, so change it only as the document changes. It is stricter than a real reader: it
mends nothing, and any fault in any copy raises `Malformed`.
"""

from .encodings import Malformed
from .state import Array, Scalar
from .store import Store

__all__ = ["Array", "Malformed", "Scalar", "Store"]
