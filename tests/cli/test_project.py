"""The installed package and the project's own checks."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from helpers import BUILD, COMMAND, ROOT, built, mpirun, put, survey


@pytest.fixture(scope="module")
def prefix(tmp_path_factory):
    """An installation that has been moved."""
    folder = tmp_path_factory.mktemp("installed")
    subprocess.run(["cmake", "--install", BUILD, "--prefix", folder / "first"], check=True)
    return (folder / "first").rename(folder / "moved")


def test_the_examples_build_against_an_installation(headrace, prefix):
    subprocess.run(
        ["cmake", "-G", "Ninja", "-S", ROOT / "examples", "-B", "build", f"-DCMAKE_PREFIX_PATH={prefix}"], check=True
    )
    subprocess.run(["cmake", "--build", "build"], check=True)
    for example in ("himeno", "smith_waterman", "stencil2d", "lbm", "simulation"):
        assert Path("build", example).exists() == (BUILD / "examples" / example).exists()

    put("tree/file", b"Hello World!")
    subprocess.run(["build/save_and_restore", "store", "tree", "out"], check=True)
    assert survey("out/tree") == survey("tree")
    digest = subprocess.check_output(["build/chunk_memory", "cpu", "Hello World!"]).strip()
    assert subprocess.check_output([prefix / "bin/headrace", "hash", "tree/file"]).split()[0] == digest


def test_a_debian_package_names_what_it_needs_and_holds_a_command_that_works(headrace):
    if not shutil.which("dpkg-shlibdeps"):
        pytest.skip("this system has no tools for Debian packages")
    subprocess.run(["cpack", "--config", BUILD / "CPackConfig.cmake"], check=True)
    (package,) = Path().glob("headrace_*.deb")
    needs = subprocess.check_output(["dpkg-deb", "--field", package, "Depends"], text=True)
    assert "libzstd" in needs and "cuda" not in needs
    subprocess.run(["dpkg-deb", "--extract", package, "root"], check=True)
    put("tree/file")
    subprocess.run(["root/usr/bin/headrace", "save", "store", "tree"], check=True)
    subprocess.run(["root/usr/bin/headrace", "restore", "store", "latest", "out"], check=True)
    assert survey("out/tree") == survey("tree")


@pytest.mark.parametrize(
    ("typed", "offered"),
    [
        ("re", "restore repair"),
        ("--v", "--version"),
        ("restore --o", "--only --overwrite"),
        ("restore store ''", r"latest run/one run/two\ words"),
        ("restore --threads 2 --json store run/o", "run/one"),
        ("restore --threads = 2 store run/o", "run/one"),
        ("restore store latest ''", ""),
        ("restore absent ''", "latest"),
        ("restore locked ''", "latest"),
        ("diff store latest run/t", r"run/two\ words"),
        ("save store tree --parent l", "latest"),
        ("save store ''", ""),
        ("info --device c", "cpu cuda"),
        ("nonsense ''", ""),
    ],
)
def test_bash_completes_commands_options_and_names(headrace, prefix, typed, offered):
    put("tree/file")
    headrace("save", "store", "tree", "--name", "run/one")
    headrace("save", "store", "tree", "--name", "run/two words")
    if "locked" in typed:
        headrace("init", "locked", "--encrypt", env=os.environ | {"HEADRACE_PASSWORD": "secret"})
    script = f"""
        source {prefix}/share/bash-completion/completions/headrace
        COMP_WORDS=({prefix}/bin/headrace {typed})
        COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
        _headrace
        echo "${{COMPREPLY[*]}}"
    """
    result = subprocess.run(["bash", "-c", script], capture_output=True, text=True, timeout=60)
    assert (result.stdout.strip(), result.stderr) == (offered, "")


@pytest.mark.parametrize("mpi_first", [False, True])
def test_a_c_program_builds_with_pkg_config_and_is_told_of_a_wrong_link_order(headrace, prefix, mpi_first):
    built("libheadrace-cl.so")
    environment = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.glob("**/pkgconfig")))}
    flags = subprocess.check_output(
        ["pkg-config", "--cflags", "--libs", "headrace-cl"], env=environment, text=True
    ).split()
    first = [flag for flag in flags if "libmpi" in flag and mpi_first]
    source = ROOT / "tests/transfer/opencl/round_trip.c"
    subprocess.run(["cc", "-std=c99", "-Wall", "-Wpedantic", "-Werror", source, *first, *flags], check=True)
    result = mpirun(2, "./a.out")
    assert (result.returncode != 0, "link headrace-cl before" in result.stderr) == (mpi_first, mpi_first), result.stderr


def test_every_public_header_of_the_libraries_built_is_installed(prefix):
    built("libheadrace-cl.so")
    source, installed = ROOT / "include", prefix / "include"
    assert {path.relative_to(installed) for path in installed.rglob("*")} == {
        path.relative_to(source) for path in source.rglob("*") if "internal" not in path.parts
    }


@pytest.mark.parametrize("way", ["c99", "c++11", "pkg-config"])
def test_an_openshmem_program_finds_our_header_and_not_that_of_mpi(headrace, prefix, way):
    built("libheadrace-shmem.so")
    source = "main.cpp" if way == "c++11" else "main.c"
    put(
        source,
        b"#include <mpp/shmem.h>\n#include <shmem.h>\n#include <stdio.h>\n"
        b"int main(void) { shmem_init(); puts(SHMEM_VENDOR_STRING); return 0; }\n",
    )
    if way == "pkg-config":
        environment = os.environ | {"PKG_CONFIG_PATH": str(next(prefix.glob("**/pkgconfig")))}
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "headrace-shmem"], env=environment)
        subprocess.run(["cc", source, *flags.split()], check=True)
    else:
        wrapper = prefix / "bin" / ("headrace-oshcc" if way == "c99" else "headrace-oshc++")
        subprocess.run([wrapper, f"-std={way}", "-Wall", "-Wpedantic", "-Werror", "-c", source], check=True)
        subprocess.run([wrapper, "main.o"], check=True)
    result = mpirun(2, "./a.out")
    assert (result.returncode, result.stdout) == (0, "Headrace\n" * 2), result.stderr


def test_the_library_needs_no_cuda_blas_mpi_or_opencl_to_load():
    loaded = subprocess.check_output(["ldd", COMMAND], text=True).replace(str(ROOT), "")
    assert not [name for name in ("libcuda", "libcublas", "libopenblas", "libmpi", "libOpenCL") if name in loaded]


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
        ("src/transfer/opencl/a.cpp", "transfer/mpi/channel.hpp", True),
        ("src/transfer/a.cpp", "mpi.h", False),
        ("src/shmem/network/a.cpp", "ucp/api/ucp.h", False),
        ("src/flow/a.cpp", "headrace/shmem/shmem.h", False),
        ("include/headrace/shmem/shmem.h", "mpi.h", False),
        ("src/store/a.cpp", "headrace/mpi.hpp", False),
        ("src/transfer/mpi/a.cpp", "CL/cl.h", False),
        ("include/headrace/transfer.hpp", "mpi.h", False),
        ("include/headrace/store.hpp", "fmt/core.h", False),
    ],
)
def test_the_layer_check(tmp_path, source, included, allowed):
    put(tmp_path / source, f'#include "{included}"\n'.encode())
    assert (subprocess.run([sys.executable, ROOT / "scripts/check_layers.py", tmp_path]).returncode == 0) == allowed
