"""What the ops' benchmark reports, and what it refuses to time. Never how fast."""

import warnings
from functools import partial

import pytest
import torch
from typer.testing import CliRunner

import th2aten as ta
from th2aten_check.bench import Recording
from th2aten_course.bench import cases, sweep, tables
from th2aten_course.bench.compiled import NotCompiled, compile_strictly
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


def as_on_a_t4(graph, inputs):
    warnings.warn("Tesla T4 does not support bfloat16 compilation natively, skipping", stacklevel=1)
    raise torch._dynamo.exc.SkipFrame("BF16 is not supported")


def without_triton(graph, inputs):
    raise RuntimeError("Cannot find a working triton installation")


@pytest.mark.parametrize(
    ("backend", "why"), [("eager", ""), (as_on_a_t4, "Tesla T4"), (without_triton, "triton")]
)
def test_only_compiled_code_is_timed_as_torch_compile(monkeypatch, backend, why):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=backend))
    left_out = {}
    job = sweep.find("equal", "contiguous", "float32")
    recording = sweep.sweep([job], "cpu", quick=True, not_compiled=left_out)
    assert ("torch.compile" in recording.select("equal")) == (not why) == (not left_out)
    assert why in str(left_out)


def test_a_later_call_that_is_not_compiled_raises(monkeypatch):
    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend="eager"))
    exp = compile_strictly(torch.exp, x := torch.zeros(1))
    assert exp(x) == 1
    with torch.compiler.set_stance("force_eager"), pytest.raises(NotCompiled):
        exp(x)


@pytest.mark.gpu
def test_a_measurement_gives_the_cards_memory_back(monkeypatch):
    import cupy

    monkeypatch.setattr("th2aten_check.bench.ceilings.LARGEST", {"cuda": 2**24})
    for measure in (
        lambda: sweep.sweep([sweep.find("exp", "contiguous", "float32")], "cuda", quick=True),
        lambda: ta.compare({"exp": torch.exp}, quick=True),
    ):
        torch.cuda.empty_cache()
        before = torch.cuda.memory_reserved()
        measure()
        assert torch.cuda.memory_reserved() - before < 2**25
        assert cupy.get_default_memory_pool().free_bytes() < 2**25


@pytest.mark.slow
def test_every_case_runs(device):
    jobs = sweep.select([], "cpu", quick=False)
    recording = sweep.sweep(jobs, device)
    rows = tables.summary(recording, False)[1] + tables.summary(recording, True)[1]
    assert len(rows) == len(jobs)
