"""`ta.estimate` and `launch.estimate()`: what they name, leave alone, and cannot tell."""

import dataclasses
import json
import math

import matplotlib.pyplot as plt
import numpy as np
import pytest
import torch
from typer.testing import CliRunner

import th2aten as ta
from corpus import RIGHT, SMALL, sample
from th2aten_check.bench import Recording
from th2aten_course.cli import app
from th2aten_course.files import RECORDED
from th2aten_cuda.estimator import sampling
from th2aten_cuda.estimator.card import load_card
from th2aten_cuda.gpu import machine_code, nvrtc

pytestmark = pytest.mark.skipif(not nvrtc.available(), reason="needs NVRTC")
H100 = load_card("H100")

# One kernel for many tests, since each text costs seconds to compile. `job` picks its work.
JOBS = """extern "C" __global__ void jobs(float* y, const float* x, int* at, int n, int job) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, step = blockDim.x * gridDim.x;
  float sum = 0;
  if (job == 0 && i < n) y[i] = x[i];
  if (job == 1) {
    for (int k = i; k < n; k += step) sum += x[k];
    atomicAdd(y, sum);
  }
  if (job == 2) at[i] = unsigned(i) * 2654435761u % n;
  if (job == 3) y[i] = x[at[i]];
  if (job == 4) y[i] = x[i + n];
  if (job == 5) while (!((volatile int*)at)[0]) {}
  if (job == 6) {
    while (atomicCAS(at, 0, 1)) {}
    __threadfence(), y[0] += x[i], __threadfence(), atomicExch(at, 0);
  }
  if (job == 7) y[threadIdx.x] = x[threadIdx.x];
}"""
COPY, SUM, SHUFFLE, GATHER, OVERRUN, WAIT, LOCK, ONE_BLOCK = range(8)
jobs = ta.RawKernel(JOBS, "jobs")


