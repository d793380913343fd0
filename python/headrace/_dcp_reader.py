import dataclasses
import io
import os
from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch.distributed.checkpoint.metadata import (
    BytesStorageMetadata,
    ChunkStorageMetadata,
    Metadata,
    TensorProperties,
    TensorStorageMetadata,
)
from torch.distributed.checkpoint.planner import LoadItemType, LoadPlan, LoadPlanner
from torch.distributed.checkpoint.storage import StorageReader
from torch.futures import Future

from . import _loading, _tree
from ._arrays import Batch
from ._errors import InvalidArgumentError
from ._frameworks import Maker
from ._store import Store
from ._tree import Path, Stored


def _is_tensor(value: Any) -> bool:
    """To the planners, a NumPy array is a plain value."""
    return isinstance(value, Stored) and not value.of_numpy


class _AsSaved(Maker):
    def empty(self, stored: Stored, dtype: str, shape: Sequence[int]) -> Any:
        return Maker("numpy" if stored.of_numpy else "torch", None).empty(stored, dtype, shape)


def _is_leaf(value: Any) -> bool:
    if isinstance(value, list):
        return all(not _is_tensor(item) and _is_leaf(item) for item in value)
    return not isinstance(value, dict)


def _flatten(value: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    """As the default planners do: through dicts, and through lists that hold tensors or dicts."""
    if _is_leaf(value):
        yield path, value
        return
    for key, item in value.items() if isinstance(value, dict) else enumerate(value):
        yield from _flatten(item, (*path, str(key) if isinstance(value, dict) else key))


class Reader(StorageReader):
    """Loads a snapshot of state, however it was sharded or saved. Each rank reads only the chunks of its own boxes."""

    def __init__(self, store: Store | str | os.PathLike[str], name: str) -> None:
        self._store = store if isinstance(store, Store) else Store(store)
        self._name = name

    @classmethod
    def validate_checkpoint_id(cls, checkpoint_id: str | os.PathLike[str]) -> bool:
        return False

    def reset(self, checkpoint_id: str | os.PathLike[str] | None = None) -> None:
        """A `checkpoint_id` is the snapshot's name."""
        if checkpoint_id is not None:
            self._name = os.fspath(checkpoint_id)

    def read_metadata(self, *args: Any, **kwargs: Any) -> Metadata:
        self._contents = self._store._open(self._name)
        flat = {".".join(map(str, path)): (path, value) for path, value in _flatten(self._contents.tree)}
        self._values = {key: value for key, (_, value) in flat.items()}
        return Metadata(
            {key: self._describe(value) for key, value in self._values.items()},
            planner_data={key: path for key, (path, _) in flat.items()},
        )

    def _describe(self, value: Any) -> TensorStorageMetadata | BytesStorageMetadata:
        if not _is_tensor(value):
            return BytesStorageMetadata()
        array = self._contents.arrays[value.name]
        size = torch.Size(array.shape)
        # Any box can be read, so the planner need not know of shards.
        whole = ChunkStorageMetadata(torch.Size([0] * len(size)), size)
        return TensorStorageMetadata(TensorProperties(dtype=getattr(torch, array.dtype)), size, [whole])

    def set_up_storage_reader(self, metadata: Metadata, is_coordinator: bool, *args: Any, **kwargs: Any) -> None:
        """Every rank has opened the snapshot already."""

    def prepare_local_plan(self, plan: LoadPlan) -> LoadPlan:
        info = self._contents.checkpoint.info
        return dataclasses.replace(plan, storage_data=(info.name, info.sequence, info.time))

    def prepare_global_plan(self, plans: list[LoadPlan]) -> list[LoadPlan]:
        if len(opened := {plan.storage_data for plan in plans}) > 1:
            raise InvalidArgumentError(
                f"the ranks opened different snapshots ({sorted(opened)}); let saves end before loading"
            )
        return plans

    def read_data(self, plan: LoadPlan, planner: LoadPlanner) -> Future[None]:
        batch = Batch()
        tensors = []
        values = []
        for item in plan.items:
            value = self._values[item.storage_index.fqn]
            if item.type == LoadItemType.BYTE_IO:
                values.append(
                    (item, value, _loading.allocate(self._contents, value, None, _AsSaved("torch", None), batch))
                )
                continue
            target = planner.resolve_tensor(item).detach()
            dtype = getattr(torch, self._contents.arrays[value.name].dtype)
            # As with PyTorch's own reader, another type is converted.
            filled = target if target.dtype == dtype else torch.empty_like(target, dtype=dtype)
            try:
                batch.add_target(value.name, filled)
            except TypeError as reason:
                raise InvalidArgumentError(f"'{item.dest_index.fqn}' cannot be filled: {reason}") from None
            batch.native.place_last(item.storage_offsets, [])
            tensors.append((item, target, filled))

        batch.mark_written()
        self._store._checkpointer(batch.native.gpu).load(self._contents.checkpoint, batch.native, batch.stream())
        for item, target, filled in tensors:
            planner.commit_tensor(item, target if filled is target else target.copy_(filled))
        for item, value, arrays in values:
            # The planner takes only pickles. This one is made here, from plain values.
            pickled = io.BytesIO()
            torch.save(_tree.replace_stored(value, arrays), pickled)
            pickled.seek(0)
            planner.load_bytes(item, pickled)
        future: Future[None] = Future()
        future.set_result(None)
        return future
