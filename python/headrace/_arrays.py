"""Takes the arrays of any framework across to the library, by DLPack. No framework is imported to recognise its own."""

import sys
from typing import Any

import numpy as np

from . import _devices, _native
from ._errors import UnsupportedValueError

_DLPACK_GPUS = (2, 13)
_DISTRIBUTED = "use torch.distributed.checkpoint with headrace.torch.Writer and Reader"


def is_array(value: object) -> bool:
    return not isinstance(value, (type, np.generic)) and (
        hasattr(value, "__dlpack__") or _is_of(value, "torch", "Tensor")
    )


def _is_of(value: object, module: str, kind: str) -> bool:
    return isinstance(value, getattr(sys.modules.get(module), kind, ()))


class Batch:
    """The arrays of one call, and the stream on which to take them."""

    def __init__(self, stream: object = None) -> None:
        self.native = _native.Arrays()
        self._given = stream
        self._handle = None if stream is None else _devices.handle_of(stream)
        self._frameworks: set[str] = set()
        self._torch: Any = sys.modules.get("torch")
        self._plain_tensors: tuple[type, ...] = ()
        if torch := self._torch:
            self._plain_tensors = (torch.Tensor, torch.nn.Parameter)
            self._usual_types = (torch.bfloat16, torch.float32, torch.float16)
            self._to_dlpack = torch.utils.dlpack.to_dlpack
        self._written: list[Any] = []
        self._may_be_pinned = False

    def add_source(self, name: str, array: Any) -> str | None:
        """Gives the name of an earlier array that is the very same memory, if there is one."""
        try:
            # Training waits for every microsecond of this, so the usual tensor goes the short way.
            if (
                type(array) in self._plain_tensors
                and array.dtype in self._usual_types
                and array.is_cuda
                and not array.is_neg()
            ):
                try:
                    same = self.native.add(name, self._to_dlpack(array))
                except (BufferError, RuntimeError):
                    pass
                else:
                    self._frameworks.add("torch")
                    return same
            return self._add(name, array, writing=False)
        except TypeError as reason:
            raise UnsupportedValueError(f"cannot take '{name}': {reason}") from None

    def add_target(self, name: str, array: Any) -> None:
        """Raises TypeError, with only the reason, where the array cannot be filled."""
        self._add(name, array, writing=True)
        if any(
            stride == 0 and length > 1
            for stride, length in zip(self.native.last_strides, self.native.last_shape, strict=False)
        ):
            raise TypeError("it is a broadcast view, whose elements share memory")

    def stream(self) -> _native.Stream:
        gpu = self.native.gpu
        self._await_pinned_copies()
        if gpu is None:
            return _native.Stream(_devices.device(None))
        return _native.Stream.adopt(_devices.device(gpu), self._choose_handle(gpu))

    def await_earlier_work(self) -> None:
        """For a caller that uses the arrays on streams of its own."""
        if self.native.gpu is None:
            self._await_pinned_copies()
        else:
            self.stream().synchronize()

    def spans_streams(self) -> bool:
        """Whether later work on some array may run on another stream than the one that we take."""
        gpu = self.native.gpu
        return (
            self._given is None
            and gpu is not None
            and any(_devices.current_stream(each, gpu) != self._handle for each in self._frameworks)
        )

    def await_allocations(self) -> None:
        """Work on a framework's current stream may still use the memory that it has just handed out."""
        if (gpu := self.native.gpu) is not None:
            for framework in self._frameworks:
                _native.Stream.adopt(_devices.device(gpu), _devices.current_stream(framework, gpu)).synchronize()

    def mark_written(self) -> None:
        """Tells autograd, as an in-place operation would."""
        for tensor in self._written:
            if not tensor.is_inference():
                self._torch.autograd.graph.increment_version(tensor)

    def _await_pinned_copies(self) -> None:
        gpu = self.native.gpu
        # Host arrays are read at once, but copies on the stream may still be writing those that are pinned.
        if self._may_be_pinned and self._given is None:
            self._torch.cuda.current_stream(gpu).synchronize()
        elif self._may_be_pinned and hasattr(self._given, "synchronize"):
            self._given.synchronize()
        elif self._may_be_pinned and self._handle is not None:
            _native.Stream.adopt(_devices.device(gpu or 0), self._handle).synchronize()

    def _choose_handle(self, gpu: int) -> int:
        if self._given is None:
            currents = [_devices.current_stream(framework, gpu) for framework in sorted(self._frameworks, reverse=True)]
            if self._handle is None:
                self._handle = currents[0] if currents else _devices.DEFAULT_STREAM
            for other in set(currents) - {self._handle}:
                _native.Stream.adopt(_devices.device(gpu), other).synchronize()
        assert self._handle is not None
        return self._handle

    def _add(self, name: str, array: Any, writing: bool) -> str | None:
        if type(array) in self._plain_tensors:
            return self._add_tensor(name, array, writing)
        if isinstance(array, np.ndarray):
            return self._add_numpy(name, array, writing)
        if _is_of(array, "torch", "Tensor"):
            kind = type(array).__name__
            if hasattr(array, "__get_tensor_shard__") or hasattr(array, "local_shards"):
                raise TypeError(f"it is a {kind}, of which this process has only a part; {_DISTRIBUTED}")
            dispatches = type(array).__torch_dispatch__ is not self._torch.Tensor.__torch_dispatch__
            if dispatches or self._torch.nn.parameter.is_lazy(array):
                raise TypeError(f"it is a {kind}, which is more than its memory; convert it to plain tensors")
            return self._add_tensor(name, array.as_subclass(self._torch.Tensor), writing)
        return self._add_other(name, array, writing)

    def _add_tensor(self, name: str, tensor: Any, writing: bool) -> str | None:
        torch = self._torch
        if tensor.is_meta:
            raise TypeError("it is a meta tensor, which has no memory; give it some with to_empty()")
        if tensor.layout is not torch.strided or tensor.is_nested or tensor.is_quantized:
            raise TypeError("it is a sparse, nested or quantized tensor; pass the dense tensors that it is made of")
        # DLPack would drop these two flags without a word.
        if tensor.is_conj() or tensor.is_neg():
            if writing:
                raise TypeError("it is a conjugated or negated view")
            tensor = self._on_given_stream(lambda: tensor.resolve_conj().resolve_neg(), tensor)
        if tensor.is_cuda:
            self._frameworks.add("torch")
        elif torch.cuda.is_initialized() and tensor.is_pinned():
            self._may_be_pinned = True
        if writing:
            self._written.append(tensor)
        if tensor.requires_grad:
            tensor = tensor.detach()
        dtype = None
        if tensor.itemsize == 1 and tensor.is_floating_point():
            tensor, dtype = tensor.view(torch.uint8), str(tensor.dtype).removeprefix("torch.")
        try:
            capsule = self._to_dlpack(tensor)
        except (BufferError, RuntimeError) as error:
            raise TypeError(f"PyTorch cannot hand it over: {error}") from None
        return self.native.add(name, capsule, dtype)

    def _on_given_stream(self, work: Any, tensor: Any) -> Any:
        if self._given is None or not tensor.is_cuda:
            return work()
        cuda = self._torch.cuda
        default = self._handle == _devices.DEFAULT_STREAM
        with cuda.stream(
            cuda.default_stream(tensor.device) if default else cuda.ExternalStream(self._handle, tensor.device)
        ):
            return work()

    def _add_numpy(self, name: str, array: Any, writing: bool) -> str | None:
        if _is_of(array, "numpy.ma", "MaskedArray"):
            raise TypeError("it is a masked array; pass its data and its mask")
        dtype = array.dtype
        if (
            dtype.hasobject
            or dtype.names is not None
            or dtype.kind in "SUTmM"
            or dtype.itemsize not in (1, 2, 4, 8, 16)
        ):
            raise TypeError(f"its type {dtype} is not a number; view it as integers, or convert it to a list")
        if writing and not array.flags.writeable:
            raise TypeError("it is read-only")
        if not dtype.isnative or any(stride % dtype.itemsize for stride in array.strides):
            if writing:
                raise TypeError("it has another byte order, or strides that are not whole elements")
            array = array.astype(dtype.newbyteorder("="), order="C")
        self._may_be_pinned |= self._given is not None
        # NumPy does not export the types of ml_dtypes.
        carrier = np.complex128 if dtype.itemsize == 16 else f"u{dtype.itemsize}"
        return self.native.add(name, np.asarray(array).view(carrier), dtype.name)

    def _add_other(self, name: str, array: Any, writing: bool) -> str | None:
        of_cupy = _is_of(array, "cupy", "ndarray")
        if writing and not of_cupy:
            raise TypeError(f"a {type(array).__name__} is immutable, or not known to be writable; load without into=")
        try:
            kind, gpu = array.__dlpack_device__()
            if kind not in _DLPACK_GPUS:
                capsule = array.__dlpack__()
            elif of_cupy:
                self._frameworks.add("cupy")
                capsule = array.__dlpack__(stream=-1)
            else:
                capsule = array.__dlpack__(stream=self._choose_handle(gpu))
        except (BufferError, RuntimeError, ValueError, NotImplementedError) as error:
            raise TypeError(f"its framework cannot hand it over ({error}); convert it to a NumPy array") from None
        return self.native.add(name, capsule)


def as_batch(array: Any, stream: object, writing: bool = False) -> Batch:
    """For a call that takes one array, or anything that is bytes."""
    if not is_array(array):
        try:
            array = np.asarray(memoryview(array))
        except TypeError:
            raise UnsupportedValueError(f"a {type(array).__name__} is neither an array nor bytes") from None
    batch = Batch(stream)
    try:
        batch.add_target("", array) if writing else batch.add_source("the array", array)
    except UnsupportedValueError:
        raise
    except TypeError as reason:
        raise UnsupportedValueError(f"cannot fill the array: {reason}") from None
    return batch
