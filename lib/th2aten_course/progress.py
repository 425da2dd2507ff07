"""A learner's progress over the course, from a cell."""

from pathlib import Path

from IPython.core.getipython import get_ipython

from th2aten_course.exercises import EXERCISES
from th2aten_course.marking import marks, report, submission


def progress(folder: str | Path = ".") -> None:
    """Print which exercises pass, in the notebooks saved in `folder` and in the cells run here.

    >>> course.progress()
    """
    folder = Path(folder).expanduser().absolute()
    if not folder.is_dir():
        raise ValueError(f"{folder} is not a folder")
    work = submission.collect(folder, subfolders=False)
    shell = get_ipython()
    if shell and shell.history_manager:  # on Colab, a notebook is not among the machine's files
        ran = list(shell.history_manager.input_hist_raw[1:])
        work.notebooks.append(submission.NotebookCode("the cells run here", folder, ran))
    work.load_exercises()
    exercises = list(EXERCISES.values())
    print(report.progress(marks.mark_all([work], exercises)[0], exercises))
