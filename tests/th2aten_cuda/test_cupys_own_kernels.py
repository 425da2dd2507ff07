"""The kernels that the installed CuPy defines for itself are a sample of all of its syntax."""

import ast
import contextlib
import importlib.util
import inspect
import re
from functools import cache
from pathlib import Path

import numpy as np
import pytest
import scipy.linalg
import scipy.ndimage
import scipy.signal
import torch
from scipy.signal import windows

import th2aten as ta

CUPY = importlib.util.find_spec("cupy")
pytestmark = [pytest.mark.slow, pytest.mark.skipif(not CUPY, reason="CuPy is not installed")]

NEEDS_A_GPU = re.compile(r"\btex\dD\b")
ON_INTEGERS = re.compile("random_interval|get_indices|ndimage_label|sparse_has_|bincount_kernel")
# One gives addresses. In the others, threads with equal indices race to write one place.
UNREPEATABLE = re.compile("memory_ptrs|duplicates_assign$|_step2")
INDEX_TYPES = {"I", "N", "Q"}


@pytest.fixture(autouse=True)
def no_trial_builds(monkeypatch):
    """That CuPy's own kernels compile for a GPU is known."""
    monkeypatch.setattr("th2aten_cuda.gpu.compatibility._refusal", lambda launch: None)


@cache
def definitions():
    """The class and the arguments, by name, of each kernel whose arguments are all literals."""
    site = Path(CUPY.origin).parent.parent
    found = []
    for path in sorted([*site.glob("cupy/**/*.py"), *site.glob("cupyx/**/*.py")]):
        text = path.read_text(encoding="utf-8")
        for call in ast.walk(ast.parse(text)) if "Kernel(" in text else []:
            called = ast.unparse(call.func).split(".")[-1] if isinstance(call, ast.Call) else ""
            if called not in ("ElementwiseKernel", "ReductionKernel"):
                continue
            try:
                args = [ast.literal_eval(arg) for arg in call.args]
                kwargs = {word.arg: ast.literal_eval(word.value) for word in call.keywords}
            except ValueError:
                continue
            kind = getattr(ta, called)
            given = inspect.signature(kind).bind(*args, **kwargs).arguments
            given |= given.pop("kwargs", {})
            found.append((kind, given))
    return found


def kernel(name):
    kind, given = next(found for found in definitions() if found[1].get("name") == name)
    return kind(**given)


def run_on_harmless_values(kind, given, device):
    """Every integer is 1, which is valid as an index, a size and a divisor alike."""
    random, text, arguments = np.random.default_rng(0), str(given), []
    parameters = [p.split() for p in f"{given['in_params']},{given['out_params']}".split(",")]
    for *raw, letter, name in filter(None, parameters):
        index = letter in INDEX_TYPES or re.search(rf"\[{name}\]", given.get("operation", ""))
        whole = index or ON_INTEGERS.search(given.get("name", ""))
        letter = "complex128" if letter == "C" or f"{letter}(cos(temp + phi), " in text else letter
        dtype = np.dtype(letter if len(letter) > 1 else "int32" if whole else "float64")
        shape = (3, 4) if not raw else (200,) if re.search(rf"\b{name}\[", text) else ()
        once = given.get("loop_prep", "") + given.get("identity", "")
        shape = () if re.search(rf"\b{name}\b", once) else shape  # only numbers are known there
        values = random.uniform(0.1, 0.9, shape) if dtype.kind in "fc" else np.ones(shape)
        values = values.astype(dtype)
        arguments.append(torch.from_numpy(values).to(device) if shape else values[()])
    if kind is ta.ReductionKernel:
        return [kind(**given)(*arguments[:-1], axis=0)]
    scatters = "dense2csr_step2" in given.get("name", "")
    all_raw = all(p[0] == "raw" for p in parameters if p)
    # With all indices alike, this one's threads write different values to one place.
    with ta.simulate("record") if scatters and device == "cpu" else contextlib.nullcontext():
        kind(**given)(*arguments, **({"size": 12} if all_raw else {}))
    return arguments


def test_every_kernel_runs():
    ran, failed = 0, {}
    for kind, given in definitions():
        if not NEEDS_A_GPU.search(str(given)):
            try:
                run_on_harmless_values(kind, given, "cpu")
                ran += 1
            except Exception as error:
                failed[given.get("name")] = f"{type(error).__name__}: {error}"
    assert not failed, "\n".join(f"{name}: {why}" for name, why in failed.items())
    assert ran >= 108


