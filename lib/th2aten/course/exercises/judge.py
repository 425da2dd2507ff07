"""Runs an answer through its exercise's cases."""

import importlib
from inspect import isfunction
from typing import Any

import th2aten as ta
from th2aten.course.exercises import answers, writers
from th2aten.course.exercises.budget import overspent
from th2aten.course.exercises.cases import cases_of
from th2aten.course.exercises.file import Exercise
from th2aten.course.exercises.old_harness import Kernel
from th2aten.course.exercises.trial import FunctionTrial, KernelTrial, Trial
from th2aten.course.exercises.verdict import Picture, Verdict, WrongAnswer


def judge(exercise: Exercise, answer: Any) -> Verdict:
    stub = answers.define(exercise, "stub")
    if str(exercise.rules["cases"]).isalpha():
        module = importlib.import_module(f"{__package__}.cases_{exercise.rules['cases']}")
        cases, verdict = getattr(module, exercise.id), Verdict()
        try:
            if isfunction(stub):
                cases(answer, verdict)
            else:
                cases(Kernel(answer, exercise.id, verdict))
        except WrongAnswer as error:
            verdict.problem = str(error)
        return verdict
    kind = FunctionTrial if isfunction(stub) else KernelTrial
    trials: list[Trial] = [kind(case, stub) for case in cases_of(exercise)]
    if isinstance(stub, str):
        answer = ta.RawKernel(answer, answers.kernel_name(exercise, stub))
    return _judge(trials, answer, Verdict(cases=len(trials)))


def _judge(trials: list[Trial], answer: Any, verdict: Verdict) -> Verdict:
    try:
        for trial in trials:
            verdict.case = trial.title
            _try(trial, trials, answer, verdict)
        for trial in trials:
            verdict.case = trial.title
            _hold_budget(trial, verdict)
    except WrongAnswer as error:
        verdict.problem = str(error)
        # A picture of an earlier case, which passed, would mislead beside a failure.
        if verdict.picture and verdict.picture.case != verdict.case:
            verdict.picture = None
    return verdict


def _try(trial: Trial, trials: list[Trial], answer: Any, verdict: Verdict) -> None:
    try:
        trial.run(answer)
    finally:
        outputs = writers.traced(trial) if isinstance(trial, KernelTrial) else {}
        for writes in [*outputs.values()][:1]:
            verdict.picture = Picture(trial.title, writes) if writes.fits else verdict.picture
    if isinstance(trial, KernelTrial):
        writers.hold_one_writer(trial, outputs)
    differences = [trial.difference(want) for want in trial.wants]
    if differences and all(differences) and (found := differences[0]):
        told = found.text
        if (writes := outputs.get(found.name)) and found.index not in writes.writers:
            told += "\n" + writers.unwritten(found.name, writes, found.index)
        raise WrongAnswer(told + _cause(trial, trials, answer))
    if isinstance(trial, KernelTrial):
        writers.hold_owners(trial, outputs)
    trial.check(answer)


def _cause(failed: Trial, trials: list[Trial], answer: Any) -> str:
    """Name a suspect only if it, and no other, predicts what the answer gives."""

    def fitting(trial: Trial, unsaid: bool) -> set[str]:
        predictions = trial.case.table("suspects").items()
        return {
            cause
            for cause, values in predictions
            if (unsaid if values is None else not trial.difference(values, "suspects"))
        }

    causes = fitting(failed, False)
    local = causes & failed.case.own.get("suspects", {}).keys()
    for trial in trials:
        if causes - local and trial is not failed:
            try:
                if trial.got is None:
                    trial.run(answer)
            except WrongAnswer:
                break
            causes &= fitting(trial, True) | local
    return f"\nLikely cause: {causes.pop()}" if len(causes) == 1 else ""


def _hold_budget(trial: Trial, verdict: Verdict) -> None:
    for key, limit in trial.case.table("budget").items():
        if not isinstance(trial, KernelTrial):
            raise trial.case.mistake("budget", "it is only for a kernel.")
        if limit is not None and trial.launch and (over := overspent(trial.launch, key, limit)):
            told, line = over
            verdict.picture = Picture(trial.title, trial.launch, line.number) if line else None
            raise WrongAnswer(told)
