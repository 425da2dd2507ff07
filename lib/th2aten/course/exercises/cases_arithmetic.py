"""Cases for the exercises about an op's arithmetic. The references are in float64."""

from typing import Any

import numpy as np

from th2aten.course.exercises.old_harness import Kernel
from th2aten.course.exercises.old_verdict import expect


def floats(*values: float) -> np.ndarray:
    return np.array(values, np.float32)


def normal(n: int, seed: int = 0) -> np.ndarray:
    return (3 * np.random.default_rng(seed).standard_normal(n)).round(3).astype(np.float32)


def first_elementwise(kernel: Kernel) -> None:
    x = np.concatenate([floats(-2, 3, 0, -0.5, 0.25), normal(95)])
    for slope in floats(0.1, 0.25, 0, 2):
        suspects = {
            "negative elements are not scaled.": x,
            "positive elements are scaled too.": slope * x,
            "a maximum picks the right branch only if slope <= 1.": np.maximum(x, slope * x),
            "the two branches are swapped.": np.where(x > 0, slope * x, x),
            "the slope is fixed. Use the parameter.": np.where(x > 0, x, 0.1 * x),
            "y is not assigned on every path.": np.where(x > 0, x, np.nan),
            "y is not assigned when x is positive.": np.where(x < 0, slope * x, np.nan),
        }
        y = kernel.map(f"slope = {slope:g}", [x, slope])
        cause = "the condition or a branch. Every path must assign to y."
        expect(y, np.where(x > 0, x, slope * x), cause, suspects, inputs={"x": x})


def first_reduction(kernel: Kernel) -> None:
    got = kernel.reduce("x and y both [1, 2, 3]", [floats(1, 2, 3)] * 2)
    cause = "the identity is not neutral, or map_expr is not 0 where x equals y."
    expect(got, 0, cause, name="d")
    for case, x, y in [
        ("x = [4, 1], y = [1, 5]", floats(4, 1), floats(1, 5)),
        ("1,000 random elements", normal(1000), normal(1000, 1)),
    ]:
        gap = x.astype(np.float64) - y
        suspects = {
            "the square root is missing. It belongs in post_map_expr.": np.sum(gap**2),
            "the differences are not squared (in C, ^ is not a power).": np.sqrt(np.sum(gap)),
            "the root is taken of each element, not of the sum.": np.sum(abs(gap)),
            "reduce_expr keeps one value and drops the other.": abs(gap[0]),
        }
        cause = "reduce_expr does more than add. Its a and b are both partial sums already."
        expect(kernel.reduce(case, [x, y]), np.linalg.norm(gap), cause, suspects, name="d")


def rsub_alpha(kernel: Kernel) -> None:
    formula = "the formula, which is other - alpha * x."
    rounded = "a value is rounded to float16 on the way. Only the result may be."
    for case, values, other, alpha, cause in [
        ("small numbers", [1, 2, -3.5, 0], 10, 2, formula),
        ("small numbers, alpha = 1", [1, 2, -3.5, 0], 10, 1, formula),
        ("other is beyond float16's largest value, 65,504", [60000, 8192], 70000, 1, rounded),
        ("alpha * x is beyond float16's largest value", [40000, 49984], 60000, 2, rounded),
        ("other has more digits than a float16", [1000, 1001], 1000.3, 1, rounded),
        ("alpha has more digits than a float16", [1000, 1001], 1002, 1.0003, rounded),
    ]:
        x, numbers = np.array(values, np.float16), floats(other, alpha)
        y, exact = kernel.map(case, [x, *numbers], np.float16), x.astype(np.float64)
        suspects = {
            "alpha scales other, and it should scale x.": alpha * other - exact,
            "this is sub, x - alpha * other.": exact - alpha * other,
            "the sign is reversed.": alpha * exact - other,
            "alpha is not used.": other - exact,
        }
        inputs = {"x": x, "other": other, "alpha": alpha}
        want = numbers[0] - numbers[1] * exact
        expect(y, want, cause, suspects, inputs=inputs, rtol=2e-3)


