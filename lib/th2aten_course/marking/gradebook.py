"""A class's marks over a term. marks.html holds them all, and is read back to add to them."""

import json
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from bs4 import BeautifulSoup

from th2aten_course.exercises.file import Exercise
from th2aten_course.marking.marks import Mark, Marks
from th2aten_course.marking.supervisor import MarkStatus

NOTHING = "Nothing was handed in."
KEPT = "The latest work has no answer to {}. The earlier marks stand."


class Column(NamedTuple):
    """What is kept of an exercise, whose file a later marking may not name."""

    id: str
    lesson: str
    title: str


@dataclass
class Gradebook:
    columns: list[Column] = field(default_factory=list)
    everyone: list[Marks] = field(default_factory=list)

    def find(self, learner: str) -> Marks | None:
        return next((x for x in self.everyone if same_name(x.learner) == same_name(learner)), None)

    def add_columns(self, exercises: Iterable[Exercise]) -> None:
        columns = {each.id: each for each in self.columns}
        columns |= {each.id: Column(each.id, each.lesson, each.title) for each in exercises}
        lessons = [each.lesson for each in columns.values()]
        self.columns = sorted(columns.values(), key=lambda each: lessons.index(each.lesson))

    def add(self, new: Marks) -> Marks:
        """A new mark replaces an earlier one, unless the answer is just not there any more."""
        if not (marks := self.find(new.learner)):
            self.everyone.append(marks := Marks(new.learner, {}, []))
        kept = [
            id
            for id, mark in new.by_id.items()
            if not mark.attempted and id in marks.by_id and marks.by_id[id].attempted
        ]
        marks.by_id |= {id: mark for id, mark in new.by_id.items() if id not in kept}
        marks.notes = new.notes + ([KEPT.format(", ".join(kept))] if kept else [])
        return marks

    def add_class(self, names: Iterable[str], exercises: Sequence[Exercise]) -> None:
        """Whoever has no mark for one of these exercises has not handed it in."""
        for name in names:
            marks = self.find(name) or self.add(Marks(name, {}, [NOTHING]))
            for exercise in exercises:
                marks.by_id.setdefault(exercise.id, Mark(MarkStatus.MISSING))


def same_name(name: str) -> str:
    """A Mac spells a folder's accents another way, and people write `_` for a space."""
    return " ".join(unicodedata.normalize("NFC", name).casefold().replace("_", " ").split())


def read(page: str) -> Gradebook:
    """From a marks.html that is as report.page wrote it, in any release."""
    soup: Any = BeautifulSoup(page, "html.parser")
    by_id = {tag["id"]: tag for tag in soup.select("[id]")}
    groups, heads = (row.select("th[title]") for row in soup.select(".grid thead tr"))
    lessons = [group["title"] for group in groups for _ in range(int(group["colspan"]))]
    book = Gradebook(
        [Column(th.text, x, th["title"]) for th, x in zip(heads, lessons, strict=True)]
    )
    for number, row in enumerate(soup.select(".grid tbody tr"), start=1):
        heading = by_id.get(f"learner-{number}")
        after = heading and heading.find_next_sibling()
        notes = [item.text for item in after.select("li")] if after and after.name == "ul" else []
        marks = Marks((heading or row.th).text, {}, notes)
        for cell in row.select("td[title]"):
            id, status = cell["title"].split(": ")
            mark = marks.by_id[id] = Mark(MarkStatus(status), key=cell.get("data-key", ""))
            mark.conflict = tuple(json.loads(cell.get("data-conflict", '["", ""]')))
            if section := by_id.get(f"learner-{number}-{id}"):
                mark.file = section.small.text.removeprefix("in ")
                mark.message, mark.answer, *_ = *(pre.text for pre in section.select("pre")), ""
        book.everyone.append(marks)
    return book
