"""Stray accesses and shared-memory races show only on a GPU, under compute-sanitizer."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

EVERY_LOOP = """
import torch
from every_loop import operands, run_ops, run_tuned
for rung in "before", "aten", "cupy", "tuned":
    for dtype in torch.float16, torch.float64:
        for x in operands(dtype, "cuda"):
            run_ops(x, rung)
for x in torch.rand(2101, 2103, device="cuda").t(), torch.rand(3_000_001, device="cuda"):
    run_ops(x, "tuned")
    run_tuned(x)
torch.cuda.synchronize()
"""
PLANTED = """
import torch, th2aten as ta
code = '''extern "C" __global__ void faulty(float* x) {
  __shared__ float s[64];
  s[threadIdx.x] = x[0];
  x[threadIdx.x] = s[63 - threadIdx.x];
}'''
ta.RawKernel(code, "faulty")((1,), (64,), (torch.ones(60, device="cuda"),))
torch.cuda.synchronize()
"""


@pytest.mark.gpu
@pytest.mark.slow
@pytest.mark.skipif(not shutil.which("compute-sanitizer"), reason="needs the CUDA toolkit")
@pytest.mark.parametrize("tool", ["memcheck", "racecheck"])
@pytest.mark.parametrize("clean", [True, False], ids=["every loop", "a planted fault"])
def test_sanitizer(tool, clean):
    command = ["compute-sanitizer", f"--tool={tool}", "--error-exitcode=1", sys.executable, "-c"]
    done = subprocess.run(
        [*command, EVERY_LOOP if clean else PLANTED],
        cwd=Path(__file__).parents[1],
        env={**os.environ, "PYTORCH_NO_CUDA_MEMORY_CACHING": "1"},  # so each tensor has an end
        capture_output=True,
        encoding="utf-8",
    )
    assert (done.returncode == 0) == clean, done.stdout[-3000:] + done.stderr[-3000:]
    assert ("SUMMARY: 0" if clean else "faulty") in done.stdout
