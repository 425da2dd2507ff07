"""The marks as a spreadsheet, as a page, and as one learner's progress."""

import csv
import datetime
import io
import itertools
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import jinja2

from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.marks import Marks
from th2aten_course.marking.supervisor import MarkStatus

SIGNS = dict(zip(MarkStatus, "✓✗!·–", strict=True))


def spreadsheet(everyone: Sequence[Marks], exercises: Sequence[Exercise]) -> str:
    text = io.StringIO()
    text.write("\N{BYTE ORDER MARK}")  # or Excel takes it for the machine's code page
    rows = csv.writer(text)
    rows.writerow(["learner", *(exercise.id for exercise in exercises), "passed"])
    for marks in everyone:
        formula = marks.learner.lstrip().startswith(("=", "+", "-", "@"))
        name = f"'{marks.learner}" if formula else marks.learner
        statuses = (marks.by_id[exercise.id].status for exercise in exercises)
        rows.writerow([name, *statuses, marks.passed])
    return _encodable(text.getvalue())


def page(everyone: Sequence[Marks], exercises: Sequence[Exercise]) -> str:
    counts = {e.id: Counter(marks.by_id[e.id].status for marks in everyone) for e in exercises}
    tried = [e for e in exercises if any(marks.by_id[e.id].attempted for marks in everyone)]
    missed = [e for e in tried if counts[e.id][MarkStatus.PASSED] < len(everyone)]
    missed.sort(key=lambda e: (counts[e.id][MarkStatus.PASSED], -counts[e.id][MarkStatus.WRONG]))
    template = jinja2.Template(
        Path(__file__).with_name("marks.html").read_text(encoding="utf-8"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
    )
    return _encodable(
        template.render(
            everyone=everyone,
            exercises=exercises,
            lessons=_by_lesson(exercises),
            counts=counts,
            missed=missed[:10],
            untried=[e for e in exercises if e not in tried],
            signs=SIGNS,
            date=datetime.date.today(),
        )
    )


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
    return _encodable("\n".join(lines))


def _by_lesson(exercises: Sequence[Exercise]) -> dict[str, list[Exercise]]:
    groups = itertools.groupby(exercises, lambda exercise: exercise.lesson)
    return {lesson: list(group) for lesson, group in groups}


def _encodable(text: str) -> str:
    """A name from an archive may be in no encoding at all."""
    return text.encode("utf-8", "backslashreplace").decode("utf-8")
