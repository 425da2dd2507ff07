"""Proves an exercise: its solution passes, and its stub does not."""

from th2aten_course.exercises import answers
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.judge import judge
from th2aten_course.exercises.verdict import Verdict, WrongAnswer


def verify(exercise: Exercise) -> Verdict:
    """Return what the check says of the stub, or raise a Mistake."""
    id, mistake = exercise.id, exercise.file.mistake
    stub, solution = (answers.define(exercise, key) for key in ("stub", "solution"))
    try:
        answers.same_form(exercise, solution, stub)
    except WrongAnswer as error:
        raise mistake((id, "solution"), f"it does not fit the stub. {error}") from None
    if answers.is_untouched(solution, stub):
        raise mistake((id, "solution"), "a check would take it for the stub. Make them differ.")
    if (verdict := judge(exercise, solution, try_suspects=True)).problem:
        raise mistake((id, "solution"), f"it fails the check.\n{verdict}")
    if not (verdict := judge(exercise, stub)).problem:
        raise mistake((id, "stub"), "it passes every case. Add a case that it gets wrong.")
    return verdict
