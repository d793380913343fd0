"""File reads and writes as commands of a stream."""

import atexit
import logging
import os
import threading
from typing import Any, Literal, Self

from . import _devices, _native
from ._arrays import Batch, as_batch
from ._errors import Error, InvalidArgumentError
from ._reports import TransferReport, convert

_MODES = {"r": _native.FileMode.read, "w": _native.FileMode.write, "update": _native.FileMode.update}

# Holds each array until its transfer has ended, whatever becomes of the handle.
_unfinished: dict["Transfer", None] = {}
_lock = threading.RLock()


class Transfer:
    """A read or write that has been queued. A failure that nobody asks for is logged."""

    def __init__(self, native: _native.Transfer, batch: Batch) -> None:
        self._native = native
        self._batch: Batch | None = batch
        self._unseen: str | None = None

    def done(self) -> bool:
        """Raises the failure, once it has ended."""
        if not self._has_ended():
            return False
        self.wait()
        return True

    def wait(self) -> TransferReport:
        """Raises the failure, if any."""
        try:
            return convert(TransferReport, self._native.wait())
        finally:
            self._has_ended()
            self._unseen = None

    def _has_ended(self) -> bool:
        if self._batch is None:
            return True
        try:
            if not self._native.done():
                return False
        except Error as error:
            self._unseen = str(error)
        self._batch = None
        with _lock:
            _unfinished.pop(self, None)
        return True

    def __del__(self) -> None:
        if self._unseen is not None:
            logging.getLogger("headrace").error("a transfer failed: %s", self._unseen)


class File:
    """A file whose reads and writes start when earlier work on a stream has ended, and hold later work there.

    Mode "w" creates or empties it, and "update" creates it or keeps what it holds. Arrays are contiguous. Those of a
    GPU use their framework's current stream by default; those of the host share one of their own, so wait before you
    touch them.
    """

    def __init__(
        self, path: str | os.PathLike[str], mode: Literal["r", "w", "update"] = "r", *, direct_io: bool = False
    ) -> None:
        if mode not in _MODES:
            raise InvalidArgumentError(f'mode={mode!r}: use "r", "w" or "update"')
        self._file: _native.File | None = _native.File.open(os.fspath(path), _MODES[mode], bool(direct_io))

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def read_async(self, into: Any, offset: int = 0, *, stream: object = None) -> Transfer:
        """Fills the array, or fails."""
        batch = as_batch(into, stream, writing=True)
        batch.mark_written()
        return _track(self._opened().read(_checked(offset), batch.native, _stream_for(batch)), batch)

    def write_async(self, array: Any, offset: int = 0, *, stream: object = None) -> Transfer:
        batch = as_batch(array, stream)
        return _track(self._opened().write(_checked(offset), batch.native, _stream_for(batch)), batch)

    def size(self) -> int:
        return self._opened().size()

    def sync(self) -> None:
        """Makes the writes that have ended durable."""
        self._opened().sync()

    def close(self) -> None:
        """Transfers that have been queued still run."""
        self._file = None

    def _opened(self) -> _native.File:
        if self._file is None:
            raise InvalidArgumentError("the file has been closed")
        return self._file


def _checked(offset: int) -> int:
    if not 0 <= offset < 2**63:
        raise InvalidArgumentError(f"offset={offset!r} is not a place in a file")
    return offset


def _stream_for(batch: Batch) -> _native.Stream:
    stream = batch.stream()
    return _devices.host_stream() if batch.native.gpu is None else stream


def _track(native: _native.Transfer, batch: Batch) -> Transfer:
    transfer = Transfer(native, batch)
    with _lock:
        # They mostly end in order, so this stays cheap however many are pending.
        while _unfinished and next(iter(_unfinished))._has_ended():
            pass
        _unfinished[transfer] = None
    return transfer


@atexit.register
def _finish_all() -> None:
    while _unfinished:
        transfer = next(iter(_unfinished))
        try:
            transfer.wait()
        except Error as error:
            logging.getLogger("headrace").error("a transfer failed: %s", error)


def _start_afresh() -> None:
    global _lock, _unfinished
    if _unfinished:
        _devices.abandon(_unfinished)
    _lock, _unfinished = threading.RLock(), {}


os.register_at_fork(after_in_child=_start_afresh)
