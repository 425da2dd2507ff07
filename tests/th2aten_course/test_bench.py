"""What the ops' benchmark reports, and what it refuses to time. Never how fast."""

import pytest
from typer.testing import CliRunner

import th2aten as ta
from th2aten_check.bench import Recording
from th2aten_course.bench import cases, sweep, tables
from th2aten_course.cli import app


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr("th2aten_check.bench.ceilings.LARGEST", {"cpu": 2**12, "cuda": 2**12})


def test_the_command_writes_a_recording_and_will_not_lose_one(device, tmp_path):
    out = tmp_path / "new folder" / "card.json"
    command = ["bench", "rsub", "--quick", "--device", device, "--out", str(out)]
    result = CliRunner().invoke(app, command)
    assert result.exit_code == 0, result.output
    recording = Recording.load(out)
    found = recording.select("rsub_")
    assert recording.device == device
    assert recording.hardware in result.output
    assert {"before", "aten", "cupy", "tuned", "torch"} <= found.keys()
    assert found["tuned"].gbps[0] == pytest.approx(2**10 * 8 / found["tuned"].us[0] / 1e3)
    assert all(recording.ceiling(kind) for kind in ("copy", "read", "write"))

    saved = out.read_bytes()
    assert "--force" in CliRunner().invoke(app, command).output
    assert out.read_bytes() == saved
    out.write_text('{"cells": []}', encoding="utf-8")
    assert CliRunner().invoke(app, [*command, "--force"]).exit_code == 2
    assert out.read_text(encoding="utf-8") == '{"cells": []}'


def test_an_unknown_op_lists_the_known_ones():
    result = CliRunner().invoke(app, ["bench", "log", "--device", "cpu"])
    assert result.exit_code == 2
    assert "geometric_" in result.output


@pytest.mark.parametrize("op", cases.OPS[:-2])
def test_a_wrong_result_is_not_timed(monkeypatch, op):
    monkeypatch.setattr(ta, op, lambda x, *rest, kernel: False if op == "equal" else x)
    with pytest.raises(RuntimeError, match="wrong result"):
        sweep.sweep([sweep.find(op, "contiguous", "float32")], "cpu")


@pytest.mark.parametrize(("op", "case"), [("pointwise", "silu, odd"), ("reduction", "whole")])
def test_a_wrong_tuned_kernel_is_not_timed(monkeypatch, op, case):
    for kind in ta.ElementwiseKernel, ta.ReductionKernel:
        monkeypatch.setattr(kind, "tuned", lambda k: lambda *a, **axis: k(*a, **axis) * 1.1)
    with pytest.raises(RuntimeError, match="by tuned gave a wrong result"):
        sweep.sweep([sweep.find(op, case, "float32")], "cpu")


@pytest.mark.slow
def test_every_case_runs(device):
    jobs = sweep.select([], "cpu", quick=False)
    recording = sweep.sweep(jobs, device)
    rows = tables.summary(recording, False)[1] + tables.summary(recording, True)[1]
    assert len(rows) == len(jobs)
