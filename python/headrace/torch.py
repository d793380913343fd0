"""A writer and a reader for torch.distributed.checkpoint: state saved from N ranks loads on M."""

from ._dcp_reader import Reader
from ._dcp_writer import Writer

__all__ = ["Reader", "Writer"]
