"""Bad input gets a clear error before anything is written or any generator advances."""

import re

import numpy as np
import pytest
import torch
from op_arrays import HISTORICAL, RUNGS, Layout, Library, fetch, host, sample
from op_checks import READERS, SEED, WRITERS, assert_same

import th2aten as ta

EITHER = (TypeError, ValueError)
NAN, INF = float("nan"), float("inf")


def assert_names(error, *parts):
    """The message holds each part as a whole word."""
    for part in parts:
        assert re.search(rf"(?<!\w){re.escape(part)}(?!\w)", str(error.value)), (part, error.value)


class Filled:
    """Stands for an array, which the test makes in the library at hand."""

    def __init__(self, dtype="float32", shape=(5,), value=1):
        self.values = host(np.full(shape, value), dtype)


FLOAT, INT, BOOL = Filled(), Filled("int32"), Filled("bool")

# The op, its arguments, the error, and what the message must say besides the op's name.
CALLS = [
    ("exp", {"x": [1.0]}, TypeError, ["x", "list"]),
    ("exp", {"x": 1.0}, TypeError, ["x", "float"]),
    ("exp", {"x": None}, TypeError, ["x"]),
    ("exp", {"x": FLOAT, "out": [0.0] * 5}, TypeError, ["out", "list"]),
    ("exp", {"x": FLOAT, "out": INT}, TypeError, ["out", "int32"]),
    ("exp", {"x": FLOAT, "out": Filled(shape=(4,))}, ValueError, ["out", "(4,)", "(5,)"]),
    ("exp", {"x": FLOAT, "out": Filled(shape=(2, 5))}, ValueError, ["out", "(2, 5)", "(5,)"]),
    ("exp", {"x": FLOAT, "out": Filled(shape=(0,))}, ValueError, ["out", "(0,)", "(5,)"]),
    ("exp_", {"x": INT}, TypeError, ["x", "int32"]),
    ("exp_", {"x": BOOL}, TypeError, ["x", "bool"]),
    ("exp_", {"x": Filled("int32", (0,))}, TypeError, ["x", "int32"]),
    ("rsub", {"x": 1, "other": FLOAT}, TypeError, ["x", "int"]),
    ("rsub", {"x": FLOAT, "other": "1"}, TypeError, ["other", "str"]),
    ("rsub", {"x": FLOAT, "other": None}, TypeError, ["other"]),
    ("rsub_", {"x": FLOAT, "other": 1j}, TypeError, ["x", "complex64"]),
    ("rsub", {"x": FLOAT, "other": BOOL}, TypeError, ["other", "bool"]),
    ("rsub", {"x": FLOAT, "other": True}, TypeError, ["other", "bool"]),
    ("rsub", {"x": BOOL, "other": FLOAT}, TypeError, ["x", "bool"]),
    ("rsub", {"x": FLOAT, "other": Filled(shape=(4,))}, ValueError, ["other", "(4,)", "(5,)"]),
    ("rsub_", {"x": FLOAT, "other": Filled(shape=(2, 5))}, ValueError, ["x", "(2, 5)", "(5,)"]),
    ("rsub_", {"x": FLOAT, "other": Filled(shape=(1, 5))}, ValueError, ["x", "(1, 5)", "(5,)"]),
    ("rsub_", {"x": INT, "other": 1.5}, TypeError, ["x", "int32"]),
    ("rsub_", {"x": INT, "other": FLOAT}, TypeError, ["x", "int32"]),
    ("rsub_", {"x": INT, "other": 2**64}, ValueError, ["other", "64"]),
    ("rsub_", {"x": FLOAT, "other": 10**400}, ValueError, ["other"]),
    ("rsub_", {"x": INT, "other": 1, "alpha": 0.5}, TypeError, ["alpha", "0.5"]),
    ("rsub_", {"x": INT, "other": 1, "alpha": 2**40}, ValueError, ["alpha", str(2**40)]),
    ("rsub_", {"x": FLOAT, "other": 1, "alpha": 1e300}, ValueError, ["alpha"]),
    ("rsub_", {"x": FLOAT, "other": 1, "alpha": True}, TypeError, ["alpha"]),
    ("rsub_", {"x": FLOAT, "other": 1, "alpha": "2"}, TypeError, ["alpha", "str"]),
    ("rsub_", {"x": FLOAT, "other": 1, "alpha": FLOAT}, TypeError, ["alpha"]),
    ("equal", {"a": FLOAT, "b": 1.0}, TypeError, ["b", "float"]),
    ("equal", {"a": [1.0], "b": FLOAT}, TypeError, ["a", "list"]),
    ("bernoulli_", {"x": [0.0]}, TypeError, ["x", "list"]),
    ("bernoulli_", {"x": FLOAT, "p": 1.5}, ValueError, ["p", "1.5", "0", "1"]),
    ("bernoulli_", {"x": FLOAT, "p": -1e-300}, ValueError, ["p", "-1e-300"]),
    ("bernoulli_", {"x": FLOAT, "p": 1 + 2**-52}, ValueError, ["p", repr(1 + 2**-52)]),
    ("bernoulli_", {"x": FLOAT, "p": NAN}, ValueError, ["p", "nan"]),
    ("bernoulli_", {"x": FLOAT, "p": 10**400}, ValueError, ["p"]),
    ("bernoulli_", {"x": Filled(shape=(0,)), "p": 2}, ValueError, ["p"]),
    ("bernoulli_", {"x": FLOAT, "p": "0.5"}, TypeError, ["p", "str"]),
    ("bernoulli_", {"x": FLOAT, "p": None}, TypeError, ["p"]),
    ("bernoulli_", {"x": FLOAT, "p": INT}, TypeError, ["p", "int32"]),
    ("bernoulli_", {"x": FLOAT, "p": Filled(value=2)}, ValueError, ["p", "0", "1"]),
    ("bernoulli_", {"x": FLOAT, "p": Filled(shape=(4,))}, ValueError, ["p", "(4,)", "(5,)"]),
    ("bernoulli_", {"x": FLOAT, "p": Filled(shape=(2, 5))}, ValueError, ["p", "(2, 5)", "(5,)"]),
    ("bernoulli_", {"x": FLOAT, "generator": 42}, TypeError, ["generator", "int", "Philox"]),
    ("geometric_", {"x": BOOL, "p": 0.5}, TypeError, ["x", "bool"]),
    ("geometric_", {"x": FLOAT, "p": 0}, ValueError, ["p", "0", "1"]),  # numpy#11613
    ("geometric_", {"x": FLOAT, "p": 1}, ValueError, ["p", "0", "1"]),
    ("geometric_", {"x": FLOAT, "p": NAN}, ValueError, ["p", "nan"]),
    ("geometric_", {"x": FLOAT, "p": -0.5}, ValueError, ["p", "-0.5"]),
    ("geometric_", {"x": FLOAT, "p": INF}, ValueError, ["p", "inf"]),
    ("geometric_", {"x": Filled(shape=(0,)), "p": 0}, ValueError, ["p"]),
    ("geometric_", {"x": FLOAT, "p": Filled(value=0.5)}, TypeError, ["p"]),
    (
        "geometric_",
        {"x": FLOAT, "p": 0.5, "generator": np.random.default_rng(0)},
        TypeError,
        ["generator", "Philox"],
    ),
]
CALLS += [
    (name, {**arguments, "kernel": "fast"}, ValueError, ["kernel", "fast", *RUNGS, *HISTORICAL])
    for name, arguments in [
        ("exp", {"x": FLOAT}),
        ("exp_", {"x": Filled(shape=(0,))}),
        ("rsub", {"x": FLOAT, "other": 1}),
        ("rsub_", {"x": FLOAT, "other": 1}),
        ("equal", {"a": FLOAT, "b": Filled(shape=(4,))}),
        ("bernoulli_", {"x": FLOAT}),
        ("geometric_", {"x": FLOAT, "p": 0.5}),
    ]
]


