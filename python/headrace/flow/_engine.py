import contextlib
import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from .. import _native
from .._arrays import Batch, as_batch, is_array
from .._errors import InvalidArgumentError, UnsupportedValueError
from .._reports import Progress
from .._sizes import Size, parse_size
from . import _mpi
from ._arguments import as_shape, name_of
from ._array import Array
from ._lifetimes import runs
from ._pairs import Pairs
from ._reports import ProgressLine, Report, to_report
from ._sparse import SparseMatrix, from_scipy, is_of_scipy

Path = str | os.PathLike[str]
Outputs = Sequence[tuple[Array, _native.Arrays | str | None]]


class Engine:
    """Runs lazy arrays within three budgets: each device's memory, pinned host memory, and a spill file.

    Budgets are sizes such as "8 GiB", and by default shares of what is free. `progress` is False, or a function that
    takes a headrace.Progress; by default a long run shows a line on a terminal. Threads may share an
    engine, whose runs then take turns. `kernels` are shared libraries, for apply_kernel.

    With `mpi`, which is True or a communicator of mpi4py, runs spread over the ranks, and every rank must make the same
    calls with the same arrays. With `server`, the socket of `headrace serve`, they run there, on its budgets.
    """

    def __init__(
        self,
        devices: str | Sequence[str] | None = None,
        *,
        device_memory: Size | Sequence[Size] = None,
        host_memory: Size = None,
        scheduler: str = "planned",
        spill_folder: Path | None = None,
        spill_space: Size = None,
        tile_size: Size = None,
        progress: bool | Callable[[Progress], object] = True,
        kernels: Path | Sequence[Path] = (),
        mpi: Any = False,
        server: Path | None = None,
    ) -> None:
        self._progress = progress
        self._last_report: Report | None = None
        self._rank, self._ranks = 0, 1
        self._scheduler = None
        spread = mpi is not False and mpi is not None
        if server is not None:
            own = (devices, device_memory, host_memory, spill_folder, spill_space, tile_size, kernels or None)
            if spread or any(option is not None for option in own):
                raise InvalidArgumentError("server=: the devices, budgets and kernels are the server's to choose")
            _native.check_scheduler(scheduler)
            self._native, self._scheduler = _native.Engine(os.fsdecode(server)), scheduler
            return
        maker = None
        if spread:
            maker, self._rank, self._ranks = _mpi.join(mpi)
        names = [devices] if isinstance(devices, str) else None if devices is None else [str(each) for each in devices]
        if names == []:
            raise InvalidArgumentError("devices=[]: name at least one, or leave it out")
        each = device_memory if isinstance(device_memory, (list, tuple)) else [device_memory]
        budgets = [parse_size(size, "device_memory") for size in each]  # type: ignore[arg-type]
        if len(budgets) > 1 and None in budgets:
            raise InvalidArgumentError(f"device_memory={device_memory!r}: give a size for each device, or one for all")
        libraries = [kernels] if isinstance(kernels, (str, bytes, os.PathLike)) else kernels
        self._native = _native.Engine(
            names or [],
            [budget for budget in budgets if budget is not None],
            parse_size(host_memory, "host_memory"),
            parse_size(spill_space, "spill_space"),
            None if spill_folder is None else os.fsdecode(spill_folder),
            parse_size(tile_size, "tile_size") or 0,
            scheduler,
            [os.fsdecode(path) for path in libraries],
            maker,
        )

    @property
    def last_report(self) -> Report | None:
        """Of the last call that ran and succeeded."""
        return self._last_report

    @property
    def rank(self) -> int:
        """This process's place among the `ranks` that share the runs."""
        return self._rank

    @property
    def ranks(self) -> int:
        return self._ranks

    @property
    def devices(self) -> tuple[str, ...]:
        return tuple(self._native.devices)

    @property
    def device_memory(self) -> tuple[int, ...]:
        return tuple(self._native.device_memory)

    @property
    def host_memory(self) -> int:
        return self._native.host_memory

    @property
    def spill_space(self) -> int:
        return self._native.spill_space

    def open(
        self,
        path: Path,
        tensor: str | None = None,
        *,
        dtype: Any = None,
        shape: int | Sequence[int] | None = None,
        offset: int = 0,
    ) -> Array:
        """A .npy file, a tensor of a safetensors file, or with `dtype` and `shape` a raw, row-major file."""
        if dtype is None and shape is None and offset == 0:
            return Array(self, self._native.open(os.fsdecode(path), tensor))
        if dtype is None or shape is None or tensor is not None:
            raise InvalidArgumentError("a raw file needs both dtype= and shape=, and has no named tensors")
        start = parse_size(offset, "offset") or 0
        return Array(self, self._native.open_raw(os.fsdecode(path), name_of(dtype), as_shape(shape), start))

    def asarray(self, array: Any) -> Array:
        """A NumPy, CuPy, PyTorch or JAX array, without a copy. It must not change while the result is in use."""
        if isinstance(array, Array):
            return self._own(array)
        if is_of_scipy(array) or isinstance(array, (Pairs, SparseMatrix)):
            raise _not_an_array(array)
        batch = as_batch(array if is_array(array) else np.array(array), None)
        return Array(self, self._native.view(self._settled(batch)))

    def open_sparse(self, path: Path) -> SparseMatrix:
        """A Matrix Market file, which is read into host memory now."""
        return SparseMatrix(self, _native.Sparse.open(self._native, os.fsdecode(path)))

    def sparse(self, matrix: Any) -> SparseMatrix:
        """A sparse matrix of SciPy. A canonical CSR one is not copied, and must not change while it is in use."""
        return from_scipy(self, matrix)

    def pairs(self, keys: Any, *values: Any) -> Pairs:
        """From vectors of one length: lazy arrays, or others as `asarray` takes them."""
        columns = [self.asarray(column) for column in (keys, *values)]
        native = _native.Pairs([column._native for column in columns])
        return Pairs(self, native, (callback for column in columns for callback in column._callbacks))

    def save(self, array: Array, path: Path, *, scheduler: str | None = None) -> Report:
        """To a .npy file, which appears whole and durable or not at all, and may replace an input."""
        return self.save_all({path: array}, scheduler=scheduler)

    def save_all(self, files: Mapping[Any, Array], *, scheduler: str | None = None) -> Report:
        """In one run, so that what the arrays have in common is computed once."""
        return self._run([(array, os.fsdecode(path)) for path, array in files.items()], scheduler)

    def compute(
        self, *arrays: Array, out: Sequence[Any] | None = None, scheduler: str | None = None
    ) -> tuple[Any, ...]:
        """Array.compute for each, in one run."""
        return self._compute(arrays, out, scheduler)

    def _compute(
        self,
        arrays: Sequence[Array],
        out: Sequence[Any] | None,
        scheduler: str | None,
        before: _native.FlowReport | None = None,
    ) -> tuple[Any, ...]:
        given = [None] * len(arrays) if out is None else out
        if not isinstance(given, (list, tuple)) or len(given) != len(arrays):
            raise InvalidArgumentError("out= is a list with an array or None for each lazy array")
        targets = [
            np.empty(self._own(array).shape, array.dtype) if target is None else target
            for array, target in zip(arrays, given, strict=True)
        ]
        batches = [self._as_target(array, target) for array, target in zip(arrays, targets, strict=True)]
        self._run(list(zip(arrays, map(self._settled, batches), strict=True)), scheduler, before)
        for batch in batches:
            batch.mark_written()
        return tuple(
            made[()] if own is None and not made.ndim else made for made, own in zip(targets, given, strict=True)
        )

    def keep(self, *arrays: Array, scheduler: str | None = None) -> tuple[Array, ...]:
        """Array.keep for each, computed now, in one run."""
        kept = tuple(self._own(array).keep() for array in arrays)
        self._run([(array, None) for array in kept], scheduler)
        return kept

    def plan(self, *arrays: Array, scheduler: str | None = None) -> Report:
        """What saving them would do now."""
        return to_report(self._call([(array, "") for array in arrays], scheduler, only_plan=True))

    def trim(self) -> None:
        """Gives back the memory that lies past all that is kept. Otherwise it is held for the next run."""
        self._native.trim()

    def __repr__(self) -> str:
        tiers = [
            *zip(self.devices, self.device_memory, strict=True),
            ("host", self.host_memory),
            ("spill", self.spill_space),
        ]
        return f"<headrace.flow.Engine: {', '.join(f'{name} {_native.format_size(size)}' for name, size in tiers)}>"

    def _own(self, array: Array) -> Array:
        if not isinstance(array, Array):
            raise _not_an_array(array)
        if array.engine is not self:
            raise InvalidArgumentError(f"{array!r} belongs to another engine")
        return array

    def _as_target(self, array: Array, target: Any) -> Batch:
        batch = as_batch(target, None, writing=True)
        found = batch.native.last_dtype, batch.native.last_shape
        if found != (self._own(array)._native.dtype, array._native.shape):
            raise InvalidArgumentError(f"out= is {found[0]}{found[1]}, which does not suit {array!r}")
        return batch

    def _settled(self, batch: Batch) -> _native.Arrays:
        """Waits for the work that the array's framework has queued on it."""
        gpu = batch.native.gpu
        if gpu is not None and f"cuda:{gpu}" not in self.devices:
            raise InvalidArgumentError(f"the array is on cuda:{gpu}, which is not one of the engine's devices")
        batch.await_earlier_work()
        return batch.native

    def _run(self, outputs: Outputs, scheduler: str | None, before: _native.FlowReport | None = None) -> Report:
        native = self._call(outputs, scheduler, only_plan=False)
        self._last_report = report = to_report(native if before is None else before.followed_by(native))
        return report

    def _call(self, outputs: Outputs, scheduler: str | None, only_plan: bool) -> _native.FlowReport:
        wanted = [(self._own(array)._native, to) for array, to in outputs]
        with self._listening() as listen:
            return self._native.run(wanted, scheduler or self._scheduler, listen, only_plan)

    @contextlib.contextmanager
    def _listening(self) -> Iterator[Callable[[str, int, int], None]]:
        line = ProgressLine()
        show = self._progress if callable(self._progress) else line.show if self._progress and not self.rank else None

        def listen(stage: str, done: int, total: int) -> None:
            runs.stop_if_exiting()
            if show is not None:
                show(Progress(stage=stage, done_bytes=done, total_bytes=total))

        try:
            with runs.counted():
                yield listen
        finally:
            line.clear()


def _not_an_array(value: object) -> UnsupportedValueError:
    advice = "give it to Engine.sparse" if is_of_scipy(value) else "make one with Engine.asarray"
    if isinstance(value, (Pairs, SparseMatrix)):
        advice = "use its own methods"
    return UnsupportedValueError(f"a {type(value).__name__} is not a lazy array; {advice}")
