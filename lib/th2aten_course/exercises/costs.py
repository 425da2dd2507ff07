"""What a right answer costs, beside its exercise's solution."""

import math

from th2aten_check.bench.tables import markdown
from th2aten_course.exercises import answers
from th2aten_course.exercises.budget import COUNTERS, spent
from th2aten_course.exercises.feedback import Feedback
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.folders import in_folder_of
from th2aten_course.exercises.grading import grade
from th2aten_cuda.simulator import Report


def comparison(exercise: Exercise, passed: Feedback) -> str:
    """A table in Markdown, for the case on which the solution touches the most memory."""
    with in_folder_of(exercise):
        solved = grade(exercise, answers.define(exercise, "solution"))
    if solved.problem:
        raise exercise.file.error((exercise.id, "solution"), f"it fails. {solved}")
    pairs = list(zip(passed.launches, solved.launches, strict=False))
    if not pairs:
        return ""
    (case, mine), (_, theirs) = max(pairs, key=lambda pair: spent(pair[1][1], "sectors"))
    rows = [
        [counter.label, f"{spent(mine, key):,}", f"{spent(theirs, key):,}"]
        for key, counter in COUNTERS.items()
        if key != "sectors" and (spent(mine, key) or spent(theirs, key))
    ]
    estimates = [_estimate(launch) for launch in (mine, theirs)]
    rows.append(["estimate for an H100, on a large input", *(speed for speed, _ in estimates)])
    rows.append(["held back by", *(limit for _, limit in estimates)])
    return markdown([f"simulated: {case}", "yours", "the solution"], rows)


def _estimate(launch: Report) -> tuple[str, str]:
    estimate = launch.estimate()
    speed = f"{'at most ' * bool(estimate.lacks)}{estimate.gbps:,.0f} GB/s"
    return "none" if math.isnan(estimate.gbps) else speed, estimate.limit
