"""Picks a part of a snapshot, and matches it with the arrays that are to be filled."""

import copy
from collections.abc import Sequence
from typing import Any

from . import _native, _tree
from ._arrays import Batch, is_array
from ._errors import DamagedError, InvalidArgumentError, NotFoundError
from ._frameworks import Maker
from ._reports import ArrayInfo
from ._tree import Path, Stored

Only = str | int | Sequence[str | int] | None
_MISSING = object()


class Contents:
    """What a snapshot holds, with a `Stored` for each array."""

    def __init__(self, checkpoint: _native.Checkpoint) -> None:
        self.checkpoint = checkpoint
        self.arrays = {
            each.name: ArrayInfo(name=each.name, dtype=each.dtype, shape=tuple(each.shape))
            for each in checkpoint.arrays
        }
        self.tree = _tree.decode(checkpoint.values or "{}")
        named = {leaf.name for leaf in stored_in(self.tree).values()}
        if absent := named - self.arrays.keys():
            raise DamagedError(f"the values of '{checkpoint.info.name}' name arrays that it lacks: {sorted(absent)}")
        # C++ programs give their arrays apart from their values.
        if apart := {name: Stored(name) for name in self.arrays if name not in named}:
            joins = isinstance(self.tree, dict) and not apart.keys() & self.tree.keys()
            self.tree = self.tree | apart if joins else {"__metadata__": self.tree} | apart

    def select(self, only: Only) -> Any:
        if only is None:
            return self.tree
        if not isinstance(only, (str, int)):
            return {key: copy.deepcopy(self.select(key)) for key in only}
        found = _find(self.tree, str(only)) if isinstance(only, str) else _child(self.tree, only)
        if found is _MISSING:
            raise NotFoundError(f"snapshot '{self.checkpoint.info.name}' has no {only!r}{self._nearest(str(only))}")
        return found

    def _nearest(self, dotted: str) -> str:
        found = _MISSING
        while found is _MISSING:
            dotted = dotted.rpartition(".")[0]
            found = _find(self.tree, dotted) if dotted else self.tree
        keys = list(found) if isinstance(found, dict) else []
        holder = repr(dotted) if dotted else "it"
        return f"; {holder} has {', '.join(map(repr, keys[:8]))}{' and more' * (len(keys) > 8)}" if keys else ""


def stored_in(tree: Any) -> dict[Path, Stored]:
    return {path: leaf for path, leaf in _tree.leaves(tree) if isinstance(leaf, Stored)}


def _child(tree: Any, key: str | int) -> Any:
    if isinstance(tree, dict):
        return tree.get(key, _MISSING)
    return tree[key] if isinstance(tree, (list, tuple)) and isinstance(key, int) and 0 <= key < len(tree) else _MISSING


def _find(tree: Any, dotted: str) -> Any:
    """Keys may hold dots themselves, so every way to split the path is tried."""
    if (found := _child(tree, dotted)) is not _MISSING:
        return found
    children = tree.items() if isinstance(tree, dict) else enumerate(tree) if isinstance(tree, (list, tuple)) else ()
    below = {}
    for key, child in children:
        text = _tree.key_text(key)
        if text == dotted:
            return child
        if dotted.startswith(text + ".") and (found := _find(child, dotted[len(text) + 1 :])) is not _MISSING:
            return found
        if text.startswith(dotted + "."):
            below[text[len(dotted) + 1 :]] = child
    return below or _MISSING


def _dotted(path: Path) -> str:
    return ".".join(map(_tree.key_text, path))


def narrow(array: ArrayInfo, box: Any) -> tuple[list[int], list[int]]:
    """Gives the offset and the shape of the box."""
    slices: list[Any] = [] if box is None else list(box) if isinstance(box, (tuple, list)) else [box]
    missing = [slice(None)] * (len(array.shape) - sum(each is not ... for each in slices))
    place = next((index for index, each in enumerate(slices) if each is ...), len(slices))
    slices[place : place + 1] = missing
    try:
        ranges = [range(*each.indices(length)) for each, length in zip(slices, array.shape, strict=True)]
        if any(each.step != 1 for each in ranges):
            raise ValueError
    except (AttributeError, TypeError, ValueError):
        raise InvalidArgumentError(
            f"box={box!r}: give slices with a step of 1, such as 3:4, for up to {len(array.shape)} dimensions"
        ) from None
    return [each.start for each in ranges], [len(each) for each in ranges]


def allocate(contents: Contents, part: Any, box: Any, maker: Maker, batch: Batch) -> dict[Path, Any]:
    """Arrays that were the same memory become one again."""
    made: dict[str, Any] = {}
    arrays = {}
    for path, stored in stored_in(part).items():
        array = contents.arrays[stored.name]
        first = stored.same or stored.name
        if first not in made:
            offset, shape = narrow(array, box)
            made[first] = maker.empty(stored, array.dtype, shape)
            try:
                batch.add_target(array.name, made[first])
            except TypeError as reason:
                raise InvalidArgumentError(f"cannot load '{array.name}' there: {reason}") from None
            batch.native.place_last(offset, array.shape)
        arrays[path] = made[first]
    return arrays


def match(contents: Contents, part: Any, box: Any, into: Any, batch: Batch) -> dict[Path, Any]:
    """Lists every mismatch, or none."""
    if hasattr(into, "state_dict"):
        raise InvalidArgumentError(f"into= is a {type(into).__name__}; pass its state_dict()")
    targets = {path: leaf for path, leaf in _tree.leaves(into) if is_array(leaf)}
    wanted = stored_in(part)
    # What is nested on one side may be flat on the other.
    by_text = {_dotted(path): path for path in targets if path not in wanted}
    arrays = {}
    mismatches = []
    for path, stored in wanted.items():
        label = _dotted(path) or stored.name
        own = path if path in targets else by_text.pop(_dotted(path), None)
        if own is None:
            mismatches.append(f"'{label}' is in the snapshot, but `into` has no array for it")
            continue
        arrays[path] = targets[own]
        array = contents.arrays[stored.name]
        offset, shape = narrow(array, box)
        try:
            batch.add_target(array.name, targets[own])
        except TypeError as reason:
            mismatches.append(f"'{label}' cannot be filled: {reason}")
            continue
        batch.native.place_last(offset, array.shape)
        if (given := (batch.native.last_dtype, batch.native.last_shape)) != (array.dtype, shape):
            mismatches.append(
                f"'{label}' is {array.dtype} {shape} in the snapshot, but {given[0]} {given[1]} in `into`"
            )
    mismatches += [f"'{text or 'the array'}' is in `into`, but the snapshot has no such array" for text in by_text]
    if mismatches:
        fresh = any("param_groups" in path for path, _ in _tree.leaves(into)) and len(targets) < len(wanted)
        hint = "\nA fresh optimizer has no state to fill: load without into=, and call load_state_dict." * fresh
        raise InvalidArgumentError(
            "\n  ".join([f"nothing was loaded from '{contents.checkpoint.info.name}':", *mismatches]) + hint
        )
    return arrays
