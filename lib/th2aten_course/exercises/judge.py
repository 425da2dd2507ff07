"""Runs an answer through its exercise's cases."""

from inspect import isfunction
from numbers import Real
from typing import Any

import th2aten as ta
from th2aten_course.exercises import answers, runaway, writers
from th2aten_course.exercises.budget import overspent
from th2aten_course.exercises.cases import cases_of
from th2aten_course.exercises.compare import Difference
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.trial import FunctionTrial, KernelTrial, Trial
from th2aten_course.exercises.verdict import Picture, Verdict, WrongAnswer


def judge(exercise: Exercise, answer: Any, try_suspects: bool = False) -> Verdict:
    """A right answer never comes to the suspects. `try_suspects` finds the mistakes in them."""
    stub = answers.define(exercise, "stub")
    if isinstance(stub, str):
        answer = ta.RawKernel(answer, answers.kernel_name(exercise, stub))
    kind = FunctionTrial if isfunction(stub) else KernelTrial
    trials: list[Trial] = [kind(case, stub, answer) for case in cases_of(exercise)]
    verdict = Verdict(cases=len(trials))
    if isfunction(stub) and (fatal := runaway.rehearse([trial.run for trial in trials])):
        verdict.case, verdict.problem = trials[fatal[0]].title, fatal[1]
        return verdict
    try:
        for trial in trials:
            verdict.case = trial.title
            _try(trial, trials, verdict)
            if try_suspects:
                _fitting(trial)
        for trial in trials:
            verdict.case = trial.title
            _hold_budget(trial, verdict)
    except WrongAnswer as error:
        verdict.problem = str(error)
        # A picture of an earlier case, which passed, would mislead beside a failure.
        if verdict.picture and verdict.picture.case != verdict.case:
            verdict.picture = None
    return verdict


def _try(trial: Trial, trials: list[Trial], verdict: Verdict) -> None:
    try:
        trial.run()
    finally:
        outputs = writers.traced(trial) if isinstance(trial, KernelTrial) else {}
        for writes in [*outputs.values()][:1]:
            verdict.picture = Picture(trial.title, writes) if writes.fits else verdict.picture
    if isinstance(trial, KernelTrial):
        writers.hold_one_writer(trial, outputs)
    differences = [trial.difference(want) for want in trial.wants]
    if differences and all(differences):
        found = min(filter(None, differences), key=lambda difference: difference.distance)
        told = found.text
        if found.name in outputs and found.first not in outputs[found.name].writers:
            told += "\n" + writers.unwritten(found.name, outputs[found.name], found.first)
        raise WrongAnswer(told + _cause(found, trial, trials))
    if isinstance(trial, KernelTrial):
        writers.hold_owners(trial, outputs)
    trial.case.run("check")


def _fitting(trial: Trial) -> dict[str, Any]:
    """The suspects that this case does not rule out, with what they predict."""
    return {
        cause: values
        for cause, values in trial.case.table("suspects").items()
        if values is None or not trial.difference(values, "suspects")
    }


def _cause(found: Difference, failed: Trial, trials: list[Trial]) -> str:
    """Name a suspect only if it, and no other, predicts what the answer gives."""
    causes = {
        cause
        for cause, values in _fitting(failed).items()
        if values is not None and (not isinstance(values, dict) or found.name in values)
    }
    local = causes & failed.case.table("suspects", common=False).keys()
    for trial in trials:
        if causes - local and trial is not failed:
            try:
                if trial.got is None:
                    trial.run()
            except WrongAnswer:
                if trial.launch is None:  # it may take its full time in each of the others too
                    break
            else:
                causes &= _fitting(trial).keys() | local
    return f"\nLikely cause: {causes.pop()}" if len(causes) == 1 else ""


def _hold_budget(trial: Trial, verdict: Verdict) -> None:
    for key, limit in trial.case.table("budget").items():
        if not isinstance(limit, Real | None):
            raise trial.case.mistake("budget", f"{key} must give a number, not {limit!r:.40}.")
        if limit is None or not trial.launch:
            continue
        if over := overspent(trial.launch, key, float(limit)):
            told, line = over
            verdict.picture = Picture(trial.title, trial.launch, line.number) if line else None
            raise WrongAnswer(told)
