"""Every op in every layout: drawn by Hypothesis, and chosen to reach each loop's edges."""

import numpy as np
import op_checks as checks
import pytest
from hypothesis import given
from hypothesis import strategies as st
from op_arrays import CONTIGUOUS, HISTORICAL, TRANSPOSED, Layout, Library, fetch, sample

import th2aten as ta

SAMPLERS = [ta.bernoulli_, ta.geometric_]

# Each dtype and number of dimensions compiles a kernel, so each op draws from a few.
shapes = st.lists(st.sampled_from([3, 2, 1, 5, 8, 17, 1, 33, 4, 0]), max_size=3).map(tuple)


def dtypes(lib, narrow):
    """On a GPU the size of an element decides the loop. The CPU has one loop for all sizes."""
    return st.sampled_from(["float32", narrow] if lib.device == "cuda" else ["float32"])


def layouts(shape, expanded=False):
    step = st.sampled_from([1, 1, 1, 2, -1, -3, 0] if expanded else [1, 1, 1, 2, -1, -3])
    return st.builds(
        Layout,
        order=st.permutations(range(len(shape))).map(tuple),
        steps=st.tuples(*[step] * len(shape)),
        offset=st.integers(0, 9),
        gap=st.sampled_from([0, 0, 1, 3]),
    )


@st.composite
def broadcastable_to(draw, shape):
    kept = shape[draw(st.integers(0, len(shape))) :]
    return tuple(draw(st.sampled_from([size, size, 1])) for size in kept)


@given(st.data(), shapes)
def test_exp_in_any_layout(lib, kernel, data, shape):
    dtype = data.draw(dtypes(lib, "float16"))
    source, target = data.draw(layouts(shape, expanded=True)), data.draw(layouts(shape))
    checks.check_exp(lib, kernel, dtype, shape, source)
    checks.check_exp_out(lib, kernel, dtype, shape, source, target)
    checks.check_exp_(lib, kernel, dtype, shape, target)


@given(st.data(), shapes)
def test_rsub_in_any_layout(lib, kernel, data, shape):
    dtype = data.draw(dtypes(lib, "int8"))
    layout, other_shape = data.draw(layouts(shape)), data.draw(broadcastable_to(shape))
    other_layout = data.draw(layouts(other_shape, expanded=True))
    checks.check_rsub_number(lib, kernel, dtype, shape, layout)
    checks.check_rsub_array(lib, kernel, dtype, shape, layout, other_layout, other_shape)


@given(st.data(), shapes)
def test_equal_in_any_layout(lib, kernel, data, shape):
    dtype = data.draw(dtypes(lib, "int16"))
    first, second = data.draw(layouts(shape, expanded=True)), data.draw(layouts(shape))
    checks.check_equal(lib, kernel, dtype, shape, first, second)


@pytest.mark.parametrize("op", SAMPLERS)
@given(st.data(), shapes)
def test_samplers_in_any_layout(lib, kernel, op, data, shape):
    narrow = lib.device == "cuda" or (kernel, op) == ("tuned", ta.bernoulli_)  # one loop for both
    dtype = data.draw(st.sampled_from(["float32", "uint8"] if narrow else ["float32"]))
    checks.check_sampler(op, lib, kernel, dtype, shape, data.draw(layouts(shape)))


@given(st.data(), shapes)
def test_bernoulli_with_an_array_p_in_any_layout(lib, kernel, data, shape):
    layout, p_shape = data.draw(layouts(shape)), data.draw(broadcastable_to(shape))
    p_layout = data.draw(layouts(p_shape, expanded=True))
    checks.check_bernoulli_array(lib, kernel, "float32", shape, layout, p_layout, p_shape)


def check_every_op(lib, kernel, dtype, shape, first, second):
    """`first` is the layout of what is written, `second` of the other operand."""
    checks.check_exp(lib, kernel, dtype, shape, second)
    checks.check_exp_out(lib, kernel, dtype, shape, second, first)
    checks.check_exp_(lib, kernel, dtype, shape, first)
    checks.check_rsub_number(lib, kernel, dtype, shape, first)
    checks.check_rsub_array(lib, kernel, dtype, shape, first, second)
    checks.check_equal(lib, kernel, dtype, shape, first, second)
    checks.check_bernoulli_array(lib, kernel, dtype, shape, first, second)
    for op in SAMPLERS:
        checks.check_sampler(op, lib, kernel, dtype, shape, first)


LAST_TWO_SWAPPED = Layout(order=(0, 2, 1))
CASES = {
    "0-d": ((), CONTIGUOUS, Layout(offset=1)),
    "empty": ((0,), CONTIGUOUS, CONTIGUOUS),
    "empty-with-other-dimensions": ((3, 0, 2), CONTIGUOUS, LAST_TWO_SWAPPED),
    "many-blocks-and-a-tail": ((300_007,), CONTIGUOUS, CONTIGUOUS),
    "misaligned-alike": ((20_011,), Layout(offset=1), Layout(offset=1)),
    "misaligned-unlike": ((20_011,), Layout(offset=3), Layout(offset=2)),
    "only-the-input-misaligned": ((20_011,), CONTIGUOUS, Layout(offset=1)),
    "input-stepped": ((20_011,), CONTIGUOUS, Layout(steps=(2,))),
    "output-stepped": ((20_011,), Layout(steps=(2,)), CONTIGUOUS),
    "reversed": ((20_011,), Layout(steps=(-1,)), Layout(steps=(-1,), offset=1)),
    "input-transposed": ((130, 197), CONTIGUOUS, TRANSPOSED),
    "output-transposed": ((130, 197), TRANSPOSED, CONTIGUOUS),
    "both-transposed": ((130, 197), TRANSPOSED, TRANSPOSED),
    "whole-tiles": ((128, 256), CONTIGUOUS, TRANSPOSED),
    "thin-transpose": ((3, 5003), CONTIGUOUS, TRANSPOSED),
    "sliced-transpose": ((130, 197), Layout(offset=1, gap=3), Layout((1, 0), (-1, 2), 3, 1)),
    "aligned-rows-with-gaps": ((67, 256), Layout(gap=8), Layout(gap=16)),
    "misaligned-rows": ((67, 256), Layout(gap=1), Layout(gap=2)),
    "batched-transpose": ((3, 130, 197), CONTIGUOUS, LAST_TWO_SWAPPED),
    "batch-in-the-middle": ((70, 3, 67), CONTIGUOUS, Layout(order=(2, 1, 0))),
}


