"""Ranks customers by their spending, from more sales than fit the device's budget, and checks that against NumPy."""

import argparse
import sys

import numpy as np

from headrace.flow import Engine

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--device", help="cpu, cuda or cuda:N (default: a GPU if there is one)")
parser.add_argument("--size", type=float, default=256, help="MiB of random sales (default: 256)")
parser.add_argument("--budget", default="64MiB", help="of the device's memory (default: 64MiB)")
where = parser.add_mutually_exclusive_group()
where.add_argument("--server", metavar="SOCKET", help="run in `headrace serve`, on its device and budget")
where.add_argument("--mpi", action="store_true", help="spread over the ranks of mpirun")
options = parser.parse_args()

if options.server:
    engine = Engine(server=options.server)
else:
    engine = Engine(options.device, device_memory=options.budget, mpi=options.mpi)

# Half of the sales go to customer 0, and some are refunds.
random, count = np.random.default_rng(0), int(options.size * 2**20) // 16
customers = random.integers(count // 2 + 1, size=count) * random.integers(2, size=count)
cents = random.integers(-1000, 15_000, count)

totals, buyers = (
    engine.pairs(customers, cents)
    .filter(lambda customer, paid: paid > 0)
    .reduce_by_key("sum")
    .map(lambda customer, total: (total, customer))
    .sort_by_key()
    .compute()
)

spent = np.zeros(count // 2 + 1, np.int64)
np.add.at(spent, customers, cents.clip(0))
order = np.argsort(spent, kind="stable")[np.count_nonzero(spent == 0) :]
if not (np.array_equal(buyers, order) and np.array_equal(totals, spent[order])):
    sys.exit("the ranking differs from NumPy's")
if engine.rank == 0:
    print(engine.last_report)
    print(f"{count} sales to {len(buyers)} customers; the best are {buyers[:-4:-1]}, which agrees with NumPy")
