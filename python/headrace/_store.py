import atexit
import builtins
import contextlib
import functools
import logging
import os
import re
import threading
import weakref
from collections.abc import Iterator, Sequence
from concurrent.futures import Future, wait
from typing import Any, Literal, Self

from . import _devices, _loading, _native, _reports, _tree
from ._arrays import Batch
from ._errors import DamagedError, Error, InvalidArgumentError, NotFoundError
from ._frameworks import Maker
from ._reports import ArrayInfo, CheckpointReport, GcReport, RepairReport, SnapshotInfo, VerifyReport
from ._sizes import Size, parse_size

_stores: weakref.WeakSet["Store"] = weakref.WeakSet()


def _checked(name: object) -> str:
    if not isinstance(name, str) or name != name.encode(errors="replace").decode():
        raise InvalidArgumentError(f"a snapshot's name is a string of valid Unicode, not {name!r:.60}")
    return name


def _parse_parity(parity: object) -> tuple[int, int]:
    if parity is None:
        return 0, 0
    text = "+".join(map(repr, parity)) if isinstance(parity, tuple | list) else parity
    if not isinstance(text, str) or not (found := re.fullmatch(r"([1-9][0-9]{0,2})\+([1-9][0-9]{0,2})", text)):
        raise InvalidArgumentError(
            f"parity={parity!r:.60}: give two numbers, as (10, 4) or '10+4', each at least 1 and their sum at most 256"
        )
    return int(found[1]), int(found[2])


@contextlib.contextmanager
def _unless_no_store() -> Iterator[None]:
    """The first save may not have come yet, or may still be pending."""
    try:
        yield
    except NotFoundError as error:
        if error.code != "not_a_store":
            raise


def snapshot_options(name: str, replace: bool, parent: str | None) -> _native.SnapshotOptions:
    return _native.SnapshotOptions(_checked(name), bool(replace), _checked(parent or ""))


