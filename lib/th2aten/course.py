"""What the lessons stand on: their set-up, GPU results with or without a GPU, and display."""

import sys

from th2aten_check.bench.plot import COLOURS, new_axes, note_source
from th2aten_check.bench.timing import measure
from th2aten_course import aten, exercises
from th2aten_course.editions import MissingModuleHint
from th2aten_course.experiments import (
    before_and_after,
    compiled,
    curand_generators,
    gbps,
    preprocess,
    resident_threads,
    waits,
)
from th2aten_course.explorer import Explorer
from th2aten_course.fingerprint import kernel_text
from th2aten_course.ladder import Ladder
from th2aten_course.lesson import Lesson
from th2aten_course.pictures import charts, cooperation, layouts, ptx, randomness, timeline
from th2aten_course.progress import progress
from th2aten_course.show import say, show_code, show_source, table, tabulate
from th2aten_course.threads import who_wrote

__all__ = [
    "COLOURS",
    "Explorer",
    "Ladder",
    "Lesson",
    "aten",
    "before_and_after",
    "charts",
    "compiled",
    "cooperation",
    "curand_generators",
    "exercises",
    "gbps",
    "kernel_text",
    "layouts",
    "measure",
    "new_axes",
    "note_source",
    "preprocess",
    "progress",
    "ptx",
    "randomness",
    "resident_threads",
    "say",
    "show_code",
    "show_source",
    "table",
    "tabulate",
    "timeline",
    "waits",
    "who_wrote",
]

# An older copy of a lesson that imports a module which is gone learns of `th2aten upgrade`.
__path__: list[str] = []  # or Python would ask no finder about th2aten.course.anything
sys.meta_path.append(MissingModuleHint)
