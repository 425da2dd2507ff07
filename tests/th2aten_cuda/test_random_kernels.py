"""Seeded random kernels, right by construction, give the same values in every mode."""

import os
import random
import subprocess
import sys
from contextlib import nullcontext
from functools import cache

import pytest
import torch

import th2aten as ta
from on_machine_code import on_machine_code
from th2aten_cuda.cpu import toolchain
from th2aten_cuda.gpu import machine_code, nvrtc

PROGRAMS, BINS = 12, 256


def expression(draw, depth=2):
    """An unsigned value. Nothing in it is undefined, or depends on the order of the threads."""
    if not depth:
        return draw.choice(["a", "b", "t", "i", "own[a % 4]", f"{draw.randrange(99)}u"])
    form = draw.choice(
        [
            *("({} + {})", "({} * {})", "({} ^ {})", "({} >> {} % 32)", "({} / ({} | 1))"),
            *("min({}, {})", "x[({} + {}) % n]", "({} & 1 ? x : z)[{} % n]", "helper({}, {})"),
            "unsigned(float({} % 999) * 0.5f + {} % 7)",
        ]
    )
    return form.format(expression(draw, depth - 1), expression(draw, depth - 1))


def statement(draw, depth=2, together=True):
    """Barriers and shuffles come only where the block's threads are `together`."""
    forms = ["a = {e};", "b += {e};", "own[b % 4] = {e};", "atomicAdd(&sums[{e} % 256], b);"]
    forms += ["for (int k = 0; k < {long}; k++) atomicAdd(&sums[k], a), atomicAdd(&more[k], 1u);"]
    forms += ["{{ uint4 v = ((const uint4*)x)[{e} % (n / 4)]; b ^= v.x + v.w; }}"]
    if depth:
        forms += 2 * ["if ({e} & 1) {{ {apart} }} else {{ {apart} b++; }}"]
        forms += ["for (unsigned k = {e} % 5; k; k--) {{ {apart} }}"]
        forms += 2 * ["for (int k = 0; k < 3; k++) {{ {inner} }}"]
    if together:
        forms += 2 * ["s[t] = {e}; __syncthreads(); a += s[b % blockDim.x]; __syncthreads();"]
        forms += ["a ^= __shfl_xor_sync(~0u, {e}, 5);", "b += __ballot_sync(~0u, {e} & 1);"]
    return draw.choice(forms).format(
        e=expression(draw),
        long=draw.choice([3, 70, BINS]),
        apart=depth and statement(draw, depth - 1, False),
        inner=depth and statement(draw, depth - 1, together),
    )


@cache
def kernel():
    draw = random.Random(0)
    bodies = ["\n".join(statement(draw) for _ in range(5)) for _ in range(PROGRAMS)]
    return ta.RawKernel(
        """__device__ unsigned helper(unsigned p, unsigned q) { return p % 3 ? p - q : q; }
        extern "C" __global__ void k(unsigned* y, unsigned* sums, unsigned* more,
                                     const unsigned* x, const unsigned* z, int n, int which) {
          __shared__ unsigned s[128];
          unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t, a = x[i % n], b = i;
          unsigned own[4] = {1, 2, 3, 4};
        """
        + "".join(f"if (which == {k}) {{\n{body}\n}}\n" for k, body in enumerate(bodies))
        + "y[i] = a + 3 * b + own[t % 4]; }",
        "k",
    )


def results(which, device="cpu", mode=nullcontext):
    draw, generator = random.Random(which), torch.Generator().manual_seed(which)
    blocks, threads, n = draw.randint(1, 3), draw.choice([32, 64, 128]), draw.randint(4, 3000)
    inputs = torch.randint(2**31, (2, 3000), generator=generator).int().to(device)
    outputs = [inputs.new_zeros(size) for size in (blocks * threads, BINS, BINS)]
    with mode():
        kernel()((blocks,), (threads,), (*outputs, inputs[0, :n], inputs[1, :n], n, which))
    return torch.cat(outputs).tolist()


@pytest.mark.parametrize("which", range(PROGRAMS))
def test_raw_kernels(which, device):
    assert results(which, device) == results(which, mode=ta.simulate)


@pytest.mark.skipif(not nvrtc.available(), reason="needs NVRTC")
@pytest.mark.parametrize("which", range(PROGRAMS))
def test_the_machine_code_that_an_estimate_runs_gives_the_same(which):
    assert results(which) == results(which, mode=on_machine_code)


def test_elementwise_kernels_checked_fast_and_simulated():
    def term(depth):
        forms = ["({} + {})", "({} * {})", "fminf({}, {})", "(p < q ? {} : -{})", "({} / {})"]
        if not depth:
            return draw.choice(["p", "q", "0.3f", "sqrtf(fabsf(p))"])
        return draw.choice(forms).format(term(depth - 1), term(depth - 1))

    draw, names = random.Random(0), [f"y{k}" for k in range(6)]
    outputs, operation = ", ".join(f"T {y}" for y in names), [f"{y} = {term(3)}" for y in names]
    untuned = ta.ElementwiseKernel("T p, T q", outputs, "; ".join(operation))
    p, q = torch.randn(2, 999, generator=torch.Generator().manual_seed(0))
    with ta.simulate():
        simulated = untuned(p, q)
    for each in untuned, untuned.tuned():
        torch.testing.assert_close(each(p, q), simulated, rtol=0, atol=0, equal_nan=True)


def test_without_machine_code_an_instruction_that_reaches_two_arrays_counts_for_each(monkeypatch):
    monkeypatch.setattr(machine_code, "trial_build", lambda *arguments, **options: None)
    code = """extern "C" __global__ void k(float* y, float* z, const float* x) {
      for (int i = 0; i < 256; i++) { atomicAdd(&y[i], x[threadIdx.x * 256 + i]); atomicAdd(&z[i], 1.f); }
      atomicAdd(threadIdx.x % 2 ? y : z, 1.f);
    }"""  # noqa: E501
    y, z = torch.zeros(256), torch.zeros(256)
    with ta.simulate() as sim:
        for _ in range(2):
            ta.RawKernel(code, "k")((1,), (32,), (y, z, torch.ones(32 * 256)))
    assert y.tolist() == z.tolist() == [96] + [64] * 255
    assert [launch.atomic_requests for launch in sim.launches] == [2 * 256 + 2] * 2


# A fiber that is abandoned leaves its stack poisoned, so only the heap and globals are guarded.
UNDER_ASAN = """
import sys, pytest
from th2aten_cuda.cpu import program
program.RUNTIME_FLAGS = ("-O1", "-g", "-fsanitize=address", "--param=asan-stack=0")
sys.exit(pytest.main(["-q", "-n0", "-m", "not slow and not gpu", "--capture=sys", *sys.argv[1:]]))
"""


@pytest.mark.slow
def test_the_runtime_under_address_sanitizer():
    tool = toolchain.compiler()
    library = tool.run("-print-file-name=libasan.so").stdout.strip()
    if tool.defines("__clang__") or not os.path.isabs(library):
        pytest.skip("needs g++ and its libasan")
    settings = {"LD_PRELOAD": library, "ASAN_OPTIONS": "detect_leaks=0", "PYTEST_ADDOPTS": ""}
    done = subprocess.run(
        [
            sys.executable,
            "-c",
            UNDER_ASAN,
            __file__,
            __file__.replace("random_kernels", "undefined"),
        ],
        env={**os.environ, **settings},
        capture_output=True,
        encoding="utf-8",
    )
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[:5000]
