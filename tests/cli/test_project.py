"""The installed package and the project's own checks."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import COMMAND, put, survey

ROOT = Path(__file__).parents[2]


def test_a_program_builds_against_an_installation_that_was_moved(headrace):
    subprocess.run(["cmake", "--install", Path(COMMAND).parent, "--prefix", "first"], check=True)
    os.rename("first", "prefix")
    prefix = f"-DCMAKE_PREFIX_PATH={Path('prefix').resolve()}"
    subprocess.run(["cmake", "-G", "Ninja", "-S", ROOT / "examples", "-B", "build", prefix], check=True)
    subprocess.run(["cmake", "--build", "build"], check=True)

    put("tree/file", b"Hello World!")
    subprocess.run(["build/save_and_restore", "store", "tree", "out"], check=True)
    assert survey("out/tree") == survey("tree")
    digest = subprocess.check_output(["build/chunk_memory", "cpu", "Hello World!"]).strip()
    assert subprocess.check_output(["prefix/bin/headrace", "hash", "tree/file"]).split()[0] == digest


def test_the_library_needs_no_cuda_to_load():
    assert "cuda" not in subprocess.check_output(["ldd", COMMAND], text=True).replace(str(ROOT), "")


@pytest.mark.parametrize(
    ("source", "included", "allowed"),
    [
        ("src/store/a.cpp", "kernels/cutter.hpp", True),
        ("src/kernels/cuda/a.cu", "cuda_runtime.h", True),
        ("src/device/a.cpp", "headrace/store.hpp", False),
        ("src/kernels/a.cpp", "transfer/port.hpp", False),
        ("src/cli/a.cpp", "base/file.hpp", False),
        ("src/store/a.cpp", "cuda_runtime.h", False),
        ("src/store/a.cu", "vector", False),
        ("include/headrace/store.hpp", "fmt/core.h", False),
    ],
)
def test_the_layer_check(tmp_path, source, included, allowed):
    put(tmp_path / source, f'#include "{included}"\n'.encode())
    assert (subprocess.run([sys.executable, ROOT / "scripts/check_layers.py", tmp_path]).returncode == 0) == allowed
