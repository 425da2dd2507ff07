"""What the lessons stand on: their set-up, GPU results with or without a GPU, and display."""

from th2aten.bench.plot import COLOURS, new_axes, note_source
from th2aten.bench.timing import measure
from th2aten.course.experiments import gbps, waits
from th2aten.course.fingerprint import kernel_text
from th2aten.course.lesson import Lesson
from th2aten.course.progress import progress
from th2aten.course.show import say, show_code, show_source, table, tabulate

__all__ = [
    "COLOURS",
    "Lesson",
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
