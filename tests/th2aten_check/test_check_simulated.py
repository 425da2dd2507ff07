"""On the CPU, `check` runs our kernels under the simulator."""

import numpy as np
import pytest
import torch
from check_ops import all_but, one_thread  # noqa: F401
from scipy import stats

import th2aten as ta
from th2aten_check import simulated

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


def summing(source, blocks=lambda n: -(-n // 64)):
    kernel = ta.RawKernel(source, "sum")

    def op(x):
        y = x.new_zeros(())
        if n := x.numel():
            kernel((blocks(n),), (64,), (x.contiguous(), y, np.int32(n)))
        return y

    return op


def check(candidate, *cases, reference=torch.sum, **options):
    skip = all_but(*cases) if cases else ()
    return ta.check(candidate, reference, dtypes="float32", device="cpu", skip=skip, **options)


def test_a_right_kernel_passes_and_the_report_says_what_was_simulated():
    report = check(summing(SUM))
    report.assert_ok()
    assert "launches simulated" in report.title
    assert "races: inputs of over 10,000 elements were not simulated" in report.not_checked
    assert "simulated" not in str(check(torch.sum, "contiguous"))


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


def test_a_sampler_is_simulated_too():
    racy = summing(SUM.replace("atomicAdd(y, total);", "*y += total;"))
    skip = ["support", "fit", "neighbours", "calls", "same seed", "rare values"]
    report = ta.check(lambda x: (racy(x), x.normal_())[1], stats.norm(), skip=skip, device="cpu")
    assert report.failures[0].kind == "race"


def test_a_large_grid_is_simulated_less_and_the_report_says_so(monkeypatch):
    monkeypatch.setattr(simulated, "BUDGET", 100)
    racy = summing(
        SUM.replace("atomicAdd(y, total);", "if (total != 0) *y += total;"), lambda n: 99
    )
    report = check(racy, "contiguous", "awkward sizes")
    assert report.failures[0].kind == "race"
    assert any("only some calls" in line for line in report.not_checked)


def test_a_grid_that_the_simulator_refuses_is_run_plainly():
    source = SUM.replace("int t =", "if (blockIdx.x) return;\n  int t =")
    report = check(summing(source, lambda n: 2**15 + 1), "contiguous")
    report.assert_ok()
    assert any("the limits are" in line for line in report.not_checked)


def test_a_kernel_that_only_a_gpu_refuses_passes_with_a_warning_and_a_note():
    candidate = summing(SUM.replace("void sum", "void __launch_bounds__(32) sum"))
    with pytest.warns(UserWarning, match="would not start on a GPU"):
        report = check(candidate, "contiguous")
    report.assert_ok()
    assert any("would not start on a GPU" in line for line in report.not_checked)


def test_a_check_inside_a_simulation_is_left_out_of_it():
    with ta.simulate() as simulation:
        check(summing(SUM), "contiguous", "large").assert_ok()
    assert not simulation.launches
