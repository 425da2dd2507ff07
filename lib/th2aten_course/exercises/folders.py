"""Relative paths: a file's own code starts from its folder, and an answer from the learner's."""

from contextlib import AbstractContextManager, chdir, nullcontext
from pathlib import Path
from typing import Any

from th2aten_course.exercises.file import Exercise

FOLDER = Path(__file__).resolve().parent  # of the course's exercises, which read no file


def in_folder_of(exercise: Exercise) -> AbstractContextManager[Any]:
    folder = exercise.file.path.parent
    return nullcontext() if folder == FOLDER else chdir(folder)


class InFolder:
    """Stands for a function, and runs it in `folder` whichever side calls it."""

    def __init__(self, function: Any, folder: Path) -> None:
        self.__wrapped__, self._folder = function, folder

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        with chdir(self._folder):
            return self.__wrapped__(*arguments, **options)

    def __getattr__(self, name: str) -> Any:
        return getattr(object.__getattribute__(self, "__wrapped__"), name)
