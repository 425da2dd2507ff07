"""`check` on our own kernels: what checked mode finds in them, and what they refuse."""

import numpy as np
import pytest
import torch
from check_ops import all_but, one_thread  # noqa: F401
from scipy import stats

import th2aten as ta

pytestmark = pytest.mark.usefixtures("one_thread")

SUM = """
extern "C" __global__ void sum(const float* x, float* y, int n) {
  __shared__ float part[64];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  part[t] = i < n ? x[i] : 0;
  __syncthreads();
  if (t == 0) {
    float total = 0;
    for (int k = 0; k < 64; k++) total += part[k];
    atomicAdd(y, total);
  }
}"""


def summing(source, new=torch.Tensor.new_zeros, prepare=torch.Tensor.contiguous):
    kernel = ta.RawKernel(source, "sum")

    def op(x):
        y = new(x, ())
        if n := x.numel():
            kernel((-(-n // 64),), (64,), (prepare(x), y, np.int32(n)))
        return y

    return op


def check(candidate, *cases, reference=torch.sum, **options):
    skip = all_but(*cases) if cases else ()
    return ta.check(candidate, reference, dtypes="float32", device="cpu", skip=skip, **options)


def test_a_right_kernel_passes():
    check(summing(SUM), "contiguous", "awkward sizes", "many dimensions", "empty").assert_ok()


@pytest.mark.parametrize(
    ("right", "wrong", "kind"),
    [
        ("atomicAdd(y, total);", "*y += total;", "race"),
        ("__syncthreads();\n  if (t == 0) {", "if (t == 63) {", "race"),
        (
            "part[t] = i < n ? x[i] : 0;",
            "float v = x[i]; part[t] = i < n ? v : 0;",
            "out-of-bounds",
        ),
        ("float total = 0;", "float total;", "uninitialized"),
    ],
)
def test_a_fault_that_gives_the_right_values_fails_with_the_line_quoted(right, wrong, kind):
    report = check(summing(SUM.replace(right, wrong)), "contiguous", "awkward sizes")
    failure = report.failures[0]
    assert failure.kind == kind
    assert (wrong if "{" not in wrong else "total += part[k]") in failure.detail
    assert failure.detail in str(report)


def test_a_race_in_a_backward_is_found():
    racy = summing(SUM.replace("atomicAdd(y, total);", "*y += total;"))

    class Double(torch.autograd.Function):
        forward = staticmethod(lambda ctx, x: 2 * x)
        backward = staticmethod(lambda ctx, g: 2 * g + 0 * racy(g))

    report = check(Double.apply, "backward", reference=lambda x: 2 * x, backward=True)
    assert report.cells["backward", "float32"].failure.kind == "race"


def test_a_race_in_a_sampler_is_found():
    racy = summing(SUM.replace("atomicAdd(y, total);", "*y += total;"))
    skip = ["support", "fit", "neighbours", "calls", "same seed", "rare values"]
    report = ta.check(lambda x: (racy(x), x.normal_())[1], stats.norm(), skip=skip, device="cpu")
    assert report.failures[0].kind == "race"


def test_an_endless_kernel_is_stopped(monkeypatch):
    monkeypatch.setattr("th2aten_check.candidate.MAX_STEPS", 10_000)
    report = check(summing(SUM.replace("k++", "k += 0")), "contiguous", "awkward sizes")
    assert [failure.kind for failure in report.failures] == ["endless"]


def test_adding_into_an_empty_tensor_is_named():
    report = check(summing(SUM, new=torch.Tensor.new_empty), "contiguous")
    assert report.failures[0].kind == "reads empty"


def test_a_layout_or_dtype_that_a_raw_kernel_refuses_is_listed_once_with_the_remedy():
    candidate = summing(SUM, prepare=lambda x: x)
    skip = all_but("contiguous", "transposed", "sliced")
    report = ta.check(candidate, torch.sum, device="cpu", skip=skip)
    assert report.ok
    assert report.cells["transposed", "float32"].status == "refused"
    assert report.cells["contiguous", "float64"].status == "refused"
    assert sum("x.contiguous()" in line for line in report.not_checked) == 1


@pytest.mark.parametrize("dtype", ["bfloat16", pytest.param("float16", marks=pytest.mark.slow)])
def test_a_reduction_kernel_passes_unless_its_total_has_16_bits(device, dtype):
    def report(**total):
        kernel = ta.ReductionKernel("T x", "T y", "x", "a + b", "y = a", "0", "total", **total)
        skip = all_but("accumulation")
        return ta.check(kernel, torch.sum, dtypes=dtype, device=device, skip=skip)

    report().assert_ok()
    assert report(reduce_type="T").failures


def test_a_check_inside_a_simulation_is_left_out_of_it():
    with ta.simulate() as simulation:
        check(summing(SUM), "contiguous").assert_ok()
    assert not simulation.launches
