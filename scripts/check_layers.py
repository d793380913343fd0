"""Checks that includes point down the layers, and that vendor code stays in its own folders."""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

# A layer may include itself and lower ones, but not its neighbours.
HEIGHT = {
    "base": 0,
    "device": 1,
    "formats": 2,
    "kernels": 3,
    "transfer": 3,
    "store": 4,
    "flow": 4,
    "shmem": 4,
    "cli": 5,
}
# The layer that implements each public header.
PUBLIC = {
    "error.hpp": "base",
    "export.hpp": "base",
    "text.hpp": "base",
    "version.hpp": "base",
    "progress.hpp": "base",
    "device.hpp": "device",
    "execution.hpp": "device",
    "arrays.hpp": "formats",
    "chunking.hpp": "kernels",
    "hashing.hpp": "kernels",
    "bloom.hpp": "kernels",
    "cipher.hpp": "kernels",
    "digests.hpp": "kernels",
    "erasure.hpp": "kernels",
    "transfer.hpp": "transfer",
    "mpi.hpp": "transfer",
    "cl_data_transfer.h": "transfer",
    "files.hpp": "store",
    "model.hpp": "store",
    "internal/calibration.hpp": "store",
    "store.hpp": "store",
    "checkpoint.hpp": "store",
    "mpi_checkpoint.hpp": "store",
    "flow.hpp": "flow",
    "flow_array.hpp": "flow",
    "flow_functors.hpp": "flow",
    "flow_kernels.hpp": "flow",
    "flow_pairs.hpp": "flow",
    "flow_server.hpp": "flow",
    "flow_sparse.hpp": "flow",
    "mpi_flow.hpp": "flow",
}
INCLUDE = re.compile(r'^\s*#\s*include\s*[<"]([^>"]+)[>"]', re.MULTILINE)
# Each vendor's headers, and ours that need them, with the folders that may include them.
VENDORS = [
    (re.compile(r"^(cuda|cub/|cublas|thrust/)|/cuda/"), ("cuda",)),
    (re.compile(r"^mpi\.h$|/mpi/|^headrace/mpi\w*\.hpp$"), ("mpi", "opencl")),
    (re.compile(r"^CL/|/opencl/|^headrace/cl_"), ("opencl",)),
    (re.compile(r"^uc[pst]/|/ucx/"), ("ucx",)),
]
# The public headers that are named for a vendor, and what they may include besides.
FOR_VENDORS = {
    "headrace/mpi.hpp": {"mpi.h"},
    "headrace/mpi_checkpoint.hpp": {"mpi.h"},
    "headrace/mpi_flow.hpp": {"mpi.h"},
    "headrace/cl_data_transfer.h": {"CL/cl.h", "mpi.h", "stdio.h"},
}
# Programs put headrace/shmem itself on their include path.
OPENSHMEM_INCLUDES = re.compile(r"(\.\./)?shmem\w*\.h|std\w+\.h")


def layer_of(path: str) -> str | None:
    """Takes a path as an include spells it. None for what is not ours."""
    top, _, rest = path.partition("/")
    if top == "headrace":
        return "shmem" if rest.startswith("shmem/") else PUBLIC.get(rest, "unknown")
    return top if top in HEIGHT else None


def fault(source: str, included: str) -> str | None:
    own, other = layer_of(source), layer_of(included)
    if source.startswith("headrace/shmem/"):
        return None if OPENSHMEM_INCLUDES.fullmatch(included) else "is neither OpenSHMEM's nor standard C"
    if ".." in included.split("/"):
        return "is not written from the top of src/"
    if included in FOR_VENDORS.get(source, ()):
        return None
    if source.startswith("headrace/") and not included.startswith("headrace/") and re.search(r"[./]", included):
        return "is neither public nor standard"
    for headers, folders in VENDORS:
        if headers.search(included) and not any(f"/{folder}/" in source for folder in folders):
            return f"belongs in a {folders[0]}/ folder"
    if own is None or other is None or other == own:
        return None
    if own == "cli" and not included.startswith("headrace/"):
        return "is not public"
    if HEIGHT.get(other, len(HEIGHT)) >= HEIGHT.get(own, 0):
        return f"lies in {other}, which is not below {own}"
    return None


def faults(root: Path) -> Iterator[str]:
    for folder in (root / "include", root / "src"):
        for path in sorted(folder.rglob("*.[ch]*")):
            source = path.relative_to(folder).as_posix()
            if layer_of(source) not in HEIGHT:
                yield f"{source}: belongs to no layer; add it to scripts/check_layers.py"
            if path.suffix in (".cu", ".cuh") and "/cuda/" not in source:
                yield f"{source}: belongs in a cuda/ folder"
            for included in INCLUDE.findall(path.read_text()):
                if problem := fault(source, included):
                    yield f"{source}: {included} {problem}"


if __name__ == "__main__":
    sys.exit("\n".join(faults(Path(sys.argv[1]) if len(sys.argv) > 1 else Path(__file__).parents[1])) or None)
