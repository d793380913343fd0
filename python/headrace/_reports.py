import os
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import Literal

from . import _native


@dataclass(frozen=True, kw_only=True)
class SnapshotInfo:
    name: str
    kind: Literal["state", "files"]
    sequence: int
    """Orders the snapshots of one series."""
    time: datetime
    complete: bool
    readable: bool
    """If not, its record is lost, and `name` is a stand-in that `forget` accepts."""
    bytes: int
    new_bytes: int
    """Before compression, what the store had not seen."""
    stored_bytes: int
    """What the save added to the store."""


@dataclass(frozen=True, kw_only=True)
class SaveReport:
    name: str
    bytes: int
    new_bytes: int
    """Before compression, what the store had not seen."""
    stored_bytes: int
    """What the save added to the store."""
    captured_on_device: int
    captured_on_host: int
    """What an asynchronous save copied into each kind of memory. The call waited for the rest."""
    link_bytes: int
    """Chunks, raw or compressed, that went between the host and the GPU."""


@dataclass(frozen=True, kw_only=True)
class GcReport:
    freed_bytes: int
    pending_bytes: int
    """What a later gc can free, once the saves that are running now have ended."""
    busy: bool
    """Another gc was running, so this one did nothing."""
    damaged: tuple[str, ...]
    """Packs that were kept because their live chunks could not be moved."""


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    damaged: tuple[str, ...]
    """Files of the store, by their paths within it."""
    lost: tuple[tuple[str, str], ...]
    """What can no longer be loaded: a snapshot's name and a path in it, which is empty for all of it."""
    repaired: tuple[str, ...]
    """Files that `repair` rebuilt before it verified."""

    @property
    def sound(self) -> bool:
        return not self.damaged and not self.lost


@dataclass(frozen=True, kw_only=True)
class ArrayInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]


def snapshot_info(info: _native.SnapshotInfo) -> SnapshotInfo:
    return SnapshotInfo(
        name=info.name,
        kind="state" if info.holds_state else "files",
        sequence=info.sequence,
        time=datetime.fromtimestamp(info.time, UTC),
        complete=info.complete,
        readable=info.readable,
        bytes=info.bytes,
        new_bytes=info.new_bytes,
        stored_bytes=info.stored_bytes,
    )


def save_report(report: _native.Report) -> SaveReport:
    return SaveReport(
        name=report.snapshot.name,
        bytes=report.snapshot.bytes,
        new_bytes=report.snapshot.new_bytes,
        stored_bytes=report.snapshot.stored_bytes,
        captured_on_device=report.captured_on_device,
        captured_on_host=report.captured_on_host,
        link_bytes=report.link_bytes,
    )


def gc_report(report: _native.GcReport) -> GcReport:
    return GcReport(
        freed_bytes=report.freed_bytes,
        pending_bytes=report.pending_bytes,
        busy=report.busy,
        damaged=tuple(report.damaged),
    )


def verify_report(repaired: Sequence[str], report: _native.VerifyReport) -> VerifyReport:
    return VerifyReport(
        damaged=tuple(report.damaged),
        lost=tuple((snapshot, os.fsdecode(path)) for snapshot, path in report.lost),
        repaired=tuple(repaired),
    )
