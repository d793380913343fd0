"""The outer wrapping of files in a store with parity."""

import struct
from functools import cache

import numpy as np

from .encodings import require

BLOCK = 4096
PAYLOAD = 4080
ONES = 2**64 - 1


def crc_of_byte(value):
    for _ in range(8):
        value = value >> 1 ^ (0xC96C5795D7870F42 if value & 1 else 0)
    return value


CRC_TABLE = [crc_of_byte(value) for value in range(256)]


def crc64(data, so_far=0):
    state = so_far ^ ONES
    for byte in data:
        state = CRC_TABLE[state & 0xFF ^ byte] ^ state >> 8
    return state ^ ONES


def multiply(a, b):
    product = 0
    while b:
        product ^= a if b & 1 else 0
        a = a << 1 ^ (0x11D if a & 0x80 else 0)
        b >>= 1
    return product


@cache
def quotients(divisor):
    """Each byte divided by `divisor`, in GF(2^8)."""
    return np.argsort([multiply(value, divisor) for value in range(256)]).astype(np.uint8)


def strip_parity(data, label, k, m):
    """The bytes within, once every check, note and stripe has been found right."""
    require(data and len(data) % ((k + m) * BLOCK) == 0, "a file is K+M stripes of whole blocks")
    seed = crc64(label.encode())
    payloads, notes = [], []
    for number, (payload, note, check) in enumerate(struct.iter_unpack(f"<{PAYLOAD}sQQ", data)):
        require(crc64(payload + struct.pack("<Q", note), seed ^ number) == check, "a block's check holds")
        payloads.append(payload)
        notes.append(note)

    size = notes[-1] - 1
    used = max(1, -(-size // PAYLOAD))
    rows = -(-used // k)
    require(len(payloads) == rows * (k + m), "the size gives the count of rows")
    require(notes == [0] * (used - 1) + [size + 1] * (len(notes) - used + 1), "the notes give the size")

    stripes = np.frombuffer(b"".join(payloads), np.uint8).reshape(k + m, -1)
    for i in range(k, k + m):
        total = np.bitwise_xor.reduce([quotients(i ^ j)[stripes[j]] for j in range(k)])
        require(np.array_equal(total, stripes[i]), "a parity stripe is the sum of the data stripes")
    within = stripes[:k].tobytes()
    require(not any(within[size:]), "zeros follow the bytes")
    return within[:size]
