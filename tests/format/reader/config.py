"""The version and features of a store."""

from dataclasses import dataclass

from .encodings import require, unseal
from .encryption import LockedKey


@dataclass
class Config:
    locked_key: LockedKey | None = None
    parity: tuple[int, int] | None = None


def parse_config(data):
    # Without parity a config is far shorter than 4,096 bytes.
    first = data[:4096]
    body = unseal(b"HRconfig", first)
    require(body.number() == 1, "the version is 1")
    features = [body.text() for _ in range(body.number())]
    require(set(features) <= {b"encryption", b"parity"}, "the features are known")

    config = Config()
    if b"encryption" in features:
        config.locked_key = LockedKey(cost=body.unsigned(1), salt=body.take(32), key_and_tag=body.take(48))
    if b"parity" in features:
        config.parity = k, m = body.numbers(2)
        require(k >= 1 and m >= 1 and k + m <= 256, "K and M are in range")
        require(len(first) == 4096 and not any(body.take(body.left)), "zeros fill the config")
        require(data == first * (k + m), "the config is K+M copies")
    body.end()
    return config
