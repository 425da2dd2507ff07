"""From a symptom to its likely cause, by changing one thing at a time and calling again."""

from dataclasses import replace

import torch

from th2aten_check.candidate import Symptom, run_sample
from th2aten_check.closeness import TOLERANCES, mismatches
from th2aten_check.guards import raw_bytes
from th2aten_check.lettered import equal, over
from th2aten_check.plan import Plan, Unchecked
from th2aten_check.reference import call_reference, to_cpu
from th2aten_check.sample import Sample, contiguous

CAUSES = {
    "raises": "It raises where the reference gives a result; the message says why. If it is not"
    " meant to take this input, leave the case out with skip= or dtypes=.",
    "crash": "A kernel made an illegal or misaligned access. CUDA is unusable until Python is"
    " restarted.",
    "type": "It does not return what the reference does. Is a return or a conversion missing?",
    "device": "The result is on the wrong device. Allocate it like an input.",
    "dtype": "The result has the wrong dtype. Is one dtype hard-coded, or a cast back missing?",
    "shape": "The result has the wrong shape. Was an input flattened, or not broadcast?",
    "changes input": "It writes to an input. If it is meant to work in place, on its first input,"
    " pass inplace=True.",
    "not in place": "It should write to its input and return it. If not, pass inplace=False.",
    "ignores out": "It should write to out= and return it.",
    "alias": "It returns its input, or a view of it, so a write to one would change the other.",
    "writes outside": "It writes outside its output. Is the bounds guard (i < n) missing or off by"
    " one, or does a vector store run over the end?",
    "reads outside": "The result depends on memory beside the input. Is an index off by one, or"
    " does a load run over the end?",
    "race": "Two threads touch one place with nothing to order them. On a GPU the result would"
    " depend on their timing, even if it comes out right here.",
    "out-of-bounds": "A kernel reaches outside its arrays. Is the bounds guard (i < n) missing or"
    " off by one, or does it come after the access?",
    "misaligned": "A kernel makes a wide access at an address that is no multiple of its size. Take"
    " the fast path only if data_ptr() is aligned.",
    "uninitialized": "A kernel uses a value that was never set. Does each variable start with one,"
    " and do the threads past the end of the input store the identity?",
    "barrier": "Not every thread comes to the same barrier. Is it inside a branch or a loop that"
    " depends on the thread?",
    "arithmetic": "A kernel divides an integer by zero. If no input can be zero, pass low=.",
    "endless": "A kernel does not finish on this small input. Does a loop never end?",
    "strides": "Contiguous copies of the same inputs pass, so it ignores or mixes up strides.",
    "broadcast": "Full-size copies of the same inputs pass, so it does not broadcast.",
    "alignment": "Aligned copies of the same inputs pass, so it assumes an aligned address or"
    " ignores the storage offset.",
    "conjugate": "Plain copies of the same inputs pass, so it ignores the flag by which torch marks"
    " a conjugate. Call resolve_conj() before you take the address.",
    "letters": "It is right when all the sizes are equal, so it takes one for another. Is a row's"
    " length, a bound or a side of the grid that of the wrong dimension?",
    "unwritten": "Some elements were never written. Is the grid rounded down or capped, or the"
    " tail after the last full vector left out?",
    "reads empty": "The result depends on what torch.empty or out= held before. Does it add into"
    " that memory, as atomicAdd does, or count on zeros there? Start from torch.zeros.",
    "accumulator": "Other inputs pass, but a long sum is off. Is the total, or a partial one, kept"
    ' in 16 bits? Keep it in a float, as with reduce_type="float", and round once at the end.',
    "unstable": "The same inputs give different results. Is there a race, or uninitialised memory?",
    "index": "The same value comes out right when all elements are equal, so an index is wrong.",
    "subnormal": "A tiny value became zero: subnormals are flushed, as in all float32 code that"
    ' CuPy compiles, or the formula cancels. To accept that, pass skip="subnormals".',
    "nan input": "NaN is not handled as the reference does. Every comparison with NaN but != is"
    " false, and fmax and fmin drop it.",
    "infinite input": "Infinity is not handled as the reference does: inf - inf, 0 * inf and"
    " inf / inf are NaN.",
    "not finite": "It makes NaN or infinity from finite inputs. Look for 0 / 0, an overflow on the"
    " way, or the root or logarithm of a negative number.",
    "precision": "It is close, but outside the tolerance. Is a step or a total in a narrower"
    " type, or a fast approximation, here or in the reference? If that is meant, pass rtol= and"
    " atol=.",
    "reduction": "Elements are left out, counted twice or combined wrongly. Check the grid, the"
    " tail, the identity, how partial results are joined, and that the total is no int or 16-bit"
    " float.",
    "keeps state": "A call depends on the one before, or spoils its result. Is a buffer or a"
    " result kept from call to call?",
    "overflow": "It is right for ordinary values and wrong for large ones. Does a step on the way"
    " overflow, cancel or go through an integer? If such inputs cannot occur, pass low= and high=.",
    "underflow": "It is right for ordinary values and wrong for tiny ones. Does a square underflow,"
    " a sum with 1 swallow the value (use log1p and expm1), or an epsilon get in the way? To"
    ' accept that, pass skip="tiny magnitudes".',
    "integer edge": "It is wrong for large integers. Does a step overflow, or go through a"
    " narrower type or a float? If such inputs cannot occur, pass low= and high=.",
    "tie": "It is wrong at a whole number, a half or a tie, or one step from it. Look at < against"
    " <=, at which way halves round, and at which of two equal elements wins.",
    "inexact": "Inputs that differ by the least step of their dtype are taken for equal. Is there a"
    " tolerance, or a cast to a narrower type?",
    "ignores shape": "Inputs of different shapes are handled as if they had one. Compare the shapes"
    " before the elements.",
    "size": "Smaller inputs pass. Is the grid capped, or is there a limit on rows, or a counter or"
    " an accumulator that is too narrow?",
    "gradient": "The backward differs from the reference's. Check the derivative, that it is"
    " multiplied by the incoming gradient, and that it heeds that gradient's strides.",
    "kink": "The backward differs at zero, a whole number or a tie. If the op has a corner there,"
    ' the gradient is a convention; to keep yours, pass skip="backward, ties".',
    "formula": "The arithmetic differs from the reference's for this input.",
}


