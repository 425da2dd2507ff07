"""Runs an answer through its exercise's cases."""

import importlib
from inspect import isfunction
from typing import Any

from th2aten.course.exercises import answers
from th2aten.course.exercises.catalog import Exercise
from th2aten.course.exercises.harness import Kernel
from th2aten.course.exercises.verdict import Verdict, WrongAnswer


def judge(exercise: Exercise, answer: Any) -> Verdict:
    cases = getattr(importlib.import_module(f"{__package__}.cases_{exercise.cases}"), exercise.id)
    verdict = Verdict()
    try:
        if isfunction(answers.define(exercise, exercise.stub)):
            cases(answer, verdict)
        else:
            cases(Kernel(answer, exercise.id, verdict))
    except WrongAnswer as error:
        verdict.problem = str(error)
    return verdict