def call_of(n, *which, blocks=None):
    y, x, at = torch.zeros(n), torch.ones(n), torch.zeros(n, dtype=torch.int32)

    def call():
        for job in which:
            jobs((blocks or n // 256,), (256,), (y, x, at, n, job))

    call.operands = y, x, at
    return call


def filling(*arguments, **options):
    with ta.simulate() as sim:
        call_of(*arguments, **options)()
    return sim.launches[-1].estimate()


@pytest.fixture
def no_nvrtc(monkeypatch):
    monkeypatch.setattr(machine_code, "trial_build", lambda *arguments, **options: None)


def test_a_large_copy_is_near_the_memorys_speed_and_its_operands_stay_as_they_were():
    call = call_of(2**25, COPY)
    (launch,) = ta.estimate(call).launches
    assert launch.gbps == pytest.approx(8 * 2**25 / launch.us / 1e3, rel=0.01)
    assert 0.6 * H100.copy_gbps < launch.gbps < H100.copy_gbps
    assert launch.limit.startswith("too few bytes in flight: ") and "lesson 04" in launch.advice
    assert launch.lines[0].text == "if (job == 0 && i < n) y[i] = x[i];"
    assert (launch.occupancy, launch.spilled_bytes) == (1, 0) and 8 <= launch.registers <= 32
    assert not call.operands[0].any()


def test_one_row_on_one_block_takes_about_as_long_as_a_launch():
    guess = ta.estimate(call_of(256, COPY))
    assert H100.launch_ns < 1e3 * guess.us < 1.5 * H100.launch_ns
    assert guess.limit.startswith("the launch") and guess.gbps < 1


def test_one_block_more_than_a_wave_costs_another_wave():
    code = """extern "C" __global__ void __launch_bounds__(1024) spin(float* y) {
      float v = threadIdx.x;
      for (int k = 0; k < 100000; k++) v = v * v + 0.5f;
      if (v == 1) y[blockIdx.x] = v;
    }"""
    kernel, y = ta.RawKernel(code, "spin"), torch.zeros(2 * H100.sms)
    one, more, two = (
        ta.estimate(lambda n=n: kernel((n,), (1024,), (y,))).launches[0]
        for n in (H100.sms, H100.sms + 1, 2 * H100.sms)
    )
    assert more.us == pytest.approx(2 * one.us, rel=0.05) == two.us
    assert two.gflops == pytest.approx(H100.peak_gflops["float32"], rel=0.1)
    assert two.limit.startswith("float32 arithmetic")


def test_a_long_loop_gives_the_same_whether_or_not_its_turns_are_skipped(monkeypatch):
    call = call_of(2**24, SUM, blocks=4)
    skipping = ta.estimate(call)
    monkeypatch.setattr(sampling, "STEPS", 2**28)
    whole = ta.estimate(call)
    assert skipping.us == pytest.approx(whole.us, rel=0.01)
    assert skipping.gflops == pytest.approx(2**24 / whole.us / 1e3, rel=0.01)
    assert whole.limit.startswith("too few blocks")


def test_a_later_launch_sees_what_an_earlier_one_wrote():
    call = call_of(2**24, SHUFFLE, GATHER)
    guess, of_one_place = ta.estimate(call), ta.estimate(call_of(2**24, GATHER))
    assert guess.us == sum(launch.us for launch in guess.launches)
    assert guess.launches[1].us > 3 * of_one_place.us and not guess.launches[1].doubt
    assert guess.limit.startswith("wasted sectors") and not call.operands[2].any()


def test_it_says_when_an_earlier_launch_was_too_long_to_finish(monkeypatch):
    monkeypatch.setattr("th2aten_cuda.estimator.writes.FINISHING_STEPS", 0)
    guess = ta.estimate(call_of(2**24, SHUFFLE, GATHER))
    assert math.isnan(guess.us) and "earlier launch" in guess.limit
    assert ta.estimate(call_of(2**24, COPY, COPY)).us > 0


def test_torchs_ops_between_launches_see_what_was_written_or_there_is_no_estimate(monkeypatch):
    n = 2**22
    y, x, at = call_of(n).operands

    def call():
        jobs((n // 256,), (256,), (y, x, at, n, SHUFFLE))
        jobs((n // 256,), (256,), (y, x, at.clone(), n, GATHER))

    assert ta.estimate(call).us == pytest.approx(ta.estimate(call_of(n, SHUFFLE, GATHER)).us, 0.2)
    monkeypatch.setattr("th2aten_cuda.estimator.writes.FINISHING_STEPS", 0)
    assert "Make that input before the call" in ta.estimate(call).limit


READINGS = {
    "item": lambda y: y[-1].item(),
    "sum": lambda y: float(y.sum()),
    "in place": lambda y: y.add_(y).mul_(3)[-1].item(),
    "out": lambda y: torch.neg(torch.ones(len(y)), out=y)[-1].item(),
    "list": lambda y: y[-2:].tolist(),
    "numpy": lambda y: np.asarray(y).sum() + y.numpy().sum(),
    "text": lambda y: f"{y[-1]} {y[-2:]!r}",
    "shape": lambda y: (len(y.nonzero()), len(y[y > 0])),
    "equal": lambda y: [ta.equal(y, torch.full_like(y, k)) for k in (0, 1)],
}


@pytest.mark.parametrize("reading", READINGS)
def test_python_reads_a_kernels_true_results_or_is_told_that_it_cannot(reading, monkeypatch):
    copy, seen = call_of(2**22, COPY), []

    def call():
        copy()
        seen.append(READINGS[reading](copy.operands[0]))

    ta.estimate(call)
    assert seen == [READINGS[reading](torch.ones(2**22))] and not copy.operands[0].any()
    monkeypatch.setattr("th2aten_cuda.estimator.writes.FINISHING_STEPS", 0)
    with pytest.raises(ValueError, match="Leave the reading out of the call"):
        ta.estimate(call)


@pytest.mark.parametrize("rung", ["before", "aten", "cupy", "tuned"])
def test_equal_gives_its_answer_though_only_a_sample_runs(rung):
    x, other, seen = torch.zeros(2**22), torch.zeros(2**22), []
    other[-5] = 1
    ta.estimate(lambda: seen.extend(ta.equal(x, y, kernel=rung) for y in (x.clone(), other)))
    assert seen == [True, False]


def test_zeros_are_zeros_where_a_kernel_wrote_before():
    kept, x, at = call_of(256).operands
    seen = []

    def call():
        for y in (make() for make in [kept.zero_] * 2 + [lambda: torch.zeros(256)] * 8):
            jobs((1,), (256,), (y, x, at, 256, SUM))
            seen.append(y[0].item())

    ta.estimate(call)
    assert seen == [256] * 10


@pytest.mark.parametrize("why", ["its input has changed", "it strays", "no NVRTC"])
def test_results_that_cannot_be_had_are_not_read(why, request):
    launch = call_of(2**22 if "input" in why else 256, OVERRUN if "strays" in why else COPY)
    y, x, _ = launch.operands
    if why == "no NVRTC":
        request.getfixturevalue("no_nvrtc")
    with pytest.raises(ValueError, match="Leave the reading out of the call"):
        ta.estimate(lambda: (launch(), x.mul_(2), y[-1].item()))


@pytest.mark.parametrize(
    "job, reason", [(OVERRUN, "outside its arrays"), (WAIT, "had not ended"), (LOCK, "atomicCAS")]
)
def test_where_it_cannot_tell_it_says_why(job, reason, monkeypatch):
    if job == WAIT:
        monkeypatch.setattr("th2aten_cuda.estimator.machine.MOST_STEPS", 2**21)
    guess = ta.estimate(call_of(2**9, job))
    assert math.isnan(guess.us) and math.isnan(guess.gbps) and reason in guess.limit
    assert "No estimate for an H100" in str(guess) and guess.launches[0].registers


STAGED = r"""extern "C" __global__ void staged(float4* y, const float4* x, int job) {
  __shared__ float4 tile[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
#ifndef TH2ATEN_CPU
  unsigned to = __cvta_generic_to_shared(tile + t);
  if (job == 1) asm("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(to), "l"(x + i));
  if (job == 2)
    asm("cp.async.cg.shared.global [%0], [%1], 16, %2;" :: "r"(to), "l"(x + i), "r"(t % 5 * 4));
  if (job == 3) asm("stmatrix.sync.aligned.m8n8.x1.shared.b16 [%0], {%1};" :: "r"(to), "r"(i));
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  if (job == 0) tile[t] = x[i];
  __syncthreads();
  y[i] = tile[255 - t];
}"""
PLAIN, ASYNC, ZERO_FILLED, STMATRIX = range(4)
staged = ta.RawKernel(STAGED, "staged")


@pytest.mark.parametrize("blocks", [1, 2**14])
def test_an_asynchronous_copy_moves_its_bytes_and_is_waited_for(blocks):
    y, x = torch.zeros(2, blocks * 1024)
    plain, copied = (
        ta.estimate(lambda job=job: staged((blocks,), (256,), (y, x, job))).launches[0]
        for job in (PLAIN, ASYNC)
    )
    assert copied.gbps * copied.us == pytest.approx(8 * x.numel() / 1e3)
    assert copied.us == pytest.approx(plain.us, rel=0.03)


def test_an_asynchronous_copy_gives_its_values_and_fills_the_rest_with_zeros():
    y, x, seen = torch.zeros(256, 4), torch.arange(1.0, 1025).view(256, 4), []
    ta.estimate(lambda: (staged((1,), (256,), (y, x, ZERO_FILLED)), seen.append(y.tolist())))
    kept = torch.arange(4) < torch.arange(256)[:, None] % 5
    assert seen == [(x * kept).flip(0).tolist()]


def test_an_access_that_is_not_modelled_is_not_left_out():
    y, x = torch.zeros(2, 1024)
    guess = ta.estimate(lambda: staged((1,), (256,), (y, x, STMATRIX)))
    assert math.isnan(guess.us) and "STSM" in guess.limit


def test_without_nvrtc_it_says_what_cannot_be_told(no_nvrtc):
    (launch,) = ta.estimate(call_of(2**20, COPY)).launches
    assert launch.registers is launch.spilled_bytes is None and math.isnan(launch.gflops)
    assert launch.us > 8 * 2**20 / H100.copy_gbps / 1e3
    assert "at least" in str(launch) and "cannot be told, since NVRTC is missing" in str(launch)
    assert filling(2**13, SUM, blocks=16).limit.startswith("too few blocks")
    with pytest.raises(RuntimeError, match="NVRTC is missing"):
        jobs.ptx()


def test_what_follows_a_grid_stride_loop_counts_only_if_the_grid_grows():
    few_turns, many_turns = (filling(n, SUM, blocks=16) for n in (2**13, 2**16))
    assert few_turns.limit.startswith("too few blocks")
    assert few_turns.gbps == pytest.approx(many_turns.gbps, rel=0.05)
    assert filling(2**12, SUM).limit.startswith("contended atomics")


def test_a_small_grid_is_too_small_only_if_it_cannot_grow():
    assert filling(256, COPY).gbps == pytest.approx(filling(2**14, COPY).gbps, rel=0.05)
    assert filling(256, ONE_BLOCK).limit.startswith("too few blocks")
    assert filling(256, 99).gbps == 0


@pytest.mark.slow
def test_no_name_or_spelling_changes_an_estimate():
    def both(code):
        kernel = ta.RawKernel(code, "k")
        arguments = torch.zeros(2**16), torch.ones(2**16), 2**16
        with ta.simulate() as sim:
            kernel((4,), (256,), arguments)
        return sim.estimate().gbps, ta.estimate(lambda: kernel((4,), (256,), arguments)).us

    code = """extern "C" __global__ void k(float* y, const float* x, int n) {
      const int STEP = 2;
      for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n / 4; i += blockDim.x * gridDim.x)
        for (int j = 0; j < 4; j += STEP) y[4 * i + j] = x[4 * i + j];
    }"""
    assert both(code) == both(code.replace("i += ", "i = i + ").replace("STEP", "step"))


LIMITS = {
    "relu_float4": "the memory",
    "copy_float": "too few bytes in flight",
    "copy_float/blocks of 32": "the rate at which blocks start",
    "read_strided/8": "wasted sectors",
    "transpose_naive": "wasted sectors",
    "gather": "wasted sectors",
    "copy_through_one_bank": "bank conflicts",
    "sum_atomic": "contended atomics",
    "histogram_global": "contended atomics",
    "copy_grid_stride/8 blocks": "too few blocks",
    "dot_of_all": "too few blocks",
    "sum_divergent": "instructions",
    "matmul_tiled": "shared memory and L1",
}


@pytest.mark.parametrize("name", sample(LIMITS, "matmul_tiled"))
def test_the_limit_is_named(name):
    with ta.simulate() as sim:
        RIGHT[name].bind(ta, SMALL)(RIGHT[name].setup(SMALL).arguments())
    estimate = sim.launches[-1].estimate()
    assert estimate.limit.startswith(LIMITS[name] + ": ") and estimate.limit == sim.estimate().limit
    assert estimate.gbps <= 1.01 * min(estimate.ceilings.values())
    for view in str(sim), sim._repr_html_():  # the report has the estimate, and the cure
        assert "Estimate for an H100" in view and estimate.advice[:40] in view


@pytest.mark.slow
def test_the_ladder_of_exp_is_estimated_as_it_was_measured_on_both_cards():
    x = torch.empty(2**28)
    for card in "H100", "H200":
        measured = Recording.load(RECORDED / f"{card.lower()}.json").select("exp", "contiguous")
        for rung in "before", "aten", "cupy", "tuned":
            guess = ta.estimate(lambda rung=rung: ta.exp(x, kernel=rung), card)
            assert guess.gbps == pytest.approx(measured[rung].gbps[-1], rel=0.25), (card, rung)


@pytest.mark.slow
def test_it_takes_the_five_ops_and_every_kernel_class():
    x = torch.rand(2**22)
    kept, other = x.clone(), x.clone()
    square = ta.ElementwiseKernel("T x", "T y", "y = x * x", "square")
    total = ta.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0", "total")
    calls = [
        *(lambda: ta.exp_(x), lambda: ta.rsub_(x, 1.0), lambda: ta.equal(x, other)),
        *(lambda: ta.bernoulli_(x, 0.5), lambda: ta.geometric_(x, 0.5)),
        *(lambda k=k: k(x) for k in (square, square.tuned(), total, total.tuned())),
        lambda: square(x.view(2048, 2048).t(), other.view(2048, 2048)),
    ]
    for call in calls:
        guess = ta.estimate(call)
        assert x.nbytes / 4e6 < guess.us < 200 and guess.launches[0].registers
    assert torch.equal(x, kept)
    assert ".tuned()" in ta.estimate(lambda: square(x)).launches[0].advice


def test_the_roofline_has_each_launch_and_a_users_text_stays_text():
    guess = ta.estimate(call_of(2**16, SUM, COPY, SUM, blocks=8))
    named = [dataclasses.replace(launch, name="<b>$k$") for launch in guess.launches]
    guess = dataclasses.replace(guess, launches=named)
    guess.plot()
    (ax,) = plt.gcf().axes
    assert len(ax.get_legend().get_texts()) == 2 and "estimates" in ax.get_title("left")
    assert any("Not drawn: 1" in text.get_text() for text in ax.texts)
    page = guess._repr_html_()
    assert "<b>$k$" not in page and "&lt;b&gt;$k$" in page and "<img" in page
    plt.close()


def test_a_card_of_ones_own(tmp_path):
    slow = dataclasses.replace(H100, name="NVIDIA T4", capability=75, sms=40, copy_gbps=300.0)
    slow = dataclasses.replace(slow, read_gbps=300.0, write_gbps=300.0)
    (path := tmp_path / "t4.json").write_text(slow.to_json(), encoding="utf-16")
    guess = ta.estimate(call_of(2**24, COPY), path)
    assert 200 < guess.gbps < 400 and "Estimate for a T4" in str(guess)


@pytest.mark.parametrize(
    "text, message",
    [
        (None, "There is no card .* Give 'H100', 'H200', or a file"),
        ("{", "not a file from `th2aten calibrate`"),
        ("[]", "format"),
        (json.dumps({"format": 1}), "name is missing"),
        (H100.to_json().replace('"sms": 132', '"sms": 0'), "sms is 0"),
        (H100.to_json().replace('"max_warps": 64', '"max_warps": 6400'), "max_warps is 6400"),
    ],
)
def test_a_bad_card_is_refused(text, message, tmp_path):
    if text:
        (tmp_path / "card.json").write_text(text)
    with pytest.raises(ValueError, match=message):
        ta.estimate(lambda: None, tmp_path / "card.json")


def test_a_call_must_be_given_and_may_launch_nothing():
    with pytest.raises(TypeError, match="lambda"):
        ta.estimate(torch.zeros(3))
    with pytest.raises(TypeError, match="lambda"):
        ta.estimate(ta.exp, torch.zeros(3))
    guess = ta.estimate(lambda: np.exp(1))
    assert guess.launches == [] and math.isnan(guess.us) and "nothing to estimate" in str(guess)


def test_ptx_and_sass_stand_beside_their_source_lines():
    for listing, instruction in (jobs.ptx(), "atom.global.add.f32"), (jobs.sass(), ".ADD.F32"):
        after = listing.split("// line 7:  atomicAdd(y, sum);\n")[1:]
        assert any(instruction in part.partition("// ")[0] for part in after)
        assert "k &lt; n" in listing._repr_html_()
    assert ta.estimate(call_of(256, COPY)).launches[0].sass() == jobs.sass()


@pytest.mark.slow
def test_the_listing_is_that_of_the_calls_types_and_layout(device):
    square, x = (
        ta.ElementwiseKernel("T x", "T y", "y = x * x", "square"),
        torch.ones(4096, device=device),
    )
    assert "mul.f64" in square.ptx(x.double()) and "operation, 1:  y = x * x" in square.ptx(x)
    assert "LDG.E.128" in square.tuned().sass(x, x) and x.eq(1).all()
    assert "LDG.E.128" not in square.tuned().sass(x[1:])


def test_calibrate_leaves_another_file_alone(tmp_path):
    for text, message in ("my notes", "left alone"), (H100.to_json(), "--force"):
        (path := tmp_path / "mine.json").write_text(text)
        done = CliRunner().invoke(app, ["calibrate", "--out", str(path)])
        assert done.exit_code and message in done.output and path.read_text() == text
