import copy
import dataclasses
import hashlib
import os
import warnings
import weakref
from collections.abc import Mapping
from typing import Any, NoReturn

import torch
from torch.distributed.checkpoint.metadata import Metadata, MetadataIndex
from torch.distributed.checkpoint.planner import SavePlan, SavePlanner
from torch.distributed.checkpoint.staging import AsyncStager
from torch.distributed.checkpoint.storage import StorageWriter, WriteResult
from torch.futures import Future

from . import _devices, _native, _reports, _tree
from ._arrays import Batch, is_array
from ._errors import InvalidArgumentError, UnsupportedValueError
from ._reports import SaveReport
from ._store import Store, snapshot_options

# Random states and counters, which tend to differ by rank, are smaller than this.
_MOST_COMPARED = 16384


def _identity(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()


class _Staged(dict[str, Any]):
    """The state for the planner. Its tensors still are the live ones, and serve only to find their captured copies."""

    def __init__(self, state: Mapping[str, Any], store: Store) -> None:
        self._batch = Batch()
        self._places: dict[tuple[Any, ...], int] = {}
        self.small: dict[int, torch.Tensor] = {}
        super().__init__({key: self._stage(value, str(key)) for key, value in state.items()})
        self.gpu = self._batch.native.gpu
        self.capture = store._checkpointer(self.gpu).capture(self._batch.native, self._batch.stream())

    def _stage(self, value: Any, path: str) -> Any:
        if isinstance(value, torch.Tensor):
            if hasattr(value, "_local_tensor"):
                self._take(value._local_tensor, path)
            elif hasattr(value, "local_shards"):
                for shard in value.local_shards():
                    self._take(shard.tensor, path)
            else:
                value = value.detach()
                self._take(value, path)
                if value.is_cpu and value.numel() <= _MOST_COMPARED:
                    self.small[id(value)] = value.clone()
            return value
        if isinstance(value, Mapping):
            return {key: self._stage(item, f"{path}.{key}") for key, item in value.items()}
        if type(value) in (list, tuple):
            return type(value)(self._stage(item, f"{path}.{index}") for index, item in enumerate(value))
        return copy.deepcopy(value)

    def _take(self, tensor: torch.Tensor, path: str) -> None:
        if (identity := _identity(tensor)) not in self._places:
            self._batch.add_source(_tree.array_name(path), tensor)
            self._places[identity] = len(self._places)

    def place_of(self, tensor: torch.Tensor) -> int | None:
        return self._places.get(_identity(tensor))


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
        self.report: SaveReport | None = None
        self._store = store if isinstance(store, Store) else Store(store)
        self._replace, self._parent = replace, parent
        self._options = snapshot_options(name, replace, parent)
        # From stage() until that save has finished. After a failure it lapses with the staged state.
        self._staged: weakref.ref[_Staged] | None = None
        self._begun = self._coordinates = False
        self._joint: _native.JointSave | None = None

    def __reduce__(self) -> NoReturn:
        raise InvalidArgumentError(
            "headrace.torch.Writer holds GPU memory, so it cannot move to another process; "
            "leave async_checkpointer_type at THREAD"
        )

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return False

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        """A `checkpoint_id` is the snapshot's name."""
        if checkpoint_id is not None:
            self._options = snapshot_options(os.fspath(checkpoint_id), self._replace, self._parent)

    def stage(self, state_dict: dict[str, Any]) -> dict[str, Any]:
        self._require_idle()
        staged = _Staged(state_dict, self._store)
        self._staged, self._begun = weakref.ref(staged), False
        return staged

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
        if not kwargs.get("use_collectives", True):
            raise InvalidArgumentError("one rank publishes the snapshot for all, so leave use_collectives at True")

    def prepare_local_plan(self, plan: SavePlan) -> SavePlan:
        return plan

    def prepare_global_plan(self, plans: list[SavePlan]) -> list[SavePlan]:
        self._store.wait()
        self._joint = _native.JointSave(self._store._native, len(plans), self._options)
        return [dataclasses.replace(plan, storage_data=(self._joint.ticket, rank)) for rank, plan in enumerate(plans)]

    def write_data(self, plan: SavePlan, planner: SavePlanner) -> Future[list[WriteResult]]:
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
        result = _RankResult(part, values, _digest_unsharded(getattr(planner, "state_dict", {}), staged))
        if not self._coordinates:
            self._staged = None
        future: Future[list[WriteResult]] = Future()
        future.set_result([WriteResult(MetadataIndex(""), 0, result)])
        return future

    def finish(self, metadata: Metadata, results: list[list[WriteResult]]) -> None:
        joint, self._joint = self._joint, None
        assert joint is not None
        ranks: list[_RankResult] = [each[0].storage_data for each in results]
        values = {key: value for rank in ranks for key, value in rank.values.items()}
        paths = metadata.planner_data if isinstance(metadata.planner_data, dict) else {}
        tree = _nest({paths.get(key, (key,)): values[key] for key in {**paths, **values} if key in values})
        self.report = _reports.save_report(joint.publish([rank.part for rank in ranks], _tree.dump(tree)))
        self._staged = None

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


def _digest_unsharded(state: Mapping[str, Any], staged: _Staged | None) -> dict[str, str]:
    """Of plain values and small host tensors, which the planner takes to be the same on every rank."""
    digests = {}
    for key, value in state.items():
        if type(value) is torch.Tensor and value.is_cpu and value.numel() <= _MOST_COMPARED:
            small = value if staged is None else staged.small.get(id(value))
            if small is not None:
                data = (
                    small.detach().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format).reshape(-1)
                )
                digests[key] = hashlib.sha256(data.view(torch.uint8).numpy().tobytes()).hexdigest()
        elif not is_array(value):
            text = _tree.dump(_tree.Encoder(lambda name, array: None).encode(value, key))
            digests[key] = hashlib.sha256(text.encode()).hexdigest()
    return digests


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
    if all(isinstance(key, str) and not key.startswith("$") for key in children):
        return children
    return {"$dict": list(children.items())}
