"""What the benchmark and ta.compare report, and what they refuse to time. Never how fast."""

from unittest.mock import Mock

import matplotlib.pyplot as plt
import pytest
import torch
from typer.testing import CliRunner

import th2aten as ta
from th2aten_check.bench import Recording, measure, timing
from th2aten_course.bench import cases, sweep, tables
from th2aten_course.cli import app


@pytest.fixture(autouse=True)
def small_sizes(monkeypatch):
    monkeypatch.setattr("th2aten_check.bench.ceilings.LARGEST", {"cpu": 2**12, "cuda": 2**12})
    yield
    plt.close("all")


def test_contenders_take_turns_after_a_reset_and_a_warm_up(device):
    log = []
    calls = {name: lambda name=name: log.append(name) for name in "ab"}
    timings = measure(calls, device, repeats=3, reset=lambda: log.append("-"))
    assert "".join(log) == "-a-b" * 4
    assert all(t.low <= t.us <= t.high for t in timings.values())


def test_a_call_whose_python_outlasts_the_spin_gets_a_longer_one(monkeypatch):
    """Or a slow host's time is charged to the kernel. The card here is a mock."""
    card, spins = Mock(), []
    card.cuda.Event().elapsed_time.return_value = 1.0
    started = card.cuda.Event().query
    monkeypatch.setattr(timing, "torch", card)
    monkeypatch.setattr(timing, "spin", spins.append)
    calls = {
        "slow": lambda: started.configure_mock(return_value=True),
        "quick": lambda: started.configure_mock(return_value=False),
    }
    measure(calls, "cuda", repeats=2)
    assert [cycles > spins[0] for cycles in spins] == [False, False, True, False, True, False]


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


def test_compare_gives_a_table_for_a_pull_request(device):
    state = torch.get_rng_state()
    result = ta.compare({"torch": torch.exp, "a|b": ta.exp}, sizes=[4096, 100], device=device)
    header, _, first, second, _, note, *_ = result.markdown().splitlines()
    assert header == r"| elements | torch, µs | GB/s | a\|b, µs | GB/s | speed-up |"
    assert first.startswith("| 100 |")
    old, new = (series.us[1] for series in result.series.values())
    assert second.endswith(f"| {old / new:.2f}× |")
    assert result.recording.hardware in note
    assert ("a CPU" in note) == (device == "cpu")
    assert result.series["torch"].bytes_per_element == 8
    assert len(result.plot().lines) == 3
    assert torch.equal(torch.get_rng_state(), state)


def test_compare_counts_inputs_and_restores_them(device):
    adders = {"new": lambda x, y: x + y, "in place": lambda x, y: x.add_(y)}
    assert ta.compare(adders, sizes=[64], device=device).series["new"].bytes_per_element == 12
    same = ta.compare({"torch": torch.equal, "ours": ta.equal}, sizes=[64], device=device)
    assert same.series["ours"].ceiling == "read"


def test_compare_times_callables_that_take_nothing(device):
    x = torch.rand(100, device=device)
    result = ta.compare({"before": lambda: 1 - x, "after": lambda: ta.rsub(x, 1)}, device=device)
    assert result.markdown().startswith("| call | µs | speed-up |")
    assert len(result.plot().patches) == 2


@pytest.mark.parametrize(
    ("callables", "options", "error", "message"),
    [
        ({"a": torch.exp, "b": torch.log}, {}, ValueError, "'b' disagrees with 'a'"),
        ([torch.exp], {}, TypeError, "names and callables"),
        ({}, {}, ValueError, "nothing to compare"),
        ({"a": lambda *xs: xs[0]}, {}, TypeError, "inputs=1"),
        ({"a": torch.exp}, {"sizes": [0]}, ValueError, "sizes"),
        ({"a": torch.exp}, {"clock": "sun"}, ValueError, "clock"),
    ],
)
def test_compare_refuses(callables, options, error, message):
    with pytest.raises(error, match=message):
        ta.compare(callables, **{"sizes": [16], "device": "cpu", **options})
