"""Makes the arrays that a load fills."""

import importlib
from collections.abc import Sequence
from typing import Any

import numpy as np

from ._errors import InvalidArgumentError, UnsupportedValueError
from ._tree import Stored, numpy_dtype


class Maker:
    def __init__(self, framework: str, device: Any) -> None:
        if framework not in ("numpy", "torch", "cupy", "jax"):
            raise InvalidArgumentError(f'framework={framework!r}: use "numpy", "torch", "cupy" or "jax"')
        if framework == "numpy" and device not in (None, "cpu"):
            raise InvalidArgumentError(f'NumPy has no device {device!r}; also pass framework="torch", "cupy" or "jax"')
        self._framework = framework
        self._module: Any = importlib.import_module(framework)
        self._device = device
        if isinstance(device, str) and framework in ("cupy", "jax"):
            kind, _, index = device.partition(":")
            if kind not in ("cuda", "cpu") or not (index or "0").isdecimal() or (framework, kind) == ("cupy", "cpu"):
                raise InvalidArgumentError(f"{framework} has no device {device!r}")
            self._device = (
                self._module.devices(kind)[int(index or 0)] if framework == "jax" else int(index) if index else None
            )

    def empty(self, stored: Stored, dtype: str, shape: Sequence[int]) -> Any:
        module, path = self._module, stored.name
        if self._framework == "torch":
            return module.empty(
                shape, dtype=getattr(module, dtype), device="cpu" if self._device is None else self._device
            )
        kind = numpy_dtype(dtype, path)
        if self._framework == "cupy":
            with module.cuda.Device(self._device):
                return module.empty(shape, kind)
        if self._framework == "jax" and module.dtypes.canonicalize_dtype(kind) != kind:
            raise UnsupportedValueError(
                f"'{path}' is {dtype}, which JAX would round; enable jax_enable_x64, or load NumPy arrays"
            )
        return np.empty(shape, kind)

    def finish(self, array: Any) -> Any:
        """JAX's arrays cannot be filled, so they pass through NumPy's."""
        return self._module.device_put(array, self._device) if self._framework == "jax" else array
