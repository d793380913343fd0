"""The runs of the index, which must repeat what the packs say."""

import struct
from dataclasses import dataclass

from .encodings import Cursor, digest, require, split_footer

ENTRY = struct.Struct("<32sIIIHBB32sI")
ONES = 2**64 - 1


@dataclass
class Run:
    packs: list[str]
    buckets: int
    blocks: int


def check_run(data, packs):
    parts, footer = split_footer(b"HRlookup", data)
    entry_count, bucket_count, block_count = footer.numbers(3)
    filter_hash = footer.hash()
    listed = [(footer.text().decode(), *footer.numbers(2)) for _ in range(footer.number())]
    footer.end()

    cursor = Cursor(parts)
    entries = [cursor.take(ENTRY.size) for _ in range(entry_count)]
    buckets = list(struct.iter_unpack("<IIQ", cursor.take(16 * bucket_count)))
    bloom = cursor.take(32 * block_count)
    cursor.end()

    hashes = [entry[:32] for entry in entries]
    require(hashes == sorted(hashes), "entries are sorted by hash")
    check_entries(entries, listed, packs)
    check_buckets(entries, buckets)
    require(digest(bloom) == filter_hash, "the filter has its hash")
    require(bloom == bloom_filter(hashes, block_count), "the filter has the bits of the entries")
    return Run([pack_id for pack_id, _, _ in listed], bucket_count, block_count)


def check_entries(entries, listed, packs):
    expected = []
    for place, (pack_id, file_size, count) in enumerate(listed):
        require(pack_id in packs, "a listed pack is there")
        pack = packs[pack_id]
        require((file_size, count) == (pack.file_size, len(pack.copies)), "a listed pack has its size and count")
        for ordinal, copy in enumerate(pack.copies):
            extent = copy.offset, len(copy.stored), copy.size
            expected.append(ENTRY.pack(copy.hash, *extent, ordinal, copy.codec, 0, copy.base or bytes(32), place))
    require(sorted(entries) == sorted(expected), "a run lists just the chunks of its packs")


def check_buckets(entries, buckets):
    members = [[] for _ in buckets]
    for entry in entries:
        members[int.from_bytes(entry[:4], "big") * len(buckets) >> 32].append(entry)
    first = 0
    for number, (bucket, own) in enumerate(zip(buckets, members, strict=True)):
        require(bucket == (first, len(own), bucket_check(number, own)), "a bucket has its entries and check")
        first += len(own)


def bucket_check(number, entries):
    check = number ^ ONES
    for (word,) in struct.iter_unpack("<I", b"".join(entries)):
        check = (check ^ word) * 0x9E3779B97F4A7C15 & ONES
        check = (check << 29 | check >> 35) & ONES
    return check


def bloom_filter(hashes, blocks):
    words = [0] * (8 * blocks)
    for name in hashes:
        block = int.from_bytes(name[8:12], "little") * blocks >> 32
        for i in range(8):
            words[8 * block + i] |= 1 << name[16 + i] % 32
    return struct.pack(f"<{len(words)}I", *words)
