"""What `calibrate` prints and remembers. How well it forecasts is for benchmarks/model.py."""

from pathlib import Path

import pytest

STAGES = ["preprocessing", "copy_in", "kernel", "copy_out", "postprocessing"]


def test_the_stages_stand_beside_the_measured_time_and_are_remembered(headrace, device, monkeypatch):
    monkeypatch.setenv("HEADRACE_TUNING", "new/tuning")
    options = ["--device", device, "--threads", "1", "--work", "sha1-tree"]
    small, large = headrace.json("calibrate", *options, "--size", "8MiB", "--size", "1m")["trials"]
    assert (small["bytes"], large["bytes"], large["work"]) == (1 << 20, 8 << 20, "sha1-tree")
    assert large["kernel"] == pytest.approx(8 * small["kernel"]) and large["measured"] > 0
    assert [large[stage] > 0 for stage in STAGES] == [True, device != "cpu", True, device != "cpu", True]
    assert f"for sha1-tree on {device[:4]} with 1 threads" in Path("new/tuning-model").read_text()


def test_what_cannot_be_calibrated_or_kept_is_refused(headrace):
    assert b"md5-window" in headrace("calibrate", "--work", "md4", status=2).stderr
    assert b"cuda:N" in headrace("calibrate", "--device", "tpu", status=2).stderr
    assert b"HEADRACE_TUNING" in headrace("calibrate", "--threads", "1", "--work", "blake3", status=1).stderr
