"""Runs the manual's examples, and follows its links.

An example leaves out what any program has around it. A file of settings/ supplies that, and checks the outcome. There,
@flow.python.2@ stands for the second Python block of flow.md, and the first line says how to run the file.
"""

import os
import re
import subprocess
import sys
from collections import Counter
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
BUILD = Path(os.environ["HEADRACE"]).absolute().parent
PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
SETTINGS = sorted(Path(__file__).with_name("settings").glob("*.in"))
FENCED = re.compile(r"^```(\w+)\n(.*?)^```$", re.MULTILINE | re.DOTALL)
PLACE = re.compile(r"@(\w+\.\w+\.\d+)@")

# These build or install, which is too slow to do twice.
RUN_ELSEWHERE = {
    "library.cmake.1": "tests/cli/test_project.py",
    "opencl.sh.1": "tests/cli/test_project.py",
    "performance.sh.1": "tests/python/test_bench.py",
    "python.sh.1": "tests/python/test_package.py",
    "reliability.sh.1": ".ci/run",
}
STAND_INS = {
    r'Device::open\("cuda:0"\)': 'Device::open("cpu")',
    r"Stream::from_cuda\((.*), \w+\)": r"Stream(\1)",
    r"<<<.*>>>": "",
    r"scripts/run ": "headrace ",
    r"scripts/test .*": "",
    r"mpirun ": f"{ROOT}/scripts/mpirun ",
    r"/run/user/1000/": "",
}


def find_examples():
    examples = {}
    for page in PAGES:
        seen = Counter()
        for language, code in FENCED.findall(page.read_text()):
            seen[language] += 1
            if language != "text":
                examples[f"{page.stem}.{language}.{seen[language]}"] = code
    return examples


def with_stand_ins(code):
    for pattern, stand_in in STAND_INS.items():
        code = re.sub(pattern, stand_in, code)
    return code


def test_every_example_is_run():
    placed = [name for setting in SETTINGS for name in PLACE.findall(setting.read_text())]
    assert sorted([*placed, *RUN_ELSEWHERE]) == sorted(find_examples())


@pytest.mark.parametrize("setting", SETTINGS, ids=lambda path: path.stem)
def test_the_examples_work(setting, tmp_path):
    examples, text = find_examples(), setting.read_text()
    needs, command = re.match(r"(?:#|//) (?:With (\S+), run|Run): (.*)", text).groups()
    if needs and not list(BUILD.glob(needs)):
        pytest.skip(f"{needs} was not built")
    (tmp_path / setting.stem).write_text(PLACE.sub(lambda name: with_stand_ins(examples[name[1]]), text))
    variables = os.environ | {
        "PATH": f"{BUILD}:{Path(sys.executable).parent}:{os.environ['PATH']}",
        "CPATH": str(ROOT / "include"),
        "LIBRARY_PATH": str(BUILD),
        "LD_LIBRARY_PATH": f"{BUILD}:{os.environ.get('LD_LIBRARY_PATH', BUILD)}",
        "HEADRACE_TUNING": "off",
        "CUDA_VISIBLE_DEVICES": "",
    }
    subprocess.run(["timeout", "300", "bash", "-ec", with_stand_ins(command)], cwd=tmp_path, env=variables, check=True)


@pytest.mark.parametrize("page", PAGES, ids=lambda path: path.stem)
def test_every_link_leads_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", FENCED.sub("", page.read_text())):
        target = page.parent / path if path else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]
