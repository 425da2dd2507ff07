"""Runs an answer through its exercise's cases."""

from inspect import isfunction
from numbers import Real
from typing import Any

import th2aten as ta
from th2aten_course.exercises import answers, ops, runaway, writers
from th2aten_course.exercises.budget import over_budget
from th2aten_course.exercises.cases import cases_of
from th2aten_course.exercises.compare import Difference
from th2aten_course.exercises.feedback import FailedLaunch, Feedback, Illustration, WrongAnswer
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.harness import FunctionHarness, Harness, KernelHarness


def grade(exercise: Exercise, answer: Any, try_suspects: bool = False) -> Feedback:
    """Check every case's values, and then every budget.

    Suspects are evaluated only for a wrong answer, or with `try_suspects`, to find errors in them.
    """
    if not exercise.preamble:
        return _grade(exercise, answer, try_suspects)
    feedback = _grade(exercise, answers.with_preamble(exercise, answer), try_suspects)
    if not feedback.compiled and answer.preamble:  # which may define the same names otherwise
        alone = _grade(exercise, answer, try_suspects)
        return alone if alone.compiled else feedback
    return feedback


def _grade(exercise: Exercise, answer: Any, try_suspects: bool) -> Feedback:
    stub = answers.define(exercise, "stub")
    if exercise.op:
        try:
            stub, answer = ops.signature(exercise), ops.build(exercise, answer)
        except WrongAnswer as error:
            return Feedback(problem=str(error), compiled=not error.__cause__)
    elif isinstance(stub, str):
        answer = ta.RawKernel(answer, answers.kernel_name(exercise, stub))
    harnesses: list[Harness]
    if isfunction(stub):
        harnesses = [FunctionHarness(case, stub, answer) for case in cases_of(exercise)]
    else:
        parameters = answers.parameters(exercise, stub)
        harnesses = [KernelHarness(case, stub, answer, parameters) for case in cases_of(exercise)]
    feedback = Feedback(cases=len(harnesses))
    if isfunction(stub) and (fatal := runaway.find_fatal([harness.run for harness in harnesses])):
        feedback.case, feedback.problem = harnesses[fatal[0]].title, fatal[1]
        return feedback
    try:
        for harness in harnesses:
            feedback.case = harness.title
            _check_case(harness, harnesses, feedback)
            if try_suspects:
                _matching_suspects(harness)
        for harness in harnesses:
            feedback.case = harness.title
            _check_budget(harness, feedback)
    except WrongAnswer as error:
        feedback.problem = str(error)
        feedback.compiled = not isinstance(error.__context__, ta.CompileError)
        # A picture of an earlier case, which passed, would mislead beside a failure.
        if feedback.picture and feedback.picture.case != feedback.case:
            feedback.picture = None
        if (launch := harness.launch) and not feedback.failed:
            undrawn = isinstance(stub, str) and not feedback.picture
            feedback.failed = FailedLaunch(launch, {}) if launch.faults or undrawn else None
    else:
        feedback.launches = [(each.title, each.launch) for each in harnesses if each.launch]
    return feedback


def _check_case(harness: Harness, harnesses: list[Harness], feedback: Feedback) -> None:
    try:
        harness.run()
    finally:
        outputs = writers.writes_by_output(harness) if isinstance(harness, KernelHarness) else {}
        if (first := next(iter(outputs.values()), None)) and first.fits:
            feedback.picture = Illustration(harness.title, first)
    if isinstance(harness, KernelHarness):
        writers.check_one_writer(harness, outputs)
    differences = [harness.difference(want) for want in harness.references]
    if differences and all(differences):
        found = min(filter(None, differences), key=lambda difference: difference.wrong)
        message = found.text
        if isinstance(harness, KernelHarness) and found.name:
            if harness.raw and harness.launch:
                expected = {harness.own_name(found.name): found.mended}
                feedback.failed = FailedLaunch(harness.launch, expected)
            message += writers.explain_unset(harness, outputs, found)
        raise WrongAnswer(message + _likely_cause(found, harness, harnesses))
    if isinstance(harness, KernelHarness):
        writers.check_owners(harness, outputs)
    harness.case.run("check")


def _matching_suspects(harness: Harness) -> dict[str, Any]:
    """The suspects that this case does not rule out, with what they predict."""
    return {
        cause: values
        for cause, values in harness.case.table("suspects").items()
        if values is None or not harness.difference(values, "suspects")
    }


def _likely_cause(found: Difference, failed: Harness, harnesses: list[Harness]) -> str:
    """Name a suspect only if it, and no other, predicts what the answer gives."""
    causes = {
        cause
        for cause, values in _matching_suspects(failed).items()
        if values is not None and (not isinstance(values, dict) or found.name in values)
    }
    local = causes & failed.case.table("suspects", common=False).keys()
    for harness in harnesses:
        if causes - local and harness is not failed:
            try:
                if harness.got is None:
                    harness.run()
            except WrongAnswer:
                if harness.launch is None:  # it may take its full time in each of the others too
                    break
            else:
                causes &= _matching_suspects(harness).keys() | local
    return f"\nLikely cause: {causes.pop()}" if len(causes) == 1 else ""


def _check_budget(harness: Harness, feedback: Feedback) -> None:
    for key, limit in harness.case.table("budget").items():
        if not isinstance(limit, Real | None):
            raise harness.case.error("budget", f"{key} must give a number, not {limit!r:.40}.")
        if limit is None or not harness.launch:
            continue
        if over := over_budget(harness.launch, key, float(limit)):
            message, line = over
            feedback.picture = None
            if line:
                feedback.picture = Illustration(harness.title, harness.launch, line.number)
            raise WrongAnswer(message)
