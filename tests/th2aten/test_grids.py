"""The loops give the same results on any grid, with either host compiler."""

import contextlib
import dataclasses
import shutil

import pytest
import torch

import th2aten as ta
from every_loop import launches_go_to, operands, run_ops
from th2aten_cuda import dispatch, fast_path
from th2aten_cuda.cpu import checked, fast, program, toolchain
from th2aten_cuda.launch import UserKernel
from th2aten_cuda.loops import shapes

DIFFERENCE = ta.ElementwiseKernel("T a, T b", "T y", "y = a - b", "difference").tuned()


def on_real_blocks(blocks=None):
    """Checked mode, with the block size that a GPU gets, and its number of blocks or another."""

    def run(described, given):
        grid = (blocks, 1, 1) if blocks and described.name[:6] != "reduce" else described.grid
        user = UserKernel(described.name)  # so that every access is checked
        checked.prepare(dataclasses.replace(described, grid=grid, grids="exact", user=user))(given)

    return launches_go_to(run)


def assert_same(got, expected):
    torch.testing.assert_close(got, expected, rtol=0, atol=0)
    assert got[1:3] == [True, False]


@pytest.mark.parametrize("which", range(4))
def test_tuned_loops_with_real_blocks_on_any_grid(which):
    expected = run_ops(operands(torch.float32)[which], "tuned")
    for blocks in None, 1, 3, 41:
        with on_real_blocks(blocks):
            assert_same(run_ops(operands(torch.float32)[which], "tuned"), expected)


@pytest.mark.parametrize("rung", ["before", "aten"])
def test_historical_pointwise_loops_with_real_blocks(rung):
    for x in operands(torch.float32):
        expected = ta.exp(x, kernel=rung)
        with on_real_blocks(3):
            torch.testing.assert_close(ta.exp(x, kernel=rung), expected, rtol=0, atol=0)


@pytest.fixture
def choose_compiler(monkeypatch):
    def forget():
        for memory in toolchain.compiler, fast._load, program.load, dispatch.compiled:
            memory.cache_clear()
        fast_path.forget()

    def choose(**environment):
        monkeypatch.delenv("TH2ATEN_CXX", raising=False)
        for name, value in environment.items():
            monkeypatch.setenv(name, value)
        forget()

    yield choose
    forget()


@pytest.mark.skipif(not shutil.which("c++"), reason="no system C++ compiler")
@pytest.mark.slow
def test_both_compilers_agree(choose_compiler):
    pytest.importorskip("ziglang")
    results = {}
    for name in "c++", "zig":
        choose_compiler(TH2ATEN_CXX=name)
        assert toolchain.compiler().name == name
        results[name] = [
            run_ops(operands(dtype)[which], rung)
            for dtype, which, rung in [
                (torch.float16, 0, "tuned"),
                (torch.bfloat16, 3, "tuned"),
                (torch.bfloat16, 0, "cupy"),
            ]
        ]
    for ours, theirs in zip(*results.values(), strict=True):
        assert_same(ours, theirs)


@pytest.mark.slow
def test_zig_steps_in_when_there_is_no_system_compiler(choose_compiler, tmp_path):
    pytest.importorskip("ziglang")
    choose_compiler(PATH=str(tmp_path))
    assert toolchain.compiler().name == "zig"
    assert ta.exp(torch.zeros(3)).tolist() == [1, 1, 1]


def test_a_compiler_that_does_not_work_is_an_error_with_a_fix(choose_compiler):
    choose_compiler(TH2ATEN_CXX="no-such-compiler")
    with pytest.raises(RuntimeError, match=r"no-such-compiler.*TH2ATEN_CXX"):
        ta.exp(torch.zeros(3))


@pytest.mark.parametrize(
    "sides",
    [(395, 273), *(pytest.param(s, marks=pytest.mark.slow) for s in [(256, 513), (386, 260)])],
)
def test_skewed_tiles_reach_every_element_and_no_other(device, sides, monkeypatch):
    monkeypatch.setattr(shapes, "SKEW_FROM", 0)
    rows, columns = sides
    memory = torch.rand(3, rows * columns + 24, device=device).half()
    a, b, out = (memory[k, 3 * k + 1 :][: rows * columns] for k in range(3))
    a, b, out = a.view(columns, rows).T, b.view(sides), out.view(sides)
    expected, before = ta.rsub(a.contiguous(), b), memory.clone()
    real_blocks = on_real_blocks if device == "cpu" else contextlib.nullcontext
    with real_blocks():
        assert torch.equal(ta.rsub_(out.copy_(b), a), -expected)
        assert ta.equal(out.copy_(a), a)
        for place in (0, 0), (0, -1), (-1, 0), (-1, -1), (131, 127):
            out.copy_(a)[place] += 1
            assert not ta.equal(out, a)
    with real_blocks():
        DIFFERENCE(b, a, out)
    assert torch.equal(out, expected)
    out.copy_(before[2, 7:][: rows * columns].view(sides))
    assert torch.equal(memory, before)
