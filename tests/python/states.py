import json
import os
import struct
import subprocess
import sys
from collections.abc import Mapping
from pathlib import Path

import numpy as np

ROOT = Path(__file__).parents[2]


def command(*words, status=0):
    result = subprocess.run([os.environ["HEADRACE"], "--json", *map(str, words)], capture_output=True, timeout=240)
    assert result.returncode == status, result.stderr
    return json.loads(result.stdout)


def python(*words, status=0):
    result = subprocess.run([sys.executable, *map(str, words)], capture_output=True, text=True, timeout=600)
    assert result.returncode == status, result.stderr
    return result


def bits(value):
    """Equal only where types, order and every bit are."""
    if isinstance(value, Mapping):
        return type(value), [(bits(key), bits(item)) for key, item in value.items()], getattr(value, "_metadata", None)
    if isinstance(value, (list, tuple)):
        return type(value), [bits(item) for item in value]
    if isinstance(value, (np.ndarray, np.generic)):
        return type(value), value.dtype.name, value.shape, value.tobytes()
    if (torch := sys.modules.get("torch")) and isinstance(value, torch.Tensor):
        plain = value.detach().cpu().resolve_conj().resolve_neg().clone(memory_format=torch.contiguous_format)
        return value.dtype, value.shape, plain.reshape(-1).view(torch.uint8).numpy().tobytes()
    return type(value), struct.pack("d", value) if isinstance(value, float) else value


def weights(step, size=200_000, seed=0):
    start, drift = np.random.default_rng(seed).normal(0, 0.02, (2, size))
    return (start + 0.002 * step * drift).astype(np.float16)


def flip_a_byte(folder):
    pack = max(Path(folder, "packs").iterdir(), key=lambda path: path.stat().st_size)
    data = bytearray(pack.read_bytes())
    data[1000] ^= 1
    pack.write_bytes(data)
