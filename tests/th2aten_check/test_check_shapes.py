"""`check` on ops whose inputs have shapes of their own, and on complex numbers."""

import functools

import pytest
import torch
import torch.nn.functional as F
from check_layers import (
    ATTENTION,
    CAUSAL,
    CONV1D,
    CONV2D,
    LOSS,
    NORM,
    PRODUCT,
    RIGHT,
    WRONG,
    causal,
    plain_attention,
    product,
    torch_conv1d,
    torch_conv2d,
    torch_rms_norm,
)
from check_ops import all_but, one_thread  # noqa: F401

import th2aten as ta

pytestmark = [pytest.mark.usefixtures("one_thread"), pytest.mark.filterwarnings("ignore")]

CASE_OF = {name: case for case, ops in WRONG.items() for name in ops}


@pytest.fixture
def check(device):
    return functools.partial(ta.check, dtypes="float32", device=device)


def calls(check, reference, *cases, **options):
    """The inputs of each call of the candidate, and the report."""
    seen = []

    def spy(*inputs):
        seen.append(inputs)
        return reference(*inputs)

    report = check(spy, reference, skip=all_but(*cases), **options)
    report.assert_ok()
    return seen, report


@pytest.mark.parametrize("name", CASE_OF)
def test_a_wrong_layer_fails_on_its_values(check, name):
    candidate, reference, options = WRONG[case := CASE_OF[name]][name]
    (failure,) = check(candidate, reference, backward=True, skip=all_but(case), **options).failures
    assert failure.case == case and failure.index is not None


@pytest.mark.parametrize("name", ["RMS norm", "cross entropy"])
def test_a_right_layer_passes_in_float32(check, name):
    candidate, reference, options = RIGHT[name]
    skip = ["large", "infinities"]  # on a GPU, torch's rms_norm spreads one over its row as NaN
    check(candidate, reference, backward=True, skip=skip, **options).assert_ok()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        *((name, "float32") for name in RIGHT),
        ("product by tiles", "bfloat16"),
        ("RMS norm", "float16"),
        ("layer norm", "float64"),
    ],
)
def test_a_right_layer_passes(name, dtype):
    candidate, reference, options = RIGHT[name]
    many_letters = len(options["shapes"][0].split()) > 3  # each takes its turn at 70,001
    skip = [*options.get("skip", ()), *(["large", "accumulation"] if many_letters else [])]
    options = options | {"dtypes": dtype, "skip": skip}
    ta.check(candidate, reference, backward=True, seed=1, device="cpu", **options).assert_ok()


@pytest.mark.parametrize(
    ("reference", "options"),
    [
        (torch.mm, PRODUCT),
        (torch_conv1d, CONV1D),  # the filter cannot be longer than the signal
        (torch_conv2d, CONV2D),
        (plain_attention, ATTENTION),
    ],
)
def test_each_letter_gets_past_a_block(check, reference, options):
    _, report = calls(check, reference, "awkward sizes", **options)
    assert set(report.largest) == set(filter(str.isalpha, "".join(options["shapes"])))
    assert min(report.largest.values()) > 1024
    assert "Largest sizes: " in str(report)


def test_a_letter_whose_square_is_the_work_stays_short(check):
    _, report = calls(check, causal, "accumulation", **CAUSAL | {"shapes": ["B 1 S D"] * 3})
    assert report.largest["S"] < 2000 < report.largest["B"]


def test_dims_pin_a_size_or_list_those_allowed(check):
    dims = {"M": 7, "K": range(16, 2000, 16), "N": [5, 80, 96]}
    cases = "contiguous", "awkward sizes", "empty", "zeros", "sliced", "large"
    seen, _ = calls(check, torch.mm, *cases, dims=dims, **PRODUCT)
    assert {len(a) for a, _ in seen} == {7}
    assert {16, 48, 1040, 1984} <= {len(b) for _, b in seen} <= set(dims["K"])
    assert {b.shape[1] for _, b in seen} == {5, 80, 96}


def test_every_input_gets_each_layout_alone(check):
    seen, _ = calls(check, torch.mm, "transposed", "broadcast", "misaligned", **PRODUCT)
    for has in (
        lambda x: x.stride(0) == 1 < x.stride(1),
        lambda x: not x.stride(0),
        lambda x: x.data_ptr() % 16 > 0,
    ):
        assert {(True, False), (False, True), (True, True)} <= {(has(a), has(b)) for a, b in seen}


def test_leading_dimensions_vary_in_number(check):
    seen, _ = calls(check, torch_rms_norm, "many dimensions", dims={"C": 768}, **NORM)
    assert {x.ndim for x, _ in seen} == {1, 3, 4, 5} and {w.shape for _, w in seen} == {(768,)}


