import subprocess
from functools import cache
from pathlib import Path

import pytest
import reader
from v1_contents import KINDS, PASSWORD


def unpack(kind, folder):
    archive = Path(__file__).parent / "v1" / f"{kind}.tar.gz"
    subprocess.run(["tar", "--no-same-owner", "-xzf", archive, "-C", folder], check=True)
    return folder / "store"


@pytest.fixture(params=KINDS)
def kind(request):
    return request.param


@pytest.fixture
def folder(kind, tmp_path):
    """A copy of that kind's fixture."""
    return unpack(kind, tmp_path)


@pytest.fixture(scope="session")
def read(tmp_path_factory):
    """Gives a kind's fixture as the independent reader sees it."""
    return cache(lambda kind: reader.Store(unpack(kind, tmp_path_factory.mktemp(kind)), PASSWORD.encode()))
