import hashlib
import os
import random
import stat
import subprocess
from pathlib import Path

import pytest

COMMAND = os.path.abspath(os.environ["HEADRACE"])
BUILD = Path(COMMAND).parent
ROOT = Path(__file__).parents[2]
MIB = 1 << 20
# Makes root obey permissions like anybody else.
OBEDIENT = ["setpriv", "--bounding-set=-dac_override,-dac_read_search"] if os.geteuid() == 0 else []


def noise(size, seed=0):
    return random.Random(seed).randbytes(size)


def put(path, data=b"data"):
    path = Path(os.fsdecode(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(data)
    return path


def data_runs(path):
    """Each run between holes, with a digest of its bytes."""
    runs, position = [], 0
    with open(path, "rb", buffering=0) as file:
        while True:
            try:
                start = os.lseek(file.fileno(), position, os.SEEK_DATA)
            except OSError:
                return runs
            position = os.lseek(file.fileno(), start, os.SEEK_HOLE)
            runs.append((start, position, hashlib.sha256(os.pread(file.fileno(), position - start, start)).digest()))


def survey(root):
    """Everything that must come back, for each path below `root`."""
    found, first_names = {}, {}

    def visit(path, name):
        status = os.lstat(path)
        attributes = os.listxattr(path, follow_symlinks=False)
        facts = found[name] = {
            "mode": status.st_mode,
            "owner": (status.st_uid, status.st_gid),
            "time": status.st_mtime_ns,
            "device": status.st_rdev,
            "attributes": {key: os.getxattr(path, key, follow_symlinks=False) for key in attributes},
            "first name": first_names.setdefault(status.st_ino, name),
        }
        if stat.S_ISLNK(status.st_mode):
            facts["target"] = os.readlink(path)
        elif stat.S_ISREG(status.st_mode):
            facts["contents"] = (status.st_size, data_runs(path))
        elif stat.S_ISDIR(status.st_mode):
            for child in sorted(os.listdir(path)):
                visit(os.path.join(path, child), os.path.join(name, child))

    visit(os.fsencode(root), b"")
    return found


def built(path):
    """A file of the build that needs an optional library."""
    if not (BUILD / path).exists():
        pytest.skip(f"{path} was not built")
    return BUILD / path


def mpirun(ranks, *command):
    words = [ROOT / "scripts/mpirun", "-n", ranks, *command]
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, timeout=240)
