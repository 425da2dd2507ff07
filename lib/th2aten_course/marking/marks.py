"""A mark for each learner and exercise."""

import os
import queue
import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.answer import Answer, find
from th2aten_course.marking.handin import Handin
from th2aten_course.marking.runner import SECONDS, Runner, Verdict


@dataclass
class Mark:
    verdict: Verdict
    message: str = ""
    file: str = ""
    answer: str = ""

    @property
    def attempted(self) -> bool:
        return bool(self.answer) and self.verdict is not Verdict.NOT_ATTEMPTED


@dataclass
class Marks:
    learner: str
    by_id: dict[str, Mark]
    notes: list[str]

    @property
    def passed(self) -> int:
        return sum(mark.verdict is Verdict.PASSED for mark in self.by_id.values())


def mark_all(
    handins: Sequence[Handin],
    exercises: Sequence[Exercise],
    seconds: int = SECONDS,
    on_mark: Callable[[], object] = lambda: None,
) -> list[Marks]:
    """Mark several learners at a time, one on each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    runners = [Runner(seconds) for _ in range(min(cores or 1, len(handins), 8))]
    free: queue.SimpleQueue[Runner] = queue.SimpleQueue()
    for runner in runners:
        free.put(runner)

    def mark_one(handin: Handin, answers: list[list[Answer]]) -> Marks:
        marks, runner = Marks(handin.learner, {}, list(handin.notes)), free.get()
        disputes: dict[str, list[str]] = defaultdict(list)  # by the files concerned
        if not handin.notebooks:
            marks.notes.append("The folder holds no notebook that can be read.")
        try:
            runner.next_learner()
            for exercise, found in zip(exercises, answers, strict=True):
                given = _judge(found, runner) or [_no_answer(exercise, handin)]
                marks.by_id[exercise.id] = min(given, key=lambda m: list(Verdict).index(m.verdict))
                if len(given) > 1:
                    verdicts = f"{exercise.id} ({', '.join(mark.verdict for mark in given)})"
                    disputes[" and ".join(mark.file for mark in given)].append(verdicts)
                on_mark()
        finally:
            free.put(runner)
        for names, ids in disputes.items():
            marks.notes.append(f"{names} disagree on {', '.join(ids)}. The best counts.")
        return marks

    pool = ThreadPoolExecutor(len(runners))
    try:
        work = [pool.submit(mark_one, h, [_answers(e, h) for e in exercises]) for h in handins]
        return [future.result() for future in work]
    finally:  # after Ctrl-C too
        for runner in runners:
            runner.cancel()
        pool.shutdown(cancel_futures=True)
        for runner in runners:
            runner.close()


def _answers(exercise: Exercise, handin: Handin) -> list[Answer]:
    """The different answers among the learner's notebooks."""
    distinct: dict[tuple[object, ...], Answer] = {}
    for notebook in handin.notebooks:
        if answer := find(exercise, notebook):
            distinct.setdefault(answer.identity, answer)
    return list(distinct.values())


def _judge(answers: list[Answer], runner: Runner) -> list[Mark]:
    return [
        Mark(Verdict.NOT_ATTEMPTED, _renamed(answer), answer.notebook.name)
        if answer.is_stub
        else Mark(*runner.judge(answer), answer.notebook.name, answer.text)
        for answer in answers
    ]


def _no_answer(exercise: Exercise, handin: Handin) -> Mark:
    def is_its_lesson(name: str) -> bool:
        return exercise.lesson.lower() in name.rpartition("/")[2].lower()

    if damaged := next(filter(is_its_lesson, handin.damaged), None):
        return Mark(Verdict.ERROR, "The file cannot be read as a notebook.", damaged)
    for notebook in handin.notebooks:
        if any(exercise.id in cell and "exercises.check" in cell for cell in notebook.cells):
            return Mark(Verdict.MISSING, f"No code cell sets {exercise.variable}.", notebook.name)
    return Mark(Verdict.MISSING)


def _renamed(stub: Answer) -> str:
    """Someone who answered under another name saw a pass, and will ask where it went."""
    variable = stub.exercise.variable
    check = rf"""\.check\(["']{stub.exercise.id}["'],\s*(?!{variable}\b)(\w+)"""
    other = re.search(check, "\n".join(stub.notebook.cells))
    return f"The notebook checks {other[1]}, but only {variable} is marked." if other else ""
