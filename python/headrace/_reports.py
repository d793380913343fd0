import os
from collections.abc import Sequence
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from typing import Any, Literal, TypeVar

from . import _native

Result = TypeVar("Result")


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
    files: int
    arrays: int
    bytes: int
    new_bytes: int
    """Before compression, what the store had not seen."""
    stored_bytes: int
    """What the save added to the store."""


@dataclass(frozen=True, kw_only=True)
class CheckpointReport:
    name: str
    bytes: int
    new_bytes: int
    """Before compression, what the store had not seen."""
    stored_bytes: int
    """What the save added to the store."""
    captured_device_bytes: int
    captured_host_bytes: int
    """What an asynchronous save copied into each kind of memory. The call waited for the rest."""
    link_bytes: int
    """Chunks, raw or compressed, that went between the host and the GPU."""


@dataclass(frozen=True, kw_only=True)
class Problem:
    path: str
    """Of a file of the store, within it."""
    reason: str


@dataclass(frozen=True, kw_only=True)
class Loss:
    snapshot: str
    path: str
    """Empty where it is the whole snapshot."""


@dataclass(frozen=True, kw_only=True)
class GcReport:
    freed_bytes: int
    pending_bytes: int
    """What a later gc can free, once the saves that are running now have ended."""
    busy: bool
    """Another gc was running, so this one did nothing."""
    damaged: tuple[Problem, ...]
    """Packs that were kept because their live chunks could not be moved."""


@dataclass(frozen=True, kw_only=True)
class VerifyReport:
    snapshots: int
    chunks: int
    stored_bytes: int
    damaged: tuple[Problem, ...]
    lost: tuple[Loss, ...]
    """What can no longer be loaded."""

    @property
    def sound(self) -> bool:
        return not self.damaged and not self.lost


@dataclass(frozen=True, kw_only=True)
class RepairReport(VerifyReport):
    repaired: tuple[str, ...]
    """Files of the store that were rebuilt before it was verified, by their paths within it."""


@dataclass(frozen=True, kw_only=True)
class ArrayInfo:
    name: str
    dtype: str
    shape: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class TransferReport:
    bytes: int
    route: str
    piece_bytes: int
    direct_io: bool


@dataclass(frozen=True, kw_only=True)
class Progress:
    stage: str
    """One word for people, such as "computing"."""
    done_bytes: int
    total_bytes: int
    """0 while unknown."""


def convert(kind: type[Result], native: object, /, **given: Any) -> Result:
    """The fields that are not given have the same names in `native`."""
    rest = (field.name for field in fields(kind) if field.name not in given)  # type: ignore[arg-type]
    return kind(**given, **{name: getattr(native, name) for name in rest})


def snapshot_info(info: _native.SnapshotInfo) -> SnapshotInfo:
    kind = "state" if info.holds_state else "files"
    return convert(SnapshotInfo, info, kind=kind, time=datetime.fromtimestamp(info.time, UTC))


def checkpoint_report(report: _native.Report) -> CheckpointReport:
    totals = {name: getattr(report.snapshot, name) for name in ("name", "bytes", "new_bytes", "stored_bytes")}
    return convert(CheckpointReport, report, **totals)


def gc_report(report: _native.GcReport) -> GcReport:
    return convert(GcReport, report, damaged=_with_paths(Problem, report.damaged))


def verify_report(kind: type[Result], report: _native.VerifyReport, **more: Any) -> Result:
    damaged, lost = _with_paths(Problem, report.damaged), _with_paths(Loss, report.lost)
    return convert(kind, report, damaged=damaged, lost=lost, **more)


def _with_paths(kind: type[Result], natives: Sequence[_native.Problem | _native.Loss]) -> tuple[Result, ...]:
    return tuple(convert(kind, each, path=os.fsdecode(each.path)) for each in natives)