# What a wrong value points to, in a case that is the first to show one.
BY_CASE = {
    "large magnitudes": "overflow",
    "tiny magnitudes": "underflow",
    "integer edges": "integer edge",
    "whole numbers": "tie",
    "second call": "keeps state",
    "accumulation": "accumulator",
    "large": "size",
    "backward, ties": "kink",
    "backward, large": "overflow",
}


def diagnose(plan: Plan, sample: Sample, symptom: Symptom, suspect: str | None) -> str:
    """The key in CAUSES that best explains `symptom`. `suspect` is the case's own explanation."""
    if plan.gradients and symptom.kind == "values":
        return suspect or "gradient"
    if plan.predicate and symptom.kind == "values" and len({x.shape for x in sample.values}) > 1:
        return "ignores shape"
    # A rounding error may come and go with the layout, which is then not its cause.
    stray = symptom.kind in ("writes outside", "out-of-bounds")
    far_off = symptom.kind == "values" and not is_near(symptom)
    if (stray or far_off) and (kind := blame_layout(plan, sample)):
        return kind
    if (stray or far_off) and right_when_square(plan, sample):
        return "letters"
    if symptom.kind != "values":
        return "raises" if symptom.kind == "refuses" else symptom.kind
    if not repeats(symptom, run_sample(plan, sample)):
        return "unstable"
    if not repeats(symptom, zeroed := run_sample(replace(plan, empty=0), sample)):
        untouched = zeroed and zeroed.kind == "values" and not zeroed.got.any()
        return "unwritten" if untouched else "reads empty"
    if not repeats(symptom, run_sample(plan, sample, shift=1)):
        return "reads outside"
    if suspect == "tie" and not right_beside(plan, symptom):
        suspect = "overflow" if sample.band else None
    if suspect == "accumulator" and sample.precision.itemsize > 2:
        suspect = "size"
    if suspect and suspect != "size":
        return suspect
    if right_when_uniform(plan, symptom):
        before = 0 if plan.target is None else symptom.operands[plan.target]
        return "unwritten" if symptom.got[0] == before else "index"
    return suspect or blame_values(sample, symptom)


