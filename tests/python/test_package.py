"""What pip installs, tried away from the checkout."""

import importlib.util
import os
import re
import signal
import subprocess
import sysconfig
import venv
from pathlib import Path

import pytest
from states import ROOT

PROGRAM = """
import importlib.metadata, headrace, numpy
assert importlib.metadata.version("headrace") == headrace.__version__
headrace.Store("store").save("a", [numpy.arange(3)])
print(headrace.Store("store").load("a")[0].sum())
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libheadrace" in line})
"""


class Environment:
    """A new virtual environment that borrows NumPy, pip and the build's tools from this one."""

    def __init__(self, folder):
        self.folder = folder
        venv.create(folder / "venv", symlinks=True)
        self.bin = folder / "venv/bin"
        self.site = next(folder.glob("venv/lib/*/site-packages"))
        (self.site / "borrowed.pth").write_text(sysconfig.get_path("purelib"))

    def run(self, program, *words, **options):
        variables = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
        options = {"stdout": subprocess.PIPE, "check": True} | options
        return subprocess.run([self.bin / program, *words], cwd=self.folder, env=variables, text=True, **options)

    def pip(self, verb, what, *settings):
        configured = [f"--config-settings={setting}" for setting in settings]
        self.run(
            "python", "-m", "pip", verb, "-q", "--no-build-isolation", "--no-deps", "--no-index", *configured, what
        )

    def try_the_main_job(self):
        assert self.run("python", "-c", PROGRAM).stdout.split() == ["3", str(self.site / "headrace/libheadrace.so")]
        (self.folder / "file").write_text("Hello World!")
        self.run("headrace", "save", "store", "file")
        self.run("headrace", "restore", "store", "latest", "out")
        assert (self.folder / "out/file").read_text() == "Hello World!"


def test_a_wheel_brings_a_typed_package_and_the_command(tmp_path):
    environment = Environment(tmp_path)
    # With the compiler and flags of the build under test, ccache has nearly all of it.
    build = Path(os.environ["HEADRACE"]).parent
    alike = re.findall(r"^(CMAKE_CXX_COMPILER|HEADRACE_WERROR):\w+=(.*)", (build / "CMakeCache.txt").read_text(), re.M)
    environment.pip("wheel", ROOT, f"build-dir={build}/wheel", *(f"cmake.define.{key}={value}" for key, value in alike))
    environment.pip("install", next(tmp_path.glob("headrace-*.whl")))
    environment.try_the_main_job()
    assert {"py.typed", "_native.pyi"} <= set(os.listdir(environment.site / "headrace"))
    assert sorted(name.partition("-")[0] for name in os.listdir(environment.site)) == [
        "borrowed.pth",
        *["headrace"] * 2,
    ]
    assert (tmp_path / "venv/share/bash-completion/completions/headrace").exists()
    if importlib.util.find_spec("headrace._native_mpi"):
        environment.run("python", "-c", "import headrace._native_mpi")

    assert environment.run("headrace", "restore", check=False).returncode == 2
    reading, writing = os.pipe()
    os.close(reading)
    assert environment.run("headrace", "list", "store", stdout=writing, check=False).returncode == -signal.SIGPIPE
    os.close(writing)


def test_pip_installs_the_last_commit_without_any_optional_part(tmp_path):
    if not (Path(ROOT) / ".git").exists():
        pytest.skip("this is not a git checkout")
    environment = Environment(tmp_path)
    absent = [f"cmake.define.HEADRACE_{part}=OFF" for part in ("CUDA", "MPI", "UCX")]
    quick = ["cmake.define.HEADRACE_UNITY=ON", "cmake.build-type=None"]
    environment.pip("install", f"git+file://{ROOT}", *absent, *quick)
    environment.try_the_main_job()
    assert "CUDA" in environment.run("headrace", "info").stdout