@pytest.mark.parametrize("case", CASES)
def test_every_op_at_the_edges_of_its_loops(lib, kernel, case):
    check_every_op(lib, kernel, "float32", *CASES[case])


@pytest.mark.parametrize("dtype", ["float16", "float64"])
@pytest.mark.parametrize("case", ["misaligned-alike", "input-transposed"])
def test_narrow_and_wide_elements_in_the_tuned_loops(lib, dtype, case):
    check_every_op(lib, "tuned", dtype, *CASES[case])


@pytest.mark.parametrize("dtype", ["uint8", "float32"])
def test_every_head_and_tail_of_a_16_byte_vector(device, dtype):
    lib = Library("torch", device)
    lanes = 16 // np.dtype(dtype).itemsize
    for offset in range(lanes):
        for n in (1, lanes - 1, lanes, lanes + 1, 3 * lanes - offset, 4 * lanes + 3):
            layout = Layout(offset=offset)
            checks.check_rsub_number(lib, "tuned", dtype, (n,), layout)
            checks.check_equal(lib, "tuned", dtype, (n,), layout, layout)
            for op in SAMPLERS:
                checks.check_sampler(op, lib, "tuned", dtype, (n,), layout)


@pytest.mark.parametrize(
    ("shape", "small"),
    [
        ((67, 256), (256,)),
        ((67, 197), (197,)),
        ((2001, 4), (1, 4)),
        ((67, 256), (67, 1)),
        ((67, 256), (1,)),
        ((67, 256), ()),
        ((5, 13, 64), (5, 1, 64)),
    ],
    ids=str,
)
def test_a_broadcast_operand(lib, kernel, shape, small):
    for layout in (CONTIGUOUS, Layout(offset=1)):
        checks.check_rsub_array(lib, kernel, "float32", shape, CONTIGUOUS, layout, small)
        checks.check_bernoulli_array(lib, kernel, "float32", shape, CONTIGUOUS, layout, small)


def test_rsub_broadcasts_both_operands(lib, kernel):
    for shapes in [((37, 1), (41,)), ((41,), (37, 41)), ((), (5,)), ((1, 0), (3, 1))]:
        x, other = sample(shapes[0], "float32"), sample(shapes[1], "float32", seed=1)
        result = ta.rsub(lib.array(x), lib.array(other), kernel=kernel)
        checks.assert_same(fetch(result), checks.torch_rsub(x, other))


def test_ten_dimensions_that_cannot_be_merged(lib, kernel):
    shape, reverse = (2, 3, 2, 2, 3, 2, 2, 2, 3, 2), Layout(order=tuple(range(9, -1, -1)))
    checks.check_exp_out(lib, kernel, "float32", shape, reverse, CONTIGUOUS)
    checks.check_equal(lib, kernel, "float32", shape, reverse, CONTIGUOUS)
    checks.check_sampler(ta.geometric_, lib, kernel, "float32", shape, reverse)


def test_channels_last_is_kept(lib, kernel):
    channels_last = Layout(order=(0, 2, 3, 1))
    checks.check_exp(lib, kernel, "float32", (2, 3, 5, 7), channels_last)
    checks.check_rsub_number(lib, kernel, "float32", (2, 3, 5, 7), channels_last)


def test_a_field_of_a_structured_array(kernel):
    records = np.zeros(100, [("before", "i4"), ("x", "f4"), ("after", "i4")])
    records["x"] = np.arange(100)
    ta.rsub_(records["x"], 1, kernel=kernel)
    assert records.tolist() == [(0, 1 - i, 0) for i in range(100)]


@pytest.mark.parametrize("rung", HISTORICAL)
@pytest.mark.parametrize(
    "case",
    ["0-d", "empty", "many-blocks-and-a-tail", "misaligned-unlike", "sliced-transpose"],
)
def test_the_historical_rungs_at_the_edges_of_their_loops(lib, rung, case):
    check_every_op(lib, rung, "float32", *CASES[case])


@pytest.mark.parametrize("rung", HISTORICAL)
def test_the_historical_rungs_in_three_dimensions(lib, rung):
    shape, first, second = CASES["batch-in-the-middle"]
    checks.check_exp_out(lib, rung, "float16", shape, second, first)
    checks.check_rsub_array(lib, rung, "int8", shape, second, first, (3, 1))
    checks.check_equal(lib, rung, "int64", shape, first, second)


@pytest.mark.parametrize("where", [0, 63, 64 + 1, 64 + 9, -1])
def test_the_guards_notice_a_stray_write(where):
    x = Library("numpy", "cpu").place(sample((5,), "uint8"), Layout(steps=(2,)))
    x.array[...] = 0
    assert not x.read().any()
    x.array.base[where] = 0
    with pytest.raises(AssertionError, match="outside"):
        x.read()