def test_a_made_input_keeps_its_meaning_in_every_case(check):
    inputs = [None, lambda shape: torch.rand(shape).softmax(1)]
    cases = "awkward sizes", "NaN", "large magnitudes", "broadcast", "transposed", "second call"
    options = {"shapes": ["N C", "N C"], "inputs": inputs, "dtypes": "float64"}
    seen, _ = calls(check, lambda x, p: F.cross_entropy(x, p), *cases, **options)
    assert all(p.dtype is torch.float64 and (p.sum(1) - 1).abs().max() < 1e-5 for _, p in seen)
    assert any(x.isnan().any() for x, _ in seen) and any(p.stride(0) == 1 for _, p in seen)


def test_the_seed_decides_a_made_input_and_the_generator_is_left_alone(check):
    def labels(seed):
        return calls(check, F.cross_entropy, "contiguous", seed=seed, dims={"N": 50}, **LOSS)[0][0][
            1
        ]

    state = torch.get_rng_state()
    assert labels(1).tolist() == labels(1).tolist() != labels(2).tolist()
    assert torch.equal(torch.get_rng_state(), state)


def test_a_function_that_makes_the_wrong_shape_is_named(check):
    report = check(F.cross_entropy, F.cross_entropy, **LOSS | {"inputs": [None, lambda C: [C]]})
    assert not report and "input 1 must return a tensor of shape (4,)" in report.not_checked[0]


def test_the_first_size_that_fails_is_found_and_a_swap_of_sizes_is_named(check):
    candidate, *_ = WRONG["awkward sizes"]["product that drops a last, partial tile"]
    failure = check(candidate, torch.mm, skip=all_but("awkward sizes"), **PRODUCT).failures[0]
    assert len(failure.inputs()[1]) == 65
    candidate, *_ = WRONG["contiguous"]["product with the rows of a as long as b's"]
    assert check(candidate, torch.mm, skip=all_but("contiguous"), **PRODUCT).failures[0].kind == (
        "letters"
    )


def test_an_op_that_needs_shapes_is_told_so(check, device):
    norm = torch.nn.RMSNorm(768, device=device)
    report = check(norm, norm)
    assert not report and any("shapes=" in line for line in report.not_checked)
    assert check(norm, norm, shapes=["... 768"], skip=all_but("contiguous"))


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": [(3, 4), (4, 5)]}, "each of shapes must be letters"),
        ({"shapes": ["M, K", "K, N"]}, "each of shapes must be letters"),
        ({"shapes": ["... ...", "K"]}, "each of shapes must be letters"),
        ({"shapes": []}, "shapes must be a text for each input"),
        ({"dims": {"K": 4}}, "unless shapes="),
        (PRODUCT | {"dims": {"k": 4}}, r"keys are among \['M', 'K', 'N'\]"),
        (PRODUCT | {"dims": {"K": 0}}, "1 or more"),
        (PRODUCT | {"dims": {"K": []}}, "1 or more"),
        (PRODUCT | {"dims": {"K": 2.5}}, "whole numbers"),
        (PRODUCT | {"inputs": 3}, "as many as there are shapes, 2"),
        (PRODUCT | {"inputs": [None, lambda rows: rows]}, "input 1: missing .* 'rows'"),
        ({"inputs": [None, lambda shape: torch.ones(shape)]}, "unless shapes="),
    ],
)
def test_a_bad_option_is_named(options, message):
    with pytest.raises(ValueError, match=f"check: .*{message}"):
        ta.check(torch.mm, torch.mm, **options)


def times(a, b):
    return torch.complex(a.real * b.real - a.imag * b.imag, a.real * b.imag + a.imag * b.real)


@pytest.mark.parametrize(
    ("candidate", "reference", "options"),
    [
        (times, torch.mul, {"backward": True}),
        (product, torch.mm, PRODUCT),
        (lambda a, b: a.shape == b.shape and bool((a == b).all()), torch.equal, {}),
    ],
)
def test_a_right_complex_op_passes(check, candidate, reference, options):
    skip = ["large", "accumulation", "infinities", "subnormals"]
    report = check(candidate, reference, dtypes="complex64", skip=skip, **options)
    assert report.ok and report.cells["conjugate views", "complex64"].status == "pass", report


@pytest.mark.parametrize(
    ("candidate", "reference", "case"),
    [
        (lambda z: (z.conj() if z.is_conj() else z).exp(), torch.exp, "conjugate views"),
        (lambda z: z.cfloat().exp().to(z.dtype), torch.exp, "contiguous"),
        (lambda z: (z.real**2 + z.imag**2).sqrt(), torch.abs, "large magnitudes"),
        (
            lambda z: torch.complex(z.real.exp() * z.imag.cos(), z.real.exp() * z.imag.sin()),
            torch.exp,
            "infinities",
        ),
        (lambda a, b: torch.equal(a.real, b.real), torch.equal, "contiguous"),
        (
            lambda z: z.detach() ** 2 + (z - z.detach()) * 2 * z.detach().conj(),
            torch.square,
            "backward",
        ),
    ],
)
def test_a_wrong_complex_op_fails(check, candidate, reference, case):
    report = check(candidate, reference, dtypes="complex128", backward=True, skip=all_but(case))
    (failure,) = report.failures
    assert failure.index is not None
    assert (failure.kind == "conjugate") == (case == "conjugate views")