@pytest.mark.parametrize(
    ("name", "arguments", "error", "parts"),
    [pytest.param(*call, id="-".join([call[0], *call[3][:2]])) for call in CALLS],
)
def test_a_bad_call_is_explained_and_changes_nothing(lib, name, arguments, error, parts):
    arrays = {key: lib.place(it.values) for key, it in arguments.items() if isinstance(it, Filled)}
    arguments = arguments | {key: placed.array for key, placed in arrays.items()}
    philox, generator = ta.Philox(SEED), torch.Generator(lib.device)
    state = generator.get_state()
    is_sampler = name in ("bernoulli_", "geometric_")
    for rung in RUNGS:
        for default in [{"generator": philox}, {"generator": generator}] if is_sampler else [{}]:
            with pytest.raises(error) as caught:
                getattr(ta, name)(**{"kernel": rung} | default | arguments)
            assert_names(caught, name, *parts)
    for placed in arrays.values():
        placed.assert_untouched()
    assert philox.offset == 0
    assert torch.equal(generator.get_state(), state)


def test_a_good_call_does_not_let_a_similar_bad_one_through(lib):
    x = lib.array([1, 2], "int32")
    ta.rsub_(x, 1, alpha=1)
    for other, alpha in [(1.0, 1), (True, 1), (1, 1.0), (1, True), (1, 2**40), (2**64, 1)]:
        with pytest.raises(EITHER):
            ta.rsub_(x, other, alpha=alpha)
    assert fetch(x).tolist() == [0, -1]
    ta.exp_(lib.full(4, 7))
    with pytest.raises(ValueError, match="exp_"):
        ta.exp_(lib.place(sample((4,), "float32"), Layout(steps=(0,))).array)


