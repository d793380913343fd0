"""Every benchmark, how it is run, and what it needs."""

import importlib.util
import os
import shutil
import sys
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from processes import GIB, Words, two_ranks

HERE = Path(__file__).parent


@dataclass(frozen=True)
class Suite:
    words: Words
    gpu: bool = False
    programs: Words = ()
    modules: tuple[str, ...] = ()
    memory_gib: int = 0
    variables: Mapping[str, str] = field(default_factory=dict)

    def lacks(self, has_gpu: bool) -> list[str]:
        """Every word that is a path must exist, so what the build has left out is lacking too."""
        memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
        return [
            *(["a GPU"] if self.gpu and not has_gpu else []),
            *(word.name for word in self.words if isinstance(word, Path) and not word.exists()),
            *(Path(program).name for program in self.programs if not shutil.which(program)),
            *(module for module in self.modules if not importlib.util.find_spec(module)),
            *([f"{self.memory_gib} GiB of memory"] if memory < self.memory_gib * GIB else []),
        ]


def list_suites(build: Path, has_gpu: bool) -> dict[str, Suite]:
    def program(name: str, *words: str | Path) -> Words:
        return [build / f"benchmarks/headrace_{name}_benchmarks", *words]

    def script(name: str, *words: str | Path) -> Words:
        return [sys.executable, HERE / f"{name}.py", *words]

    def command(case: str, gib: int = 4) -> Words:
        return script("peers", "--headrace", build / "headrace", "--only", case, "--gib", str(gib))

    device = "cuda:0" if has_gpu else "cpu"
    untuned = {"HEADRACE_TUNING": "off"}
    over_tcp = {"HEADRACE_SHMEM_LOCAL": "0", "UCX_TLS": "tcp,self", "OMPI_MCA_btl": "self,tcp"}
    return {
        "checkpoints": Suite(script("checkpoints"), gpu=True, modules=("torch", "safetensors"), memory_gib=48),
        "finetune": Suite(script("finetune"), programs=("restic", "zstd"), modules=("torch", "transformers")),
        "codec": Suite(program("codec")),
        "kernels": Suite(program("kernel")),
        "hash": Suite(command("hash", 16 if has_gpu else 4), modules=("hf_xet",)),
        "tree": Suite(command("tree"), programs=("borg", "restic")),
        "insertion": Suite(command("insertion")),
        "large": Suite(command("large", 8 if has_gpu else 4)),
        "scale": Suite(script("scale", build)),
        "protection": Suite(command("protection", 1)),
        "digests": Suite(program("digest")),
        # Idle BLAS threads would fill the images with buffers of zeros.
        "images": Suite(program("image", "1", *script("digests/align_reads")), variables={"OPENBLAS_NUM_THREADS": "1"}),
        "codes": Suite(program("code")),
        "model": Suite(script("model", build / "headrace")),
        "files": Suite(program("file", device, tempfile.gettempdir()), variables=untuned),
        "kvikio": Suite(script("kvikio_peer"), gpu=True, modules=("cupy", "kvikio")),
        "messages": Suite([*two_ranks(), *program("message", device, "tuner")], variables=untuned),
        "himeno": Suite(script("examples", build, "himeno"), programs=[build / "examples/himeno"], variables=untuned),
        "smith-waterman": Suite(
            script("examples", build, "smith-waterman"), programs=[build / "examples/smith_waterman"], variables=untuned
        ),
        "flow": Suite(program("flow"), gpu=True, memory_gib=32),
        "beyond": Suite(program("flow", "beyond"), gpu=True, memory_gib=100),
        "planning": Suite(program("planning")),
        "datasets": Suite(program("dataset", device, "2GiB"), gpu=True, memory_gib=64),
        "host-heap": Suite(script("host_heap", build), programs=(build / "headrace-oshcc", "oshcc")),
        "device-heap": Suite([*two_ranks(), *program("shmem")], gpu=True),
        "device-heap-tcp": Suite([*two_ranks(), *program("shmem")], gpu=True, variables=over_tcp),
        "halos": Suite(script("halos", build), gpu=True, programs=[build / "examples/lbm"]),
    }
