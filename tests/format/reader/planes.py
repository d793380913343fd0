"""The codec for arrays: planes of bytes, each perhaps coded with rANS."""

from itertools import accumulate, pairwise

from .encodings import Cursor, require

SLOTS = 4096
LOWEST_STATE = 32768


def split_planes(stored, size):
    """The form ("raw", "constant" or "rans") and the stored bytes of each plane."""
    cursor = Cursor(stored)
    width = cursor.unsigned(1)
    require(width in (1, 2, 4, 8) and size % width == 0 and size <= 65536, "the chunk is numbers of one width")
    lengths = [cursor.unsigned(2) for _ in range(width)]
    planes = [({0: "raw", 1: "constant"}.get(each, "rans"), cursor.take(each or size // width)) for each in lengths]
    cursor.end()
    return planes


def decode_planes(stored, size):
    planes = split_planes(stored, size)
    width = len(planes)
    count = size // width
    chunk = bytearray(size)
    for place, (form, plane) in enumerate(planes):
        if form == "rans":
            chunk[place::width] = decode_rans(Cursor(plane), count)
        else:
            chunk[place::width] = plane if form == "raw" else plane * count
    return bytes(chunk)


def weight(code):
    return code if code < 64 else (32 + code % 32) << (code // 32 - 1)


def read_slots(cursor):
    """For each slot, its symbol with that symbol's first slot and count of slots."""
    bitmap = cursor.unsigned(32)
    symbols = [symbol for symbol in range(256) if bitmap >> symbol & 1]
    require(len(symbols) >= 2, "a coded plane has two symbols")
    *below, total = accumulate(map(weight, cursor.take(len(symbols))), initial=0)
    scale = ((SLOTS - len(symbols)) << 18) // (total or 1)
    starts = [k + (w * scale >> 18) for k, w in enumerate(below)]
    slots = []
    for symbol, (start, end) in zip(symbols, pairwise([*starts, SLOTS]), strict=True):
        slots += [(symbol, start, end - start)] * (end - start)
    return slots


def decode_rans(cursor, count):
    slots = read_slots(cursor)
    states = [cursor.unsigned(4) for _ in range(32)]
    plane = bytearray(count)
    for j in range(count):
        x = states[j % 32]
        plane[j], start, frequency = slots[x % SLOTS]
        x = frequency * (x // SLOTS) + x % SLOTS - start
        states[j % 32] = x << 16 | cursor.unsigned(2) if x < LOWEST_STATE else x
    require(states == [LOWEST_STATE] * 32, "every state ends at 32768")
    cursor.end()
    return plane
