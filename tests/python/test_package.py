import importlib.util
import os
import subprocess
import sys

from states import ROOT


def test_pip_installs_a_typed_package_that_works_by_itself(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-build-isolation", "--no-deps", "--no-index"]
    # The same folder each time, so that ccache helps.
    build = os.path.join(os.path.dirname(os.environ["HEADRACE"]), "wheel")
    subprocess.run([*pip, "--target", tmp_path / "site", f"--config-settings=build-dir={build}", ROOT], check=True)
    package = tmp_path / "site/headrace"
    assert {"py.typed", "_native.pyi", "libheadrace.so"} <= set(os.listdir(package))
    assert sorted(name.partition("-")[0] for name in os.listdir(package.parent)) == ["headrace", "headrace"]
    program = """
import importlib.metadata, headrace, numpy
assert importlib.metadata.version("headrace") == headrace.__version__
headrace.Store("store").save("a", [numpy.arange(3)])
print(headrace.Store("store").load("a")[0].sum())
print(*{line.split()[-1] for line in open("/proc/self/maps") if "libheadrace" in line})
"""
    printed = subprocess.check_output(
        [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "site"}, text=True
    )
    assert printed.split() == ["3", str(package / "libheadrace.so")]
    if importlib.util.find_spec("headrace._native_mpi"):
        program = "import headrace._native_mpi"
        subprocess.run(
            [sys.executable, "-c", program], cwd=tmp_path, env=os.environ | {"PYTHONPATH": "site"}, check=True
        )
