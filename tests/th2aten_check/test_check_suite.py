"""`check` on the suite of wrong and right ops, and its options for each input."""

import math

import pytest
import torch
from check_ops import RIGHT, RIGHT_POINTWISE, WRONG, all_but, one_thread, softplus, wide  # noqa: F401

import th2aten as ta

pytestmark = [pytest.mark.usefixtures("one_thread"), pytest.mark.filterwarnings("ignore")]

SLOW = ("65,535 rows of a softmax", "4,096 blocks of 256")  # to bisect
VALUE_CASES = ["contiguous", "awkward sizes", "ends of the range", "zeros", "whole numbers", "NaN"]
VALUE_CASES += ["large magnitudes", "tiny magnitudes", "integer edges", "infinities", "subnormals"]
CASE_OF = {name: case for case, ops in WRONG.items() for name in ops}


def run(entry, device, **more):
    candidate, reference, *options = entry
    if reference is torch.bitwise_xor:  # the check must find for itself that it takes integers
        more.pop("dtypes", None)
    return ta.check(candidate, reference, device=device, **more | dict(*options))


def run_wrong(name, device, *cases):
    """In the case that must catch it, and in `cases`."""
    case = CASE_OF[name]
    return run(WRONG[case][name], device, dtypes="float32", skip=all_but(case, *cases))


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=pytest.mark.slow if name in SLOW else ()) for name in CASE_OF]
)
def test_a_wrong_op_fails_on_its_values(device, name):
    failures = run_wrong(name, device).failures
    assert CASE_OF[name] in {failure.case for failure in failures}
    assert not {"raises", "type"} & {failure.kind for failure in failures}


@pytest.mark.parametrize("name", list(RIGHT)[::7])
def test_a_right_op_passes_in_float32(device, name):
    run(RIGHT[name], device, dtypes="float32", skip="large").assert_ok()


@pytest.mark.slow
@pytest.mark.parametrize("name", RIGHT)
def test_a_right_op_passes_in_every_float(device, name):
    # Sizes and layouts give a pointwise op no values that these cases do not.
    skip = all_but(*VALUE_CASES) if name in RIGHT_POINTWISE else ()
    run(RIGHT[name], device, seed=1, skip=skip).assert_ok()


@pytest.mark.parametrize(
    ("name", "case", "kind"),
    [
        ("softplus as log1p(exp)", "large magnitudes", "overflow"),
        ("expm1 as exp - 1", "tiny magnitudes", "underflow"),
        ("round half away", "whole numbers", "tie"),
        ("abs through float", "integer edges", "integer edge"),
        ("channels last", "permuted", "strides"),
        ("equal with a tolerance", "awkward sizes", "inexact"),
        ("equal that flattens", "empty", "ignores shape"),
        ("one buffer for every result", "second call", "keeps state"),
        ("rows of 8,192", "large", "size"),
        ("tree in bfloat16", "accumulation", "accumulator"),
    ],
)
def test_the_cause_is_named(device, name, case, kind):
    failure = run_wrong(name, device, case, "contiguous", "awkward sizes").failures[0]
    assert (failure.case, failure.kind) == (case, kind)


def test_the_first_number_of_rows_that_fails_is_found(device):
    (failure,) = run_wrong("4,096 rows", device).failures
    assert failure.inputs()[0].shape == (4097, 4)


def test_a_reference_that_overflows_is_believed_no_further(device):
    report = ta.check(wide(softplus), lambda x: x.exp().log1p(), dtypes="float64", device=device)
    assert report.ok
    assert (
        "reference itself loses its accuracy" in report.cells["large magnitudes", "float64"].reason
    )


@pytest.mark.parametrize("reference", [torch.add, torch.equal, lambda a, b: (a * b).sum()])
@pytest.mark.parametrize(
    ("dtype", "low", "high"),
    [("bfloat16", [0.1, None], [1000.1, -0.3]), ("int64", [3, -(2**40)], [None, 2**33])],
)
def test_each_range_bounds_its_finite_inputs(reference, dtype, low, high):
    seen = [], []

    def spy(a, b):
        for x, values in zip((a, b), seen, strict=True):
            values += (
                [end.item() for end in x[x.isfinite()].aminmax()] if x.isfinite().any() else []
            )
        return reference(a, b)

    options = {"low": low, "high": high, "dtypes": dtype, "device": "cpu", "skip": "large"}
    ta.check(spy, reference, **options).assert_ok()
    for values, least, most in zip(seen, low, high, strict=True):
        assert min(values) >= least if least else min(values) < -1e30
        assert max(values) <= most if most else max(values) == 2**63 - 1


def test_a_range_excuses_what_lies_outside_it(device):
    candidate, reference = WRONG["large magnitudes"]["softplus as log1p(exp)"]
    assert ta.check(candidate, reference, high=80, dtypes="float32", device=device)
    report = ta.check(torch.log, torch.log, low=1, high=2, dtypes="float32", device=device)
    assert report.cells["zeros", "float32"].status == "-"
    assert report.cells["NaN", "float32"].status == "pass"


def test_each_input_has_its_dtype():
    seen = set()

    def where(mask, a, b):
        seen.add((mask.dtype, a.dtype, b.dtype))
        return torch.where(mask, a, b)

    inputs = [torch.bool, None, "float16"]
    ta.check(
        where, torch.where, inputs=inputs, dtypes="int8", skip="large", device="cpu"
    ).assert_ok()
    assert seen == {(torch.bool, torch.int8, torch.float16)}


@pytest.mark.parametrize(
    "option",
    [{"low": [0, 1, 2], "inputs": 2}, {"high": [1, math.nan]}, {"inputs": []}, {"backward": 1}],
    ids=str,
)
def test_a_bad_option_is_named(option):
    with pytest.raises(ValueError, match=f"check: {next(iter(option))} must be"):
        ta.check(torch.add, torch.add, **option)


def test_the_search_for_a_cause_keeps_to_the_range_too():
    seen = []

    def ceil(x):
        seen.extend(x[x.isfinite()].unique().tolist())
        return x.floor() + 1

    assert not ta.check(ceil, torch.ceil, low=1, high=1.001, dtypes="float16", device="cpu").ok
    assert set(seen) == {1, 1 + 2**-10}
