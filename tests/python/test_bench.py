"""The command that runs the benchmarks. How fast they are is not tested."""

import json
import os
from pathlib import Path
from xml.etree import ElementTree

import pytest
from states import ROOT, python

pytestmark = pytest.mark.usefixtures("own_folder")


def bench(*words, status=0):
    build = Path(os.environ["HEADRACE"]).parent
    return python(ROOT / "benchmarks/run.py", "--build", build, "--json", "out/mine.json", *words, status=status)


def test_a_suite_adds_its_figures_to_the_file_and_to_a_chart():
    earlier = {"other": {"figures": []}}
    os.mkdir("out")
    Path("out/mine.json").write_text(json.dumps(earlier))
    bench("kernels")
    results = json.loads(Path("out/mine.json").read_text())
    figures = results.pop("kernels")["figures"]
    assert results == earlier
    assert all(0 < each["least"] <= each["median"] <= each["most"] and each["unit"] == "GB/s" for each in figures)
    shown = set(ElementTree.parse("out/mine-kernels.svg").getroot().itertext())
    assert figures and {each["name"] for each in figures} <= shown


def test_a_suite_that_is_asked_for_runs_or_fails(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "")
    assert "needs a GPU" in bench("halos", status=1).stdout
    assert "choose from" in bench("nonsense", status=2).stderr
    assert not os.listdir()
