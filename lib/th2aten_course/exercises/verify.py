"""Verifies an exercise: its solution passes, and its stub does not."""

from th2aten_course.exercises import answers
from th2aten_course.exercises.feedback import Feedback, WrongAnswer
from th2aten_course.exercises.file import Exercise
from th2aten_course.exercises.folders import in_folder_of
from th2aten_course.exercises.grading import grade


def verify_exercise(exercise: Exercise) -> Feedback:
    """Return what the check says of the stub, or raise an ExerciseFileError."""
    with in_folder_of(exercise):  # both answers are the file's own code
        return _verify(exercise)


def _verify(exercise: Exercise) -> Feedback:
    id, file = exercise.id, exercise.file
    stub, solution = (answers.define(exercise, key) for key in ("stub", "solution"))
    try:
        answers.require_same_kind(exercise, solution, stub)
    except WrongAnswer as error:
        raise file.error((id, "solution"), f"it does not fit the stub. {error}") from None
    if answers.is_untouched(solution, stub):
        raise file.error((id, "solution"), "a check would take it for the stub. Make them differ.")
    if (feedback := grade(exercise, solution, try_suspects=True)).problem:
        raise file.error((id, "solution"), f"it fails the check.\n{feedback}")
    if not (feedback := grade(exercise, stub)).problem:
        raise file.error((id, "stub"), "it passes every case. Add a case that it gets wrong.")
    return feedback
