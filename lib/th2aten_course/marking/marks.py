"""A mark for each learner and exercise."""

import hashlib
import os
import queue
import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.answer import Answer, versions
from th2aten_course.marking.submission import Submission
from th2aten_course.marking.supervisor import SECONDS, MarkStatus, Supervisor
from th2aten_cuda.version import __version__

Passed = set[tuple[str, ...]]  # the essence of each right answer so far


@dataclass
class Mark:
    status: MarkStatus
    message: str = ""
    file: str = ""
    answer: str = ""
    key: str = ""  # a digest of all that it depends on
    conflict: tuple[str, str] = ("", "")  # files whose answers differ, and their statuses

    @property
    def attempted(self) -> bool:
        return self.status is MarkStatus.PASSED or bool(self.answer)

    @property
    def rank(self) -> int:
        return list(MarkStatus).index(self.status)


@dataclass
class Marks:
    learner: str
    by_id: dict[str, Mark]  # without the exercises that this learner was not marked on
    notes: list[str]

    @property
    def passed(self) -> int:
        return sum(mark.status is MarkStatus.PASSED for mark in self.by_id.values())


def mark_all(
    submissions: Sequence[Submission],
    exercises: Sequence[Exercise],
    seconds: int = SECONDS,
    on_mark: Callable[[], object] = lambda: None,
    earlier: Mapping[str, Marks] = {},
) -> list[Marks]:
    """Mark one learner on each core. An `earlier` mark stands if its key is the same."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    supervisors = [Supervisor(seconds) for _ in range(min(cores or 1, len(submissions), 8))]
    free: queue.SimpleQueue[Supervisor] = queue.SimpleQueue()
    for supervisor in supervisors:
        free.put(supervisor)
    passed: Passed = set()

    def mark_one(submission: Submission, answers: list[list[list[Answer]]]) -> Marks:
        marks, supervisor = Marks(submission.learner, {}, list(submission.notes)), free.get()
        known = earlier[marks.learner].by_id if marks.learner in earlier else {}
        try:
            supervisor.next_learner()
            for exercise, found in zip(exercises, answers, strict=True):
                mark = known.get(exercise.id, Mark(MarkStatus.MISSING))
                if not found:
                    mark = _no_answer(exercise, submission)
                elif (key := _key(exercise, found, seconds)) != mark.key:
                    mark = replace(_best(found, supervisor, passed), key=key)
                marks.by_id[exercise.id] = mark
                on_mark()
        finally:
            free.put(supervisor)
        if not submission.notebooks:
            marks.notes.append("Nothing was handed in that can be read as a notebook.")
        marks.notes += _conflicts(marks)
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


def _answers(exercise: Exercise, submission: Submission) -> list[list[Answer]]:
    """For each notebook that has others than those before it, the versions of its answer."""
    distinct: dict[tuple[object, ...], list[Answer]] = {}
    for notebook in submission.notebooks:
        if found := versions(exercise, notebook):
            distinct.setdefault(tuple(answer.identity for answer in found), found)
    return list(distinct.values())


def _best(answers: list[list[Answer]], supervisor: Supervisor, passed: Passed) -> Mark:
    given = [min(_grade(x, supervisor, passed), key=lambda mark: mark.rank) for x in answers]
    best = min(given, key=lambda mark: mark.rank)
    if len(given) > 1:
        best.conflict = " and ".join(x.file for x in given), ", ".join(x.status for x in given)
    return best


def _grade(answers: list[Answer], supervisor: Supervisor, passed: Passed) -> Iterator[Mark]:
    """Up to the first that passes."""
    for answer in answers:
        name = answer.notebook.name
        if answer.is_stub:
            yield Mark(MarkStatus.NOT_ATTEMPTED, _renamed(answer), name)
            continue
        is_known = answer.essence in passed
        status, message = (MarkStatus.PASSED, "") if is_known else supervisor.grade(answer)
        yield Mark(status, message, name, "" if status is MarkStatus.NOT_ATTEMPTED else answer.text)
        if status is MarkStatus.PASSED:
            passed.add(answer.essence)
            return


def _conflicts(marks: Marks) -> list[str]:
    by_files: dict[str, list[str]] = defaultdict(list)
    for id, mark in marks.by_id.items():
        if files := mark.conflict[0]:
            by_files[files].append(f"{id} ({mark.conflict[1]})")
    return [f"{x} disagree on {', '.join(ids)}. The best counts." for x, ids in by_files.items()]


def _key(exercise: Exercise, answers: list[list[Answer]], seconds: int) -> str:
    file = exercise.file
    named = (file.path.parent / name for name in re.findall(r"""["']([^"'\n]+\.\w+)""", file.text))
    parts: list[object] = [__version__, seconds, file.text]
    parts += [path.read_bytes() for path in named if os.path.isfile(path)]  # its data
    for answer in (answer for found in answers for answer in found):
        parts += [answer.notebook.name, answer.text, _renamed(answer)]
        parts += [(step.cell, step.statement.text) for step in answer.steps]
        parts += [answer.notebook.neighbours] if answer.uses_files else []
    return hashlib.sha256(ascii(parts).encode()).hexdigest()[:16]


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
