"""State as a tagged tree in JSON, whose arrays are only names. docs/format.md lists the tags."""

import base64
import importlib
import json
import math
import struct
from collections import Counter, OrderedDict
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from ._arrays import is_array
from ._errors import DamagedError, UnsupportedValueError

DEEPEST = 100
_STAND_INS = {"": "array", "__metadata__": "__metadata__#2"}
_SUPPORTED = "dicts, lists, tuples, arrays, numbers, strings, bytes and None"

Path = tuple[str | int, ...]


@dataclass(frozen=True)
class Stored:
    """Stands for an array of a snapshot. `same` names another that was the very same memory."""

    name: str
    same: str | None = None
    of_numpy: bool = False


def numpy_dtype(name: str, path: str) -> Any:
    if not name.startswith(("bfloat", "float8")):
        return np.dtype(name)
    try:
        return np.dtype(getattr(importlib.import_module("ml_dtypes"), name))
    except (ImportError, AttributeError):
        raise UnsupportedValueError(
            f"'{path}' is {name}, which NumPy lacks; load with framework=\"torch\", or install ml_dtypes"
        ) from None


def _is_utf8(text: str) -> bool:
    return text.isascii() or not any("\ud800" <= character <= "\udfff" for character in text)


def array_name(path: str) -> str:
    """One that a snapshot and a safetensors file accept."""
    if not (path.isascii() and path.isprintable()):
        path = path.encode(errors="backslashreplace").decode().replace("\0", "\\0")
    return _STAND_INS.get(path) or path[:16000]


class Encoder:
    """Hands each array to `take` under a name of its own, which gives the name of an earlier one that is the same."""

    def __init__(self, take: Callable[[str, Any], str | None]) -> None:
        self._take = take
        self._names: set[str] = set()
        self._array_types: set[type] = set()

    def encode(self, value: Any, path: str = "", depth: int = 0) -> Any:
        kind = type(value)
        if kind in self._array_types:
            return self._array(value, path)
        if value is None or kind is bool:
            return value
        if kind is int:
            return value if -(2**63) <= value < 2**63 else {"$int": hex(value)}
        if kind is float:
            return value if math.isfinite(value) else {"$float": _float_text(value)}
        if kind is str:
            return value if _is_utf8(value) else {"$text": _base64(value.encode(errors="surrogatepass"))}
        if depth == DEEPEST:
            raise UnsupportedValueError(f"cannot save '{path}': the state holds itself, or nests over {DEEPEST} deep")
        if isinstance(value, Mapping):
            return self._mapping(value, path, depth + 1)
        if isinstance(value, (list, tuple)):
            prefix = path and path + "."
            items = [self.encode(item, f"{prefix}{index}", depth + 1) for index, item in enumerate(value)]
            return items if isinstance(value, list) else {"$tuple": items}
        return self._rare(value, path)

    def _array(self, array: Any, path: str) -> Any:
        name = first = array_name(path)
        count = 1
        while name in self._names:
            count += 1
            name = f"{first}#{count}"
        self._names.add(name)
        same = self._take(name, array)
        node = {"$array": name} if same is None else {"$array": name, "same": same}
        return node | {"from": "numpy"} if isinstance(array, np.ndarray) else node

    def _mapping(self, mapping: Mapping[Any, Any], path: str, depth: int) -> Any:
        prefix = path and path + "."
        body: Any
        if set(map(type, mapping)) <= {str} and "$" not in (keys := "".join(mapping)) and _is_utf8(keys):
            body = {key: self.encode(item, prefix + key, depth) for key, item in mapping.items()}
        else:
            body = {"$dict": []}
            for key, item in mapping.items():
                if not isinstance(key, (np.integer, np.str_)) and type(key) not in (str, int):
                    raise UnsupportedValueError(
                        f"cannot save '{path or 'the state'}': its key {key!r} is neither a string nor an integer"
                    )
                body["$dict"].append([self.encode(key), self.encode(item, prefix + key_text(key), depth)])
        if isinstance(mapping, Counter):
            return {"$counter": body}
        if not isinstance(mapping, OrderedDict):
            return body
        if (metadata := getattr(mapping, "_metadata", None)) is None:
            return {"$ordered": body}
        return {"$ordered": body, "metadata": Encoder(_refuse_array).encode(metadata, prefix + "_metadata", depth)}

    def _rare(self, value: Any, path: str) -> Any:
        kind = type(value)
        if kind is bytes or kind is bytearray:
            return {"$" + kind.__name__: _base64(value)}
        if kind is complex:
            return {"$complex": [self.encode(value.real), self.encode(value.imag)]}
        if kind is np.str_ or kind is np.bytes_:
            return self.encode(value.item())
        if isinstance(value, np.generic) and (value.dtype.kind in "biufc" or kind.__module__.startswith("ml_dtypes")):
            return {"$scalar": value.dtype.name, "hex": value.tobytes().hex(), "about": str(value)}
        if is_array(value):
            self._array_types.add(kind)
            return self._array(value, path)
        advice = "save its state_dict()" if hasattr(value, "state_dict") else f"convert it to {_SUPPORTED}"
        if kind.__name__ == "PRNGKeyArray":
            advice = "save its jax.random.key_data()"
        raise UnsupportedValueError(
            f"cannot save '{path or 'the state'}', a {kind.__qualname__}: nothing is pickled, so {advice}"
        )