def pairs() -> list[tuple[str, np.ndarray, np.ndarray, str]]:
    """Operands for `equal`, and what a wrong verdict on each suggests."""
    x = np.arange(1, 201, dtype=np.float32)

    def moved(*changes: tuple[int, float]) -> np.ndarray:
        y = x.copy()
        for index, step in changes:
            y[index] += step
        return y

    one = "a single difference is lost among the elements that match."
    two = "differences cancel each other."
    close = "a tolerance, or a square that underflows. Equal means exactly equal."
    infinite = "the elements are subtracted, and inf - inf is NaN. Compare them."
    return [
        ("equal arrays", x, x.copy(), "the verdict is inverted, or it starts out as unequal."),
        ("only the first element differs", x, moved((0, 1)), one),
        ("only the last element differs", x, moved((199, -1)), one),
        ("only element 77 differs", x, moved((77, 0.5)), one),
        ("two elements differ, by +1 and -1", x, moved((3, 1), (130, -1)), two),
        ("[1e-30] against [2e-30]", floats(1e-30), floats(2e-30), close),
        ("[inf] against [inf]", floats(np.inf), floats(np.inf), infinite),
        ("[0.0] against [-0.0]", floats(0), floats(-0.0), "bits are compared, not values."),
        (
            "[1, nan] against a copy",
            floats(1, np.nan),
            floats(1, np.nan),
            "bits are compared, or < and >, which are both false for a NaN.",
        ),
    ]


def equal_reduction(kernel: Kernel) -> None:
    empty = ("two empty arrays", floats(), floats(), "the identity: it is all there is to return.")
    for case, x, y, cause in [*pairs(), empty]:
        expect(kernel.reduce(case, [x, y], bool), np.array_equal(x, y), cause, name="same")


def equal_nan(kernel: Kernel) -> None:
    x, with_nan = floats(1, 2), floats(1, np.nan)
    shortcut = "equal pointers are taken for equal values, and the data is never read."
    for case, a, b, cause in [
        *pairs(),
        ("[1, 2] against itself", x, x, "equal pointers are taken for a difference."),
        ("[1, nan] against itself, at the same address", with_nan, with_nan, shortcut),
    ]:
        args: dict[str, Any] = {"a": a, "b": b, "differs": np.zeros(1, np.int32), "n": a.size}
        got = kernel.launch(case, -(-a.size // 32), 32, "differs", traced=False, **args)
        expect(got != 0, not np.array_equal(a, b), cause, name="*differs")


SOFTPLUS_INPUTS = {
    "ordinary inputs": np.concatenate([floats(1, 0, -1), normal(61).clip(-3, 3)]),
    "large inputs": floats(100, 89, 1e4, 3e38, np.inf),
    "very negative inputs": floats(-30, -17, -80, -1e4, -np.inf),
    "every step of 0.25 from -40 to 40": np.arange(-40, 40.25, 0.25, dtype=np.float32),
    "a NaN": floats(np.nan),
}
NAN_LOST = "fmaxf, fminf or a comparison drops the NaN."
BAD_SWITCH = "an approximation takes over too close to 0."


def softplus_forward(kernel: Kernel) -> None:
    causes = [
        "the formula, which is log(1 + exp(x)).",
        "exp(x) overflows float32 above x = 88.7, though the result is about x.",
        "1 + exp(x) rounds to 1, and the small part is lost. log1pf keeps it.",
        BAD_SWITCH,
        NAN_LOST,
    ]
    for (case, x), cause in zip(SOFTPLUS_INPUTS.items(), causes, strict=True):
        want = np.logaddexp(0, x.astype(np.float64))
        expect(kernel.map(case, [x]), want, cause, inputs={"x": x}, atol=1e-37)


def softplus_backward(kernel: Kernel) -> None:
    causes = [
        "the derivative of log(1 + exp(x)).",
        "exp(x) overflows, and inf / inf is NaN.",
        "a subtraction from 1 loses the small result, or exp(-x) overflows into a NaN.",
        BAD_SWITCH,
        NAN_LOST,
    ]
    for (case, x), cause in zip(SOFTPLUS_INPUTS.items(), causes, strict=True):
        grad, slope = normal(x.size, 1), 1 / (1 + np.exp(-x.astype(np.float64)))
        suspects = {
            "the chain rule is missing: multiply by grad_y.": slope,
            "the sign of x is reversed.": grad * (1 - slope),
            "this is the forward formula.": grad * np.logaddexp(0, x.astype(np.float64)),
        }
        got, inputs = kernel.map(case, [grad, x]), {"grad_y": grad, "x": x}
        expect(got, grad * slope, cause, suspects, name="grad_x", inputs=inputs, atol=1e-37)
