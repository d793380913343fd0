"""The process's devices, and the streams that callers name."""

import ctypes
import os
import sys
import threading
from typing import Any

from . import _native
from ._errors import InvalidArgumentError

# CUDA's and DLPack's name for the default stream.
DEFAULT_STREAM = 1

_lock = threading.RLock()
_devices: dict[int | None, _native.Device] = {}
_host_streams: list[_native.Stream] = []


def device(gpu: int | None) -> _native.Device:
    with _lock:
        if gpu not in _devices:
            _devices[gpu] = _native.Device.open("cpu" if gpu is None else f"cuda:{gpu}")
        return _devices[gpu]


def host_stream() -> _native.Stream:
    """One for the process, so that transfers of host arrays keep their order."""
    with _lock:
        if not _host_streams:
            _host_streams.append(_native.Stream(device(None)))
        return _host_streams[0]


def handle_of(stream: Any) -> int:
    if hasattr(stream, "__cuda_stream__"):
        stream = stream.__cuda_stream__()[1]
    handle = getattr(stream, "cuda_stream", getattr(stream, "ptr", stream))
    if type(handle) is not int or handle < 0:
        raise InvalidArgumentError(f"stream={stream!r} is neither a PyTorch or CuPy stream nor a cudaStream_t")
    return handle or DEFAULT_STREAM


def current_stream(framework: str, gpu: int) -> int:
    module = sys.modules[framework]
    return handle_of(module.cuda.current_stream(gpu) if framework == "torch" else module.cuda.get_current_stream(gpu))


def abandon(value: object) -> None:
    """Keeps what a forked child inherits from ever being destroyed, which would wait for threads that it lacks."""
    ctypes.pythonapi.Py_IncRef(ctypes.py_object(value))


def _start_afresh() -> None:
    global _lock, _devices, _host_streams
    if _devices:
        abandon((_devices, _host_streams))
    _lock, _devices, _host_streams = threading.RLock(), {}, []


os.register_at_fork(after_in_child=_start_afresh)