def _refuse_array(name: str, array: Any) -> None:
    raise UnsupportedValueError(f"cannot save '{name}': arrays belong among a dict's items, not in its _metadata")


def key_text(key: object) -> str:
    # Python refuses to write a huge integer in decimal.
    return hex(key) if type(key) is int and key.bit_length() > 4096 else str(key)


def dump(tagged: Any) -> str:
    return json.dumps(tagged, check_circular=False, separators=(",", ":"))


def _base64(data: bytes | bytearray) -> str:
    return base64.b64encode(data).decode()


def _float_text(value: float) -> str:
    bits = struct.pack(">d", value)
    return repr(value) if bits == struct.pack(">d", float(repr(value))) else bits.hex()


def _ordered(node: dict[str, Any]) -> Any:
    ordered = OrderedDict(node["$ordered"])
    if "metadata" in node:
        vars(ordered)["_metadata"] = node["metadata"]
    return ordered


_TAGS: dict[str, Callable[[dict[str, Any]], Any]] = {
    "$array": lambda node: Stored(node["$array"], node.get("same"), node.get("from") == "numpy"),
    "$bytearray": lambda node: bytearray(base64.b64decode(node["$bytearray"])),
    "$bytes": lambda node: base64.b64decode(node["$bytes"]),
    "$complex": lambda node: complex(*node["$complex"]),
    "$counter": lambda node: Counter(node["$counter"]),
    "$dict": lambda node: dict(node["$dict"]),
    "$float": lambda node: (
        struct.unpack(">d", bytes.fromhex(text))[0] if len(text := node["$float"]) == 16 else float(text)
    ),
    "$int": lambda node: int(node["$int"], 16),
    "$ordered": _ordered,
    "$scalar": lambda node: np.frombuffer(bytes.fromhex(node["hex"]), numpy_dtype(node["$scalar"], "a scalar"))[0],
    "$text": lambda node: base64.b64decode(node["$text"]).decode(errors="surrogatepass"),
    "$tuple": lambda node: tuple(node["$tuple"]),
}


def _untag(node: dict[str, Any]) -> Any:
    make = _TAGS.get(next(iter(node), ""))
    return make(node) if make else node


def decode(values: bytes | str) -> Any:
    try:
        return json.loads(values, object_hook=_untag)
    except UnsupportedValueError:
        raise
    except (ValueError, TypeError, LookupError, AttributeError, RecursionError) as error:
        raise DamagedError(f"the snapshot's values are not a tree that Headrace wrote: {error!r}") from None


def leaves(tree: Any, path: Path = ()) -> Iterator[tuple[Path, Any]]:
    if not isinstance(tree, (Mapping, list, tuple)):
        yield path, tree
    elif len(path) == DEEPEST:
        raise UnsupportedValueError(f"the state holds itself, or nests over {DEEPEST} deep")
    else:
        for key, item in tree.items() if isinstance(tree, Mapping) else enumerate(tree):
            yield from leaves(item, (*path, key))


def replace_stored(tree: Any, arrays: Mapping[Path, Any], path: Path = ()) -> Any:
    """Works in place, where the tree is mutable."""
    if isinstance(tree, Stored):
        return arrays[path]
    if isinstance(tree, tuple):
        return tuple(replace_stored(list(tree), arrays, path))
    if isinstance(tree, (dict, list)):
        for key in tree if isinstance(tree, dict) else range(len(tree)):
            tree[key] = replace_stored(tree[key], arrays, (*path, key))
    return tree
