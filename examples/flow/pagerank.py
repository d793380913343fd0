"""Ranks the pages of a graph that is larger than the device's budget, and checks the ranks against SciPy."""

import argparse
import sys
from typing import Any

import numpy as np
import scipy.io
import scipy.sparse

from headrace.flow import Engine

DAMPING = 0.85
STEPS = 20
LINKS_PER_PAGE = 32

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("graph", nargs="?", help="a Matrix Market file, whose entry (i, j) weighs the link from i to j")
parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
parser.add_argument("--size", type=float, default=256, help="MiB of random links, without a file (default: 256)")
parser.add_argument("--budget", default="64MiB", help="of the device's memory (default: 64MiB)")
where = parser.add_mutually_exclusive_group()
where.add_argument("--server", metavar="SOCKET", help="run in `headrace serve`, on its device and budget")
where.add_argument("--mpi", action="store_true", help="spread over the ranks of mpirun")
options = parser.parse_args()


def make_links(count: int) -> Any:
    """A few pages get most of them."""
    random, pages = np.random.default_rng(0), count // LINKS_PER_PAGE + 1
    sources, targets = random.integers(pages, size=count), (pages * random.random(count) ** 2).astype(int)
    return scipy.sparse.csr_array((np.ones(count, np.float32), (sources, targets)), (pages, pages))


def rank_pages(incoming: Any, shares: Any, ranks: Any) -> Any:
    """One step, with lazy arrays or SciPy's. What is not passed along a link is spread over all pages."""
    passed = DAMPING * (incoming @ (ranks * shares))
    return passed + (1 - passed.sum()) / len(ranks)


if options.server:
    engine = Engine(server=options.server)
else:
    engine = Engine(options.device, device_memory=options.budget, mpi=options.mpi)

if options.graph:
    matrix = engine.open_sparse(options.graph).astype(np.float32)
    links = scipy.sparse.csr_array(scipy.io.mmread(options.graph))
else:
    links = make_links(int(options.size * 2**20) // 8)
    matrix = engine.sparse(links)
pages = matrix.shape[0]
if not pages or matrix.shape != (pages, pages):
    sys.exit(f"a graph's matrix is square and not empty, unlike {matrix.shape}")

weights = (matrix @ engine.asarray(np.ones(pages, np.float32))).compute()
shares = np.divide(1, weights, out=np.zeros_like(weights), where=weights != 0)

# Since these are kept, each step starts with the parts that are on the device already.
incoming, kept_shares = matrix.T.keep(), engine.asarray(shares).keep()
ranks, moved = engine.asarray(np.full(pages, 1 / pages, np.float32)), 0
for _ in range(STEPS):
    (ranks,) = engine.keep(rank_pages(incoming, kept_shares, ranks))
    assert engine.last_report
    moved += engine.last_report.bytes_moved
found = ranks.compute()

totals = links @ np.ones(pages)
expected, exact_shares = np.full(pages, 1 / pages), np.divide(1, totals, out=np.zeros(pages), where=totals != 0)
for _ in range(STEPS):
    expected = rank_pages(links.T, exact_shares, expected)
if not np.allclose(found, expected, rtol=1e-4, atol=0):
    sys.exit("the ranks differ from SciPy's")
if engine.rank == 0:
    print(f"{pages} pages, {matrix.nnz} links; {STEPS} steps moved {moved / 2**20:.1f} MiB")
    print(f"page {found.argmax()} ranks first, with {found.max():.3g}, which agrees with SciPy")
