"""What the writer for torch.distributed.checkpoint takes from the state at the call."""

import copy
import hashlib
from collections.abc import Mapping
from typing import Any, NoReturn

import torch

from . import _tree
from ._arrays import Batch, is_array
from ._errors import InvalidArgumentError
from ._store import Store

# Random states and counters, which tend to differ by rank, are smaller than this.
_MOST_COMPARED = 16384


def _identity(tensor: torch.Tensor) -> tuple[Any, ...]:
    return tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride(), tensor.is_conj(), tensor.is_neg()


def refuse_to_move() -> NoReturn:
    raise InvalidArgumentError(
        "headrace.torch.Writer holds GPU memory, so it cannot move to another process; "
        "leave async_checkpointer_type at THREAD"
    )


class Staged(dict[str, Any]):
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

    def __reduce__(self) -> NoReturn:
        refuse_to_move()

    def place_of(self, tensor: torch.Tensor) -> int | None:
        return self._places.get(_identity(tensor))


def digest_unsharded(state: Mapping[str, Any], staged: Staged | None) -> dict[str, str]:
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
