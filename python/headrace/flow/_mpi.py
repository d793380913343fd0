"""Starts MPI for an engine, unless the program has."""

import atexit
import os
import sys
from collections.abc import Callable
from typing import Any

from .._errors import InvalidArgumentError, from_code


def join(communicator: Any) -> tuple[object, int, int]:
    """Gives what makes a native engine over the communicator, this process's rank, and how many there are."""
    if communicator is not True and not (hasattr(communicator, "py2f") and hasattr(communicator, "Get_rank")):
        raise InvalidArgumentError(f"mpi={communicator!r}: give True, or a communicator of mpi4py")
    try:
        from .. import _native_mpi
    except ImportError as reason:
        raise from_code("unsupported", f"mpi=: install Headrace again where MPI is installed ({reason})") from None
    if _native_mpi.start():
        atexit.register(_finish, _native_mpi.finish, os.getpid())
    return _native_mpi.join(None if communicator is True else communicator.py2f())


def _finish(finalize: Callable[[], None], process: int) -> None:
    """After an uncaught exception that would wait for the other ranks, whereas just ending has mpirun stop them."""
    failed = hasattr(sys, "last_value") and not hasattr(sys, "ps1")
    if os.getpid() == process and not failed:
        finalize()
