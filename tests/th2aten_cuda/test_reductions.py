"""A ReductionKernel gives one result wherever it runs, or is refused."""

import numpy as np
import pytest
import torch
from torch.testing import assert_close

import th2aten as ta

WELFORD = """struct Moments { float n, mean, m2; };
__device__ Moments join(Moments a, Moments b) {
  float n = a.n + b.n, d = b.mean - a.mean, share = n ? b.n / n : 0;
  return {n, a.mean + d * share, a.m2 + b.m2 + d * d * a.n * share};
}"""
BEST = "struct Best { float v; int j; __device__ Best(float v, int j) : v(v), j(j) {} };"


def reduction(map_expr="v", reduce_expr="a + b", post="r = a", identity="0", **more):
    return ta.ReductionKernel("T v", "T r", map_expr, reduce_expr, post, identity, "fold", **more)


@pytest.mark.parametrize("dtype", [torch.bfloat16, torch.float16])
def test_totals_of_16_bit_floats_are_float32(device, dtype):
    x = torch.rand(50_000, 2, generator=torch.Generator().manual_seed(0)).to(device, dtype)
    for kernel in reduction(), reduction().tuned():
        assert_close(kernel(x, axis=0), x.double().sum(0).to(dtype))
    assert reduction(post="r = float(sizeof a)")(x) == 4
    assert reduction(post="r = float(sizeof a)", reduce_type="T")(x) == 2


@pytest.mark.parametrize(
    ("reduce_expr", "identity"),
    [
        ("a + b", "1"),
        ("a * b", "2"),
        ("a - b", "0"),
        ("a + b * b", "0"),
        ("(a + b) / 2", "0"),
        ("b", "0"),
    ],
)
def test_a_result_that_depends_on_the_grouping_is_refused(device, reduce_expr, identity):
    kernel = reduction(reduce_expr=reduce_expr, identity=identity)
    x, out = torch.ones(1024, device=device), torch.full((), 7.0, device=device)
    for each in kernel, kernel.tuned():
        with pytest.raises(ValueError, match="depends on how the terms are grouped"):
            each(x, out=out)
    assert out == 7


def test_rounding_ties_and_floors_are_no_such_dependence(device, capsys):
    x = torch.tensor([-3.0, 4, 4, 1], device=device)
    variance = reduction(
        "(Moments{1, v, 0})",
        "join(a, b)",
        "r = a.m2 / a.n",
        "",
        reduce_type="Moments",
        preamble=WELFORD,
    )
    assert_close(variance(x), x.var(correction=0))
    assert reduction(reduce_expr="max(a, b)")(-x.abs()) == 0
    assert_close(reduction(reduce_expr="hypot(a, b)")(x), x.norm())
    any_largest = reduction(
        "Best(v, _J)",
        "a.v > b.v ? a : b",
        "r = a.j",
        "Best(-9, 0)",
        reduce_type="Best",
        preamble=BEST,
    )
    assert any_largest(x) in (1, 2)
    if device == "cpu":  # the trial on made-up terms neither prints nor raises
        assert reduction('(printf("."), assert(v == 4), v)')(x[1:3]) == 8
        assert capsys.readouterr().out == ".."


def test_the_index_of_a_term_is_row_major(device):
    weighted = reduction("v * _J")
    small = torch.arange(6.0, device=device).view(2, 3).T
    large = (torch.arange(600.0, device=device) % 7).view(20, 30).T
    for kernel in weighted, weighted.tuned():
        assert kernel(small) == 50
        assert kernel(large) == (large.flatten() * torch.arange(600, device=device)).sum()


@pytest.mark.parametrize("keepdims", [False, True])
def test_a_raw_input_goes_with_any_axis(device, keepdims):
    dot = ta.ReductionKernel("T v, raw T w", "T r", "v * w[_J]", "a + b", "r = a", "0", "dot")
    x, w = torch.arange(24.0, device=device).view(2, 3, 4), torch.arange(3.0, device=device)
    assert_close(dot(x, w, axis=1, keepdims=keepdims), (x * w[:, None]).sum(1, keepdim=keepdims))


@pytest.mark.filterwarnings("error")
def test_a_total_of_more_than_32_bytes(device):
    preamble = """struct Sums { double of[5]; };
    __device__ Sums add(Sums a, Sums b) {
      for (int k = 0; k < 5; k++) a.of[k] += b.of[k];
      return a;
    }"""
    kernel = reduction(
        "(Sums{{1, 1, 1, 1, v}})",
        "add(a, b)",
        "r = a.of[4]",
        "",
        reduce_type="Sums",
        preamble=preamble,
    )
    for _ in range(2):
        assert kernel(torch.full((1000,), 2.0, device=device)) == 2000


@pytest.mark.gpu
def test_cupy_arrays_get_the_same():
    import cupy
    from ml_dtypes import bfloat16

    x = cupy.asarray(np.ones((50_000, 2), bfloat16))
    assert reduction()(x, axis=0).get().tolist() == [bfloat16(50_000)] * 2
    with pytest.raises(ValueError, match="grouped"):
        reduction(identity="1")(cupy.ones(9))
    m = cupy.arange(6.0).reshape(2, 3)
    assert reduction("v * _J")(m.T) == 50
    dot = ta.ReductionKernel("T v, raw T w", "T r", "v * w[_J]", "a + b", "r = a", "0", "dot")
    assert dot(m, m[0], axis=1, keepdims=True).tolist() == [[5], [14]]
