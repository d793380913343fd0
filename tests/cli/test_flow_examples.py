"""The dataflow examples, each of which checks itself against plain loops under every scheduler."""

import subprocess

import pytest
from helpers import built


@pytest.mark.parametrize("workload", ["blur", "product", "logistic", "prefix-sum", "pagerank", "group-by"])
def test_out_of_core(device, workload):
    command = [built("examples/out_of_core"), workload, device, "16MiB", "4MiB"]
    result = subprocess.run(command, capture_output=True, text=True, timeout=240)
    assert (result.returncode, result.stdout.count(" right\n")) == (0, 5), result.stdout + result.stderr