class Store:
    """A folder of deduplicated snapshots, which the first save creates. Any threads and processes may use it at once.

    Asynchronous saves copy the state into GPU memory up to `device_memory`, and then into pinned memory up to
    `host_memory`. By default they borrow up to half of the free GPU memory, and keep up to a sixteenth of the host's
    spare memory. A stated `device_memory` is kept between saves, which makes the calls quickest. `cache_memory` of host
    memory, by default none, keep the chunks that deltas rest on, which are then read only at every fourth save.

    With `password`, a new store is encrypted, and one that is not is refused. Without it, an encrypted store takes its
    password from HEADRACE_PASSWORD. A pickle of the object holds `password`, so that other processes can use it.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        password: str | bytes | None = None,
        device_memory: Size = None,
        host_memory: Size = None,
        cache_memory: Size = None,
    ) -> None:
        if not os.fspath(path):
            raise InvalidArgumentError("the store's path is empty; name a folder")
        # Saves in the background must not follow a change of directory.
        self._path = os.path.join(os.getcwd(), os.fsdecode(path))
        if not isinstance(password, str | bytes | None):
            raise InvalidArgumentError(f"a password is a string or bytes, not {type(password).__name__}")
        self._password = password.encode(errors="surrogateescape") if isinstance(password, str) else password
        self._budgets = (
            parse_size(device_memory, "device_memory"),
            parse_size(host_memory, "host_memory"),
            parse_size(cache_memory, "cache_memory"),
        )
        self._begin()
        _stores.add(self)

    def _begin(self) -> None:
        self._native = _native.Store.open(self._path, self._password)
        self._lock = threading.RLock()
        self._checkpointers: dict[int | None, _native.Checkpointer] = {}
        self._pending: dict[Future[CheckpointReport], object] = {}

    @property
    def path(self) -> str:
        return self._path

    def __repr__(self) -> str:
        return f"Store({self._path!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        options: dict[str, Any] = dict(
            zip(("device_memory", "host_memory", "cache_memory"), self._budgets, strict=True)
        )
        return functools.partial(Store, password=self._password, **options), (self._path,)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __contains__(self, name: object) -> bool:
        """A damaged snapshot is in the store; one whose save is pending is not yet."""
        try:
            self._native.snapshot(_checked(name))
        except DamagedError:
            pass
        except (NotFoundError, InvalidArgumentError):
            return False
        return True

    def init(self, *, encrypt: bool = False, parity: tuple[int, int] | str | None = None) -> None:
        """Creates an empty store. With `parity=(K, M)`, any M of each file's K + M stripes may be damaged."""
        self._native.init(bool(encrypt), *_parse_parity(parity))

    def save(
        self, name: str, state: Any, *, replace: bool = False, parent: str | None = None, stream: object = None
    ) -> CheckpointReport:
        """As `save_async(...).result()`, but without a copy. The snapshot is durable when this returns."""
        options = snapshot_options(name, replace, parent)
        batch, values = _take(state, stream)
        self.wait()
        return _reports.checkpoint_report(
            self._checkpointer(batch.native.gpu).save(batch.native, values, batch.stream(), options)
        )

    def save_async(
        self, name: str, state: Any, *, replace: bool = False, parent: str | None = None, stream: object = None
    ) -> Future[CheckpointReport]:
        """Saves the state as it is now, however soon it is changed, and waits only for what fits no budget.

        `name` is `[SERIES/]LABEL`. Arrays are stored as deltas on those of `parent`, by default the newest snapshot of
        the series. GPU arrays are copied on `stream`, by default their framework's current one. A failure is raised
        by the future's `result()`, and also logged. The program's exit waits for the save.
        """
        options = snapshot_options(name, replace, parent)
        batch, values = _take(state, stream)
        checkpointer = self._checkpointer(batch.native.gpu)
        # Each device has a queue of its own, and snapshots are to be published in the order of the calls.
        self._wait(other_than=checkpointer)
        pending = checkpointer.save_async(batch.native, values, batch.stream(), options)
        if batch.spans_streams():
            pending.wait_captured()
        future: Future[CheckpointReport] = Future()
        future.set_running_or_notify_cancel()
        with self._lock:
            self._pending[future] = checkpointer
        watcher = threading.Thread(
            target=self._watch, args=(name, pending, [batch], future), name="headrace", daemon=False
        )
        _start_or_run(watcher)
        return future

    def load(
        self,
        name: str,
        *,
        only: str | int | Sequence[str | int] | None = None,
        into: Any = None,
        box: slice | Sequence[slice] | None = None,
        framework: Literal["numpy", "torch", "cupy", "jax"] | None = None,
        device: Any = None,
        stream: object = None,
    ) -> Any:
        """Returns the state, after this store's pending saves have ended.

        `only` picks a key or a dotted path, or a list of them, which gives a dict. Where it picks one array, `box`
        picks a part of that by slices. Arrays are new ones of `framework` on `device`, or else those of `into`, a tree
        of the same shape. Every mismatch with that is listed before anything is written.
        """
        if into is not None and (framework is not None or device is not None):
            raise InvalidArgumentError("into= already says where the arrays go; leave out framework= and device=")
        maker = Maker(framework or "numpy", device)
        contents = self._open(name)
        part = contents.select(only)
        if box is not None and not isinstance(part, _tree.Stored):
            raise InvalidArgumentError("box= needs only= to pick one array")
        batch = Batch(stream)
        if into is None:
            arrays = _loading.allocate(contents, part, box, maker, batch)
            batch.await_allocations()
        else:
            arrays = _loading.match(contents, part, box, into, batch)
        if arrays:
            batch.mark_written()
            self._checkpointer(batch.native.gpu).load(contents.checkpoint, batch.native, batch.stream())
        finished = {key: maker.finish(array) for key, array in {id(each): each for each in arrays.values()}.items()}
        return _tree.replace_stored(part, {path: finished[id(array)] for path, array in arrays.items()})

    def list(self) -> builtins.list[SnapshotInfo]:
        """By series, oldest first."""
        with _unless_no_store():
            return [_reports.snapshot_info(info) for info in self._native.list()]
        return []

    def snapshot(self, name: str) -> SnapshotInfo:
        """Of one that has been published. For "latest", it tells which that is."""
        return _reports.snapshot_info(self._native.snapshot(_checked(name)))

    def arrays(self, name: str) -> builtins.list[ArrayInfo]:
        """What a snapshot holds, by name, without loading it."""
        return builtins.list(self._open(name).arrays.values())

    def forget(
        self, *names: str, keep_last: int | None = None, series: str = "", dry_run: bool = False
    ) -> builtins.list[str]:
        """Drops the named snapshots, or all but the newest of a series, and gives their names. `gc` frees the space."""
        if bool(names) == (keep_last is not None) or (names and series):
            raise InvalidArgumentError("forget takes either the names of snapshots, or keep_last= and perhaps series=")
        if keep_last is None:
            return self._native.forget([_checked(name) for name in names], bool(dry_run))
        if type(keep_last) is not int or keep_last < 0:
            raise InvalidArgumentError(f"keep_last={keep_last!r}: give a number of snapshots")
        with _unless_no_store():
            return self._native.keep_last(keep_last, _checked(series), bool(dry_run))
        return []

    def gc(self, *, dry_run: bool = False) -> GcReport:
        """Frees what no snapshot needs. It never waits for other work."""
        with _unless_no_store():
            return _reports.gc_report(self._native.gc(bool(dry_run)))
        return GcReport(freed_bytes=0, pending_bytes=0, busy=False, damaged=())

    def verify(self) -> VerifyReport:
        """Reads and checks every byte of the store."""
        self.wait()
        return _reports.verify_report(VerifyReport, self._native.verify())

    def repair(self) -> RepairReport:
        """Rebuilds what parity, a twin or the packs can, and then verifies."""
        self.wait()
        repaired, after = self._native.repair()
        return _reports.verify_report(RepairReport, after, repaired=tuple(repaired))

    def wait(self) -> None:
        """Until every save so far has ended, well or not."""
        self._wait(other_than=None)

    def close(self) -> None:
        """Waits, and gives back all memory. The store can still be used."""
        self.wait()
        with self._lock:
            self._checkpointers = {}

    def _wait(self, other_than: object) -> None:
        with self._lock:
            futures = [future for future, owner in self._pending.items() if owner is not other_than]
        if futures:
            wait(futures)

    def _watch(
        self, name: str, pending: _native.PendingSave, held: builtins.list[Batch], future: Future[CheckpointReport]
    ) -> None:
        try:
            # The frameworks may reuse the arrays' memory once we let go of it.
            with contextlib.suppress(Error):
                pending.wait_captured()
            held.clear()
            future.set_result(_reports.checkpoint_report(pending.wait()))
        except Exception as error:
            logging.getLogger("headrace").error("saving '%s' into %s failed: %s", name, self._path, error)
            future.set_exception(error)
        finally:
            with self._lock:
                del self._pending[future]

    def _checkpointer(self, gpu: int | None) -> _native.Checkpointer:
        with self._lock:
            if gpu not in self._checkpointers:
                self._checkpointers[gpu] = _native.Checkpointer.open(self._native, _devices.device(gpu), *self._budgets)
            return self._checkpointers[gpu]

    def _open(self, name: str) -> _loading.Contents:
        self.wait()
        return _loading.Contents(_native.Checkpoint(self._native, _checked(name)))


def _start_or_run(thread: threading.Thread) -> None:
    """Once the interpreter is shutting down, a new thread is refused or never waited for."""
    main = threading.main_thread()
    if main.is_alive() or threading.current_thread() is not main:
        with contextlib.suppress(RuntimeError):
            return thread.start()
    thread.run()


def _take(state: Any, stream: object) -> tuple[Batch, str]:
    batch = Batch(stream)
    return batch, _tree.dump(_tree.Encoder(batch.add_source).encode(state))


@atexit.register
def _finish_saves() -> None:
    """Ctrl-C may have ended the interpreter's own wait for our threads."""
    while pending := [future for store in list(_stores) for future in list(store._pending)]:
        try:
            logging.getLogger("headrace").warning(
                "waiting for %d saves; kill the process to give them up", len(pending)
            )
            wait(pending)
            return
        except KeyboardInterrupt:
            pass


def _start_afresh() -> None:
    for store in _stores:
        _devices.abandon((store._native, store._checkpointers, store._pending))
        store._begin()


os.register_at_fork(after_in_child=_start_afresh)
