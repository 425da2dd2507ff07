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
from th2aten_course.marking.submission import Submission
from th2aten_course.marking.supervisor import SECONDS, MarkStatus, Supervisor


@dataclass
class Mark:
    status: MarkStatus
    message: str = ""
    file: str = ""
    answer: str = ""

    @property
    def attempted(self) -> bool:
        return bool(self.answer) and self.status is not MarkStatus.NOT_ATTEMPTED

    @property
    def rank(self) -> int:
        return list(MarkStatus).index(self.status)


@dataclass
class Marks:
    learner: str
    by_id: dict[str, Mark]
    notes: list[str]

    @property
    def passed(self) -> int:
        return sum(mark.status is MarkStatus.PASSED for mark in self.by_id.values())


def mark_all(
    submissions: Sequence[Submission],
    exercises: Sequence[Exercise],
    seconds: int = SECONDS,
    on_mark: Callable[[], object] = lambda: None,
) -> list[Marks]:
    """Mark several learners at a time, one on each core."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    supervisors = [Supervisor(seconds) for _ in range(min(cores or 1, len(submissions), 8))]
    free: queue.SimpleQueue[Supervisor] = queue.SimpleQueue()
    for supervisor in supervisors:
        free.put(supervisor)

    def mark_one(submission: Submission, answers: list[list[Answer]]) -> Marks:
        marks, supervisor = Marks(submission.learner, {}, list(submission.notes)), free.get()
        conflicts: dict[str, list[str]] = defaultdict(list)  # by the files concerned
        if not submission.notebooks:
            marks.notes.append("The folder holds no notebook that can be read.")
        try:
            supervisor.next_learner()
            for exercise, found in zip(exercises, answers, strict=True):
                given = _grade(found, supervisor) or [_no_answer(exercise, submission)]
                marks.by_id[exercise.id] = min(given, key=lambda mark: mark.rank)
                if len(given) > 1:
                    statuses = f"{exercise.id} ({', '.join(mark.status for mark in given)})"
                    conflicts[" and ".join(mark.file for mark in given)].append(statuses)
                on_mark()
        finally:
            free.put(supervisor)
        for names, ids in conflicts.items():
            marks.notes.append(f"{names} disagree on {', '.join(ids)}. The best counts.")
        return marks

    pool = ThreadPoolExecutor(len(supervisors))
    try:
        work = [pool.submit(mark_one, s, [_answers(e, s) for e in exercises]) for s in submissions]
        return [future.result() for future in work]
    finally:  # after Ctrl-C too
        for supervisor in supervisors:
            supervisor.cancel()
        pool.shutdown(cancel_futures=True)
        for supervisor in supervisors:
            supervisor.close()


def _answers(exercise: Exercise, submission: Submission) -> list[Answer]:
    """The different answers among the learner's notebooks."""
    distinct: dict[tuple[object, ...], Answer] = {}
    for notebook in submission.notebooks:
        if answer := find(exercise, notebook):
            distinct.setdefault(answer.identity, answer)
    return list(distinct.values())


def _grade(answers: list[Answer], supervisor: Supervisor) -> list[Mark]:
    return [
        Mark(MarkStatus.NOT_ATTEMPTED, _renamed(answer), answer.notebook.name)
        if answer.is_stub
        else Mark(*supervisor.grade(answer), answer.notebook.name, answer.text)
        for answer in answers
    ]


def _no_answer(exercise: Exercise, submission: Submission) -> Mark:
    def is_its_lesson(name: str) -> bool:
        return exercise.lesson.lower() in name.rpartition("/")[2].lower()

    if damaged := next(filter(is_its_lesson, submission.damaged), None):
        return Mark(MarkStatus.ERROR, "The file cannot be read as a notebook.", damaged)
    for notebook in submission.notebooks:
        if any(exercise.id in cell and "exercises.check" in cell for cell in notebook.cells):
            message = f"No code cell sets {exercise.variable}."
            return Mark(MarkStatus.MISSING, message, notebook.name)
    return Mark(MarkStatus.MISSING)


def _renamed(stub: Answer) -> str:
    """Someone who answered under another name saw a pass, and will ask where it went."""
    variable = stub.exercise.variable
    check = rf"""\.check\(["']{stub.exercise.id}["'],\s*(?!{variable}\b)(\w+)"""
    other = re.search(check, "\n".join(stub.notebook.cells))
    return f"The notebook checks {other[1]}, but only {variable} is marked." if other else ""
