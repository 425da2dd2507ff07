"""What the lessons stand on: their set-up, GPU results with or without a GPU, and display."""

from th2aten_check.bench.plot import COLOURS, new_axes, note_source
from th2aten_check.bench.timing import measure
from th2aten_course import exercises
from th2aten_course.experiments import gbps, waits
from th2aten_course.fingerprint import kernel_text
from th2aten_course.lesson import Lesson
from th2aten_course.progress import progress
from th2aten_course.show import say, show_code, show_source, table, tabulate

__all__ = [
    "COLOURS",
    "Lesson",
    "exercises",
    "gbps",
    "kernel_text",
    "measure",
    "new_axes",
    "note_source",
    "progress",
    "say",
    "show_code",
    "show_source",
    "table",
    "tabulate",
    "waits",
]
