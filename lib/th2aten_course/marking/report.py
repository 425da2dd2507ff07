"""The marks as a spreadsheet, as a page, and as one learner's feedback or progress."""

import csv
import datetime
import io
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import jinja2

from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.gradebook import Column, Gradebook
from th2aten_course.marking.marks import Marks
from th2aten_course.marking.supervisor import MarkStatus

SIGNS = dict(zip(MarkStatus, "✓✗!·–", strict=True))
TEMPLATES = jinja2.Environment(
    loader=jinja2.FileSystemLoader(Path(__file__).with_name("templates")),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
)
Listed = TypeVar("Listed", Exercise, Column)


def spreadsheet(book: Gradebook) -> str:
    text = io.StringIO()
    text.write("\N{BYTE ORDER MARK}")  # or Excel takes it for the machine's code page
    rows = csv.writer(text)
    rows.writerow(["learner", *(column.id for column in book.columns), "passed", "notes"])
    for marks in book.everyone:
        statuses = (marks.by_id[x.id].status if x.id in marks.by_id else "" for x in book.columns)
        notes = _no_formula(" ".join(marks.notes))
        rows.writerow([_no_formula(marks.learner), *statuses, marks.passed, notes])
    return encodable(text.getvalue())


def page(book: Gradebook) -> str:
    """gradebook.read reads it back."""
    given = {x: [m.by_id[x.id] for m in book.everyone if x.id in m.by_id] for x in book.columns}
    counts = {x.id: Counter(mark.status for mark in marks) for x, marks in given.items()}
    tried = [x for x, marks in given.items() if any(mark.attempted for mark in marks)]
    missed = [x for x in tried if counts[x.id][MarkStatus.PASSED] < len(given[x])]
    missed.sort(key=lambda x: (counts[x.id][MarkStatus.PASSED], -counts[x.id][MarkStatus.WRONG]))
    return _rendered(
        "marks.html",
        everyone=book.everyone,
        exercises=book.columns,
        lessons=_by_lesson(book.columns),
        counts=counts,
        missed=missed[:10],
        untried=[x for x in book.columns if x not in tried],
        date=datetime.date.today(),
    )


def feedback(marks: Marks, columns: Sequence[Column]) -> str:
    """For one learner, who sees nothing of the others."""
    lessons = _by_lesson([column for column in columns if column.id in marks.by_id])
    return _rendered("feedback.html", marks=marks, lessons=lessons)


def progress(marks: Marks, exercises: Sequence[Exercise]) -> str:
    """A line for each lesson, and one for each answer that fails."""
    lines = []
    for lesson, its in _by_lesson(exercises).items():
        statuses = [marks.by_id[exercise.id].status for exercise in its]
        passed = statuses.count(MarkStatus.PASSED)
        bar = "#" * passed + "." * (len(its) - passed)
        lines.append(f"{lesson:<24}{passed:>2} of {len(its):<2}  [{bar}]")
        for exercise in its:
            mark = marks.by_id[exercise.id]
            if mark.status in (MarkStatus.WRONG, MarkStatus.ERROR):
                lines.append(f"    {exercise.id}: {mark.status}, in {mark.file}")
    lines += ["", *marks.notes, f"Passed: {marks.passed} of {len(exercises)}."]
    if left := [e for e in exercises if marks.by_id[e.id].status is not MarkStatus.PASSED]:
        lines[-1] += f" Next: {left[0].id}, in {left[0].lesson}."
    return encodable("\n".join(lines))


def _by_lesson(exercises: Sequence[Listed]) -> dict[str, list[Listed]]:
    groups = itertools.groupby(exercises, lambda exercise: exercise.lesson)
    return {lesson: list(group) for lesson, group in groups}


def _rendered(name: str, **values: object) -> str:
    return encodable(TEMPLATES.get_template(name).render(signs=SIGNS, **values))


def _no_formula(text: str) -> str:
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) else text


def encodable(text: str) -> str:
    """A name from an archive may be in no encoding at all."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
