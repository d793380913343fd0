"""Keeps callbacks in sight of the garbage collector, and runs from outliving the interpreter."""

import atexit
import contextlib
import os
import threading
import weakref
from collections.abc import Callable, Iterator


class Callback:
    """Held by the arrays that are computed with it, not by the library, which the collector cannot see into."""

    def __init__(self, function: Callable[..., None]) -> None:
        self.function: Callable[..., None] | None = function


class Caller:
    """What the library holds instead. Once it lets go, as of the past of a kept array, so does the callback."""

    def __init__(self, callback: Callback) -> None:
        self._callback = weakref.ref(callback)

    def __call__(self, *arguments: object) -> None:
        callback = self._callback()
        assert callback is not None and callback.function is not None
        callback.function(*arguments)

    def __del__(self) -> None:
        if callback := self._callback():
            callback.function = None


class _Runs:
    def __init__(self) -> None:
        self.start_afresh()

    def start_afresh(self) -> None:
        self._changed = threading.Condition()
        self._count = 0
        self._exiting = False

    def stop_if_exiting(self) -> None:
        if self._exiting and threading.current_thread() is not threading.main_thread():
            raise SystemExit

    @contextlib.contextmanager
    def counted(self) -> Iterator[None]:
        with self._changed:
            self.stop_if_exiting()
            self._count += 1
        try:
            yield
        finally:
            with self._changed:
                self._count -= 1
                self._changed.notify_all()

    def end_all(self) -> None:
        """A daemon thread's run would otherwise call into an interpreter that is gone."""
        with self._changed:
            self._exiting = True
            self._changed.wait_for(lambda: self._count <= 0)


runs = _Runs()
atexit.register(runs.end_all)
os.register_at_fork(after_in_child=runs.start_afresh)
