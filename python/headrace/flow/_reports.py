import sys
import time
from dataclasses import dataclass

from .. import _native
from .._native import format_size
from .._reports import Progress, convert


@dataclass(frozen=True, kw_only=True)
class DeviceUse:
    name: str
    rank: int
    """Of the process that has it, where there are several."""
    peak_bytes: int
    uploaded_bytes: int
    downloaded_bytes: int
    peer_bytes: int
    """Copied to it from the other devices."""


@dataclass(frozen=True, kw_only=True)
class Report:
    """What a run will do, or did. Peaks count what is kept, and gaps between tiles."""

    tasks: int
    order: str
    """For people."""
    bytes_moved: int
    """To, from and between devices."""
    least_bytes_moved: int
    """No order moves fewer."""
    devices: tuple[DeviceUse, ...]
    read_bytes: int
    """From files, and from memory that is not pinned."""
    written_bytes: int
    spill_read_bytes: int
    spill_written_bytes: int
    sent_bytes: int
    """Between ranks."""
    peak_device_bytes: int
    """On any one device."""
    peak_host_bytes: int
    """And on any one rank."""
    peak_spill_bytes: int
    expected_seconds: float
    """Simulated."""
    planning_seconds: float
    seconds: float
    """Of the whole call, or 0 for a plan."""

    def __str__(self) -> str:
        ranks = any(use.rank for use in self.devices)
        links = [
            (
                f"{use.rank}:{use.name}" if ranks else use.name,
                use.peak_bytes,
                use.uploaded_bytes + use.peer_bytes,
                use.downloaded_bytes,
            )
            for use in self.devices
        ]
        links.append(("host", self.peak_host_bytes, self.read_bytes, self.written_bytes))
        links.append(("spill", self.peak_spill_bytes, self.spill_written_bytes, self.spill_read_bytes))
        sent = f"; ranks exchange {format_size(self.sent_bytes)}" if ranks else ""
        took = f"; took {self.seconds:.3g} s" if self.seconds else ""
        return "\n".join(
            [
                f"{self.tasks} tasks, {self.order}",
                f"{'':8}{'peak':>12}{'in':>12}{'out':>12}",
                *(f"{name:8}" + "".join(f"{format_size(size):>12}" for size in sizes) for name, *sizes in links),
                f"devices move {format_size(self.bytes_moved)}; the least is {format_size(self.least_bytes_moved)}"
                + sent,
                f"expected {self.expected_seconds:.3g} s{took}",
            ]
        )


def to_report(native: _native.FlowReport) -> Report:
    return convert(Report, native, devices=tuple(convert(DeviceUse, use) for use in native.devices))


class ProgressLine:
    """One line on a terminal, for a run that takes over a second."""

    def __init__(self) -> None:
        self._start = time.monotonic()
        self._shown = False

    def show(self, progress: Progress) -> None:
        elapsed, done, total = time.monotonic() - self._start, progress.done_bytes, progress.total_bytes
        if elapsed < 1 or total == 0 or sys.stderr is None or not sys.stderr.isatty():
            return
        left = f", about {elapsed * (total - done) / done:.0f} s left" if done else ""
        print(f"\r{progress.stage}: {100 * done // total}%{left}\x1b[K", end="", file=sys.stderr, flush=True)
        self._shown = True

    def clear(self) -> None:
        if self._shown:
            print("\r\x1b[K", end="", file=sys.stderr, flush=True)
