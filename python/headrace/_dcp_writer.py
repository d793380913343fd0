import contextlib
import dataclasses
import logging
import os
import warnings
import weakref
from collections.abc import Iterator
from typing import Any, NoReturn

import torch
from torch.distributed.checkpoint.metadata import Metadata, MetadataIndex
from torch.distributed.checkpoint.planner import SavePlan, SavePlanner
from torch.distributed.checkpoint.staging import AsyncStager
from torch.distributed.checkpoint.storage import StorageWriter, WriteResult
from torch.futures import Future

from . import _devices, _native, _reports, _tree
from ._arrays import Batch
from ._dcp_staging import Staged, digest_unsharded, refuse_to_move
from ._errors import InvalidArgumentError, UnsupportedValueError
from ._reports import CheckpointReport
from ._store import Store, snapshot_options


def _is_distributed() -> bool:
    return torch.distributed.is_available() and torch.distributed.is_initialized()


def _log_failure(name: str, cause: object) -> None:
    logging.getLogger("headrace").error("saving '%s' failed: %s", name, cause)


@dataclasses.dataclass
class _RankResult:
    part: bytes
    values: dict[str, Any]
    digests: dict[str, str]


class Writer(StorageWriter, AsyncStager):
    """Saves one snapshot from all ranks, which must reach the same store. It appears only when all have finished.

    It is its own stager, so `dcp.async_save` copies the state within the GPU. Give every save the same `Store`, which
    keeps the memory warm. On the coordinator, `report` is set once the save has ended.
    """

    _synchronize_after_execute = False

    def __init__(
        self, store: Store | str | os.PathLike[str], name: str, *, replace: bool = False, parent: str | None = None
    ) -> None:
        self.report: CheckpointReport | None = None
        self._store = store if isinstance(store, Store) else Store(store)
        self._name, self._replace, self._parent = name, replace, parent
        snapshot_options(name, replace, parent)
        # From stage() until that save has finished. After a failure it lapses with the staged state.
        self._staged: weakref.ref[Staged] | None = None
        self._unheard: weakref.finalize[..., Staged] | None = None
        self._begun = self._coordinates = self._staged_among_ranks = False
        self._joint: _native.JointSave | None = None

    def __reduce__(self) -> NoReturn:
        refuse_to_move()

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return False

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        """A `checkpoint_id` is the snapshot's name."""
        if checkpoint_id is not None:
            self._name = os.fspath(checkpoint_id)

    def stage(self, state_dict: dict[str, Any]) -> dict[str, Any]:
        self._require_idle()
        staged = Staged(state_dict, self._store)
        self._staged, self._begun = weakref.ref(staged), False
        self._staged_among_ranks = _is_distributed()
        self._unheard = weakref.finalize(staged, _log_failure, self._name, "its future has the cause")
        return staged

    def _end_staged(self) -> None:
        self._staged = None
        if self._unheard:
            self._unheard.detach()

    @contextlib.contextmanager
    def _reporting(self) -> Iterator[None]:
        """Nobody need ever ask the future of an asynchronous save."""
        try:
            yield
        except Exception as error:
            if self._staged:
                _log_failure(self._name, error)
                self._end_staged()
            raise

    def _require_idle(self) -> None:
        if self._staged and self._staged() is not None:
            raise InvalidArgumentError("this Writer's last asynchronous save has not finished; give each save its own")

    def synchronize_staging(self) -> None:
        """The copies are ordered on the stream, so there is nothing to wait for."""

    def close(self) -> None:
        """The copies go with the staged state."""

    def set_up_storage_writer(self, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        if self._begun:
            self._require_idle()
            self._staged = None
        self._begun, self._coordinates = True, is_coordinator
        with self._reporting():
            if not kwargs.get("use_collectives", True):
                raise InvalidArgumentError("one rank publishes the snapshot for all, so leave use_collectives at True")
            # PyTorch would go on as if this were the only rank.
            if self._staged and self._staged_among_ranks and not _is_distributed():
                raise InvalidArgumentError("the process group has gone; wait for the save before destroying it")

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        return dataclasses.replace(plan, storage_data=self._name)

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        with self._reporting():
            if len(names := {plan.storage_data for plan in plans} - {None}) > 1:
                raise InvalidArgumentError(f"the ranks give the snapshot different names: {sorted(names)}")
            self._store.wait()
            self._joint = _native.JointSave(
                self._store._native, len(plans), snapshot_options(self._name, self._replace, self._parent)
            )
        return [dataclasses.replace(plan, storage_data=(self._joint.ticket, rank)) for rank, plan in enumerate(plans)]

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
        with self._reporting():
            result = self._save_part(plan, planner)
        if not self._coordinates:
            self._end_staged()
        future: Future[list[WriteResult]] = Future()
        future.set_result([WriteResult(MetadataIndex(""), 0, result)])
        return future

    def _save_part(self, plan: SavePlan, planner: SavePlanner) -> _RankResult:
        staged = self._staged() if self._staged else None
        if self._staged and staged is None:
            raise InvalidArgumentError("the staged state was dropped before it was saved; keep what stage() returns")
        batch = Batch()

        def take(name: str, array: Any) -> None:
            if staged is None or not isinstance(array, torch.Tensor):
                batch.add_source(name, array)
            elif (place := staged.place_of(array)) is not None:
                batch.native.add_copy(name, staged.capture, place)
            else:
                raise UnsupportedValueError(
                    f"cannot save '{name}' asynchronously: the planner made it from state that may have changed "
                    "since; transform the state first, or use dcp.save"
                )

        encoder = _tree.Encoder(take)
        values = {}
        for item in plan.items:
            key = item.index.fqn
            if item.tensor_data is None:
                # resolve_data would pickle it.
                if not hasattr(planner, "lookup_object"):
                    raise UnsupportedValueError(
                        f"cannot save '{key}' without pickling it; derive the planner from DefaultSavePlanner"
                    )
                values[key] = encoder.encode(planner.lookup_object(item.index), key)
                continue
            take(_tree.array_name(key), planner.resolve_data(item))
            chunk = item.tensor_data.chunk
            batch.native.place_last(
                [0] * len(chunk.sizes) if 0 in chunk.sizes else chunk.offsets, item.tensor_data.size
            )
            values[key] = {"$array": _tree.array_name(key)}

        if staged is None:
            gpu, stream = batch.native.gpu, batch.stream()
        else:
            staged.capture.wait()
            gpu, stream = staged.gpu, _native.Stream(_devices.device(staged.gpu))
        ticket, rank = plan.storage_data
        part = self._store._checkpointer(gpu).save_part(ticket, rank, batch.native, stream)
        return _RankResult(part, values, digest_unsharded(getattr(planner, "state_dict", {}), staged))

    def finish(self, metadata: Metadata, results: list[list[WriteResult]]) -> None:
        joint, self._joint = self._joint, None
        assert joint is not None
        ranks: list[_RankResult] = [each[0].storage_data for each in results]
        values = {key: value for rank in ranks for key, value in rank.values.items()}
        paths = metadata.planner_data if isinstance(metadata.planner_data, dict) else {}
        tree = _nest({paths.get(key, (key,)): values[key] for key in {**paths, **values} if key in values})
        with self._reporting():
            self.report = _reports.checkpoint_report(joint.publish([rank.part for rank in ranks], _tree.dump(tree)))
        self._end_staged()

        first: dict[str, str] = {}
        differing = {
            key for rank in ranks for key, digest in rank.digests.items() if first.setdefault(key, digest) != digest
        }
        if differing:
            warnings.warn(
                f"{', '.join(sorted(differing))} differ between ranks, but torch.distributed.checkpoint "
                "keeps only one rank's; put the rank in the key",
                stacklevel=2,
            )


def _nest(by_path: dict[tuple[str | int, ...], Any]) -> Any:
    """Undoes the planner's flattening, in which integers are places in lists. The leaves are tagged already."""
    if () in by_path:
        return by_path[()]
    groups: dict[Any, dict[tuple[str | int, ...], Any]] = {}
    for path, leaf in by_path.items():
        groups.setdefault(path[0], {})[path[1:]] = leaf
    children = {key: _nest(group) for key, group in groups.items()}
    if children and all(isinstance(key, int) for key in children):
        return [children.get(index) for index in range(max(children) + 1)]
    if children.keys() == {"state", "param_groups"} and _numbers_its_parameters(children):
        children["state"] = {"$dict": [(int(key), state) for key, state in children["state"].items()]}
    if all(isinstance(key, str) and not key.startswith("$") for key in children):
        return children
    return {"$dict": list(children.items())}


def _numbers_its_parameters(optimizer: dict[str, Any]) -> bool:
    """The planner turns keys into strings, under which an optimizer would silently find none of its state."""
    try:
        numbers = {
            str(number) for group in optimizer["param_groups"] for number in group["params"] if type(number) is int
        }
        return bool(optimizer["state"].keys() <= numbers)
    except (TypeError, LookupError, AttributeError):
        return False