@pytest.mark.parametrize("bad", [1 + 2**-23, -1e-30, NAN, INF])
@pytest.mark.parametrize("layout", [Layout(), Layout(steps=(2,))], ids=["contiguous", "stepped"])
def test_one_bad_probability_is_found_before_anything_is_written(lib, kernel, layout, bad):
    n = 20_011
    x, generator = lib.place(sample((n,), "float32")), ta.Philox(SEED)
    for index in (0, n // 2, n - 1):
        p = np.full(n, 0.5, np.float32)
        p[index] = bad
        with pytest.raises(ValueError) as caught:
            ta.bernoulli_(x.array, lib.place(p, layout).array, generator=generator, kernel=kernel)
        assert_names(caught, "bernoulli_", "p")
    x.assert_untouched()
    assert generator.offset == 0
    # A device assertion would have killed the CUDA context.
    assert fetch(ta.bernoulli_(x.array, lib.full(n, 1), kernel=kernel)).all()


def test_an_array_p_is_checked_in_its_own_precision(lib, kernel):
    for bad in (1 + 2.0**-52, -1e-300):
        with pytest.raises(ValueError, match="bernoulli_"):
            ta.bernoulli_(lib.full(5, 1, "bool"), lib.full(5, bad, "float64"), kernel=kernel)
    assert not fetch(ta.bernoulli_(lib.full(5, 1), lib.full(5, -0.0), kernel=kernel)).any()


def unaligned():
    return np.ndarray(5, np.float32, np.zeros(32, np.uint8), offset=1)


# Arrays of five elements that no op takes: (how to make one, its library, the error).
UNUSABLE = {
    "float8": (lambda: torch.zeros(5, dtype=torch.float8_e4m3fn), "torch", TypeError),
    "jagged": (
        lambda: torch.nested.nested_tensor([torch.ones(5)], layout=torch.jagged),
        "torch",
        EITHER,
    ),
    "sparse": (lambda: torch.zeros(5).to_sparse(), "torch", EITHER),
    "meta": (lambda: torch.zeros(5, device="meta"), "torch", EITHER),
    "object": (lambda: np.zeros(5, object), "numpy", TypeError),
    "text": (lambda: np.zeros(5, "U1"), "numpy", TypeError),
    "void": (lambda: np.zeros(5, "V2"), "numpy", TypeError),
    "timedelta": (lambda: np.zeros(5, "m8[s]"), "numpy", TypeError),
    "byte-swapped": (lambda: np.zeros(5, np.dtype("f4").newbyteorder()), "numpy", EITHER),
    "unaligned-start": (unaligned, "numpy", EITHER),
    "unaligned-stride": (lambda: np.zeros(5, "f4,u1")["f0"], "numpy", EITHER),
}


@pytest.mark.parametrize("case", UNUSABLE)
def test_an_unusable_array_is_refused_in_every_position(case):
    make, library, error = UNUSABLE[case]
    plain = Library(library, "cpu").place(host([0.5] * 5, "float32"))
    for name, writer in WRITERS.items():
        with pytest.raises(error) as caught:
            writer(make())
        assert_names(caught, name)
    for name, reader in READERS.items():
        with pytest.raises(error) as caught:
            reader(make(), plain.array)
        assert_names(caught, *name.split("-"))
    plain.assert_untouched()


def test_a_refused_dtype_is_named_beside_those_that_would_do():
    with pytest.raises(TypeError, match=r"float8_e5m2.*float32"):
        ta.exp(torch.zeros(5, dtype=torch.float8_e5m2))


@pytest.mark.parametrize("name", WRITERS)
def test_a_read_only_target_is_refused(kernel, name):
    x = np.full(5, 7, np.float32)
    WRITERS[name](x.copy(), kernel=kernel)
    x.flags.writeable = False
    with pytest.raises(ValueError, match=f"{name}.*read-only"):
        WRITERS[name](x, kernel=kernel)
    assert (x == 7).all()


@pytest.mark.parametrize("name", READERS)
def test_a_read_only_input_is_fine(kernel, name):
    x = np.full(5, 0.5, np.float32)
    frozen = np.frombuffer(x.tobytes(), np.float32)
    got, want = (READERS[name](it, x.copy(), kernel=kernel) for it in (frozen, x))
    assert_same(np.asarray(got), np.asarray(want))


@pytest.mark.parametrize(
    ("first", "second", "error"),
    [
        (("torch", "cpu"), ("numpy", "cpu"), TypeError),
        pytest.param(("torch", "cuda"), ("cupy", "cuda"), TypeError, marks=pytest.mark.gpu),
        pytest.param(("numpy", "cpu"), ("cupy", "cuda"), TypeError, marks=pytest.mark.gpu),
        pytest.param(("torch", "cpu"), ("torch", "cuda"), ValueError, marks=pytest.mark.gpu),
    ],
    ids=["torch-numpy", "torch-cupy", "numpy-cupy", "cpu-cuda"],
)
def test_libraries_and_devices_do_not_mix(kernel, first, second, error):
    came = [first[0], second[0]] if error is TypeError else ["cpu", "cuda"]
    calls = [
        lambda x, y: ta.exp(y, out=x, kernel=kernel),
        lambda x, y: ta.rsub(x, y, kernel=kernel),
        lambda x, y: ta.rsub_(x, y, kernel=kernel),
        lambda x, y: ta.equal(x, y, kernel=kernel),
        lambda x, y: ta.bernoulli_(x, y, kernel=kernel),
    ]
    for one, other in [(first, second), (second, first)]:
        x = Library(*one).place(host([0.5] * 5, "float32"))
        for shape in [(5,), ()]:  # torch itself lets a 0-d CPU tensor in
            for call in calls[0 if shape else 1 :]:
                with pytest.raises(error) as caught:
                    call(x.array, Library(*other).full(shape, 0.5))
                assert all(word in str(caught.value).lower() for word in came), caught.value
        x.assert_untouched()