def repeats(symptom: Symptom, again: Symptom | None) -> bool:
    if again is None or again.kind != "values":
        return False
    return torch.equal(raw_bytes(symptom.got), raw_bytes(again.got))


def blame_layout(plan: Plan, sample: Sample) -> str | None:
    layouts = {*sample.layouts, sample.out or "contiguous"} - {"contiguous"}
    broadcast = not plan.shapes and len({x.shape for x in sample.values}) > 1
    if not layouts and not broadcast:
        return None
    full = contiguous(*(torch.broadcast_tensors(*sample.values) if broadcast else sample.values))
    try:
        if run_sample(plan, replace(full, out=sample.out and "contiguous")):
            return None
    except Unchecked:
        return None
    if broadcast:
        return "broadcast"
    return {"misaligned": "alignment", "conjugated": "conjugate"}.get(min(layouts), "strides")


def right_when_square(plan: Plan, sample: Sample) -> bool:
    """Whether it passes with every letter at one of the sample's sizes, for each of those."""
    lengths = {n for n in sample.sizes.values() if isinstance(n, int)}
    if len(lengths) < 2 or sample.note or sample.out or set(sample.layouts) != {"contiguous"}:
        return False
    squares = list(over(equal(*lengths))(plan))
    try:
        return len(squares) == len(lengths) and not any(run_sample(plan, x) for x in squares)
    except Unchecked:
        return False


def right_beside(plan: Plan, symptom: Symptom) -> bool:
    """Whether the first wrong element comes out right when its operands move a little."""
    moved = [x * (0.97 - k / 50) for k, x in enumerate(symptom.operands) if x.is_floating_point()]
    if len(moved) < len(plan.inputs):
        return not plan.pointwise
    moved = [x.clamp(*spec.limits) for x, spec in zip(moved, plan.inputs, strict=True)]
    try:
        return run_sample(plan, contiguous(*(x.view(1) for x in moved))) is None
    except Unchecked:
        return True


def right_when_uniform(plan: Plan, symptom: Symptom) -> bool:
    """Whether the first wrong element is right at the head of inputs that hold nothing else."""
    if not symptom.operands:
        return False
    uniform = replace(contiguous(*(x.repeat(1024) for x in symptom.operands)), subnormal=True)
    try:
        expected = to_cpu(call_reference(plan, uniform.values)[0][0], uniform.precision)
        again = run_sample(plan, uniform)
    except Unchecked:
        return False
    pointwise = not mismatches(expected, symptom.expected[0], 1e-2, 0).any()
    return pointwise and (again is None or (again.kind == "values" and again.index != (0,)))


def blame_values(sample: Sample, symptom: Symptom) -> str:
    inputs = torch.cat([x.flatten() for x in symptom.operands or sample.values])
    got, expected = symptom.got[0], symptom.expected[0]
    if inputs.isnan().any():
        return "nan input"
    if inputs.isinf().any():
        return "infinite input"
    if sample.subnormal and (got == 0 or (inputs.abs() < torch.finfo(sample.precision).tiny).any()):
        return "subnormal"
    if "one step" in sample.note and sample.size == 1:
        return "inexact"
    if expected.isfinite() and not got.isfinite():
        return "not finite"
    if is_near(symptom):
        return "precision"
    return "formula" if symptom.operands else "reduction"


def is_near(symptom: Symptom) -> bool:
    """Whether every wrong element is right in its first digits."""
    if symptom.got.dtype not in TOLERANCES:
        return False
    rtol = max(1e-2, 4 * TOLERANCES[symptom.got.dtype][0])
    return not mismatches(symptom.got, symptom.expected, rtol, 1e-3).any()