@pytest.mark.gpu
def test_they_give_what_they_give_on_a_gpu():
    differ = []
    for kind, given in definitions():
        if not NEEDS_A_GPU.search(str(given)) and not UNREPEATABLE.search(given.get("name", "")):
            here, there = (run_on_harmless_values(kind, given, d) for d in ["cpu", "cuda"])
            for a, b in zip(here, there, strict=True):
                if torch.is_tensor(a) and not np.allclose(a, b.cpu(), 1e-5, 1e-6, equal_nan=True):
                    differ.append(given.get("name"))
    assert not differ


WINDOWS = {
    "_triang_kernel": ((), windows.triang(11)),
    "_parzen_kernel": ((), windows.parzen(11)),
    "_bohman_kernel": ((), windows.bohman(11)),
    "_barthann_kernel": ((), windows.barthann(11)),
    "_tukey_kernel": ((0.5,), windows.tukey(11, 0.5)),
    "_kaiser_kernel": ((8.0,), windows.kaiser(11, 8)),
    "_gaussian_kernel": ((2.0,), windows.gaussian(11, 2)),
    "_general_cosine_kernel": ((np.array([0.5, 0.5]), 2), windows.hann(11)),
    "_qmf_kernel": ((np.arange(11.0),), np.arange(11.0)[::-1] * (-1) ** np.arange(11)),
}


@pytest.mark.parametrize("name", WINDOWS)
def test_windows_that_use_loop_prep(name):
    arguments, expected = WINDOWS[name]
    np.testing.assert_allclose(kernel(name)(*arguments, np.empty(11)), expected, atol=1e-14)


def test_kernels_that_ask_for_their_coordinates():
    x = np.random.default_rng(0).normal(size=(3, 4, 5))
    assert np.array_equal(kernel("cupy_triu_kernel")(1, x.copy()), np.triu(x, 1))
    assert np.array_equal(kernel("cupy_tril_kernel")(0, x[0].copy().T), np.tril(x[0].T))
    hadamard = kernel("cupyx_scipy_linalg_hadamard")(np.ones((8, 8)))
    assert np.array_equal(hadamard, scipy.linalg.hadamard(8))


def test_kernels_with_raw_arrays_atomics_and_early_returns():
    random = np.random.default_rng(0)
    bits, x = random.integers(0, 2, 21), random.normal(size=300)
    packed = kernel("cupy_packbits_big")(bits, 21, np.zeros(3, "uint8"))
    assert np.array_equal(packed, np.packbits(bits))
    edges, counts = np.linspace(-1, 1, 8), np.zeros(7, "int32")
    kernel("cupy_histogram_kernel")(x, edges, 8, counts)
    assert np.array_equal(counts, np.histogram(x, edges)[0])
    sawtooth = kernel("_sawtooth_kernel")(9 * x, 0.3)
    np.testing.assert_allclose(sawtooth, scipy.signal.sawtooth(9 * x, 0.3))


def test_the_kernels_that_label_connected_regions():
    image = (np.random.default_rng(0).random((9, 9)) < 0.5).astype("int32")
    expected, regions = scipy.ndimage.label(image)
    y, count, roots = np.empty_like(image), np.zeros(2, "int32"), np.zeros(regions, "int32")
    shape, up_and_left = np.array(image.shape, "int32"), np.array([-1, 0, 0, -1], "int32")
    kernel("cupyx_scipy_ndimage_label_init")(image, y)
    kernel("cupyx_scipy_ndimage_label_connect")(shape, up_and_left, 2, 2, y, size=81)
    kernel("cupyx_scipy_ndimage_label_count")(y, count, size=81)
    kernel("cupyx_scipy_ndimage_label_labels")(y, count, roots, size=81)
    kernel("cupyx_scipy_ndimage_label_finalize")(regions, np.sort(roots), y, size=81)
    assert count[0] == regions
    assert np.array_equal(y, expected)


def test_reductions():
    x = np.random.default_rng(0).normal(size=(3, 4, 5))
    np.testing.assert_allclose(kernel("dot_product")(x, x, axis=(0, 2)), (x * x).sum((0, 2)))
    np.testing.assert_allclose(kernel("log_softmax")(x, axis=1), np.log(np.exp(x).sum(1)))
    assert kernel("first_nonzero")(np.array([0, 0, 0, 2.0, 0, 1]), 6) == 3
