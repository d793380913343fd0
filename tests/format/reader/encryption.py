"""The keys of an encrypted store, and the inner wrapping of its files."""

import struct
from dataclasses import dataclass

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import ChaCha20Poly1305
from cryptography.hazmat.primitives.kdf.scrypt import Scrypt

from .encodings import Malformed, digest, require

BLOCK_AND_TAG = 4096 + 16


@dataclass
class LockedKey:
    cost: int
    salt: bytes
    key_and_tag: bytes


def unlock(locked, password, parity):
    """The files key and the names key."""
    require(1 <= locked.cost <= 20, "the cost is in range")
    outer = Scrypt(locked.salt, length=32, n=2**locked.cost, r=8, p=1).derive(password)
    key = decrypt_block(outer, bytes(12), locked.key_and_tag, associated=bytes(parity or (0, 0)))
    return digest(b"files", key), digest(b"names", key)


def decrypt(data, files_key):
    key = digest(data[:32], files_key)
    blocks = [data[start : start + BLOCK_AND_TAG] for start in range(32, len(data), BLOCK_AND_TAG)]
    require(blocks, "an encrypted file has a block")
    return b"".join(
        decrypt_block(key, struct.pack("<QI", number, number == len(blocks) - 1), block)
        for number, block in enumerate(blocks)
    )


def decrypt_block(key, nonce, block, associated=None):
    try:
        return ChaCha20Poly1305(key).decrypt(nonce, block, associated)
    except InvalidTag:
        raise Malformed("the tag holds") from None
