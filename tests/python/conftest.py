import os

import pytest
from flows import deadline

import headrace

os.environ["HEADRACE_TUNING"] = "off"
os.environ["XLA_PYTHON_CLIENT_PREALLOCATE"] = "false"


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with headrace.Store("store") as opened:
        yield opened


@pytest.fixture
def gpu():
    import torch

    if not torch.cuda.is_available():
        assert "HEADRACE_REQUIRE_GPU" not in os.environ
        pytest.skip("there is no GPU")


@pytest.fixture(params=["cpu", "cuda"])
def device(request):
    if request.param == "cuda":
        request.getfixturevalue("gpu")
    return request.param


@pytest.fixture
def own_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def within_deadline():
    with deadline():
        yield
