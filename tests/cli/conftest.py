import json
import os
import subprocess

import pytest
from helpers import COMMAND


class Headrace:
    """Runs the command in the test's own folder, and checks its exit status. None is any but a crash."""

    def __call__(self, *words, status=0, prefix=(), **options):
        result = subprocess.run([*prefix, COMMAND, *words], capture_output=True, timeout=240, **options)
        assert result.returncode == status or (status is None and result.returncode >= 0), result.stderr
        return result

    def json(self, *words, **options):
        return json.loads(self(words[0], "--json", *words[1:], **options).stdout)

    def names(self, store="store"):
        return [snapshot["name"] for snapshot in self.json("list", store)["snapshots"]]

    def paths(self, name="latest"):
        return [entry["path"] for entry in self.json("list", "store", name)["entries"]]


@pytest.fixture
def headrace(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HEADRACE_TUNING", "off")
    return Headrace()


@pytest.fixture
def on_disk(tmp_path):
    if subprocess.check_output(["stat", "--file-system", "--format=%T", tmp_path]).strip() == b"tmpfs":
        pytest.skip("files in memory are always read; point TMPDIR at a disk")


@pytest.fixture(params=["cpu", "cuda:0"])
def device(request, headrace):
    if request.param != "cpu" and (reason := headrace.json("info").get("why_no_gpu")):
        assert "HEADRACE_REQUIRE_GPU" not in os.environ, reason
        pytest.skip(reason)
    return request.param
