"""A program for headrace_image_benchmarks to take images of. Like BLAST, which StoreGPU used, it searches sequences.

It indexes the words of a random genome, then places mutated reads by them, keeping the hits in an in-memory database,
until it is stopped.
"""

import sqlite3

import numpy as np
from numpy.typing import NDArray

GENOME = 8_000_000
WORD = 16
READ = 96


def words_of(bases: NDArray[np.uint8]) -> NDArray[np.uint32]:
    count = bases.shape[-1] - WORD + 1
    words = np.zeros((*bases.shape[:-1], count), np.uint32)
    for offset in range(WORD):
        words = words << 2 | bases[..., offset : offset + count]
    return words


def main() -> None:
    random = np.random.default_rng(1)
    genome = random.integers(0, 4, GENOME, np.uint8)
    words = words_of(genome)
    places = np.argsort(words)
    index = words[places]
    hits = sqlite3.connect(":memory:")
    hits.execute("create table hits (place integer, matches integer, bases blob)")
    while True:
        reads = genome[random.integers(0, GENOME - READ, (2000, 1)) + np.arange(READ)]
        reads ^= (random.random(reads.shape) < 0.02).astype(np.uint8)
        found = np.searchsorted(index, words_of(reads)[:, 0]).clip(max=len(index) - 1)
        starts = places[found].clip(max=GENOME - READ)
        matches = (genome[starts[:, None] + np.arange(READ)] == reads).sum(axis=1)
        rows = zip(starts.tolist(), matches.tolist(), map(bytes, reads), strict=True)
        hits.executemany("insert into hits values (?, ?, ?)", (row for row in rows if row[1] > 0.9 * READ))


if __name__ == "__main__":
    main()
