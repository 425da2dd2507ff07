"""The exercises that are known: the course's, in the order of the lessons, then any loaded."""

from pathlib import Path

from th2aten_course.exercises.file import Exercise, read
from th2aten_course.exercises.folders import FOLDER

EXERCISES: dict[str, Exercise] = {}


def load(path: str | Path) -> dict[str, Exercise]:
    """Add the exercises of a TOML file, in place of those from an earlier copy of it.

    Returns them by id. A mistake in the file at `path` raises a ValueError that names its line.

    >>> exercises.load("week1.toml")["reverse"].title
    """
    found = read(Path(path).expanduser())
    home = next(iter(found.values())).file.path
    earlier = {id for id, known in EXERCISES.items() if _is_copy(home, known.file.path)}
    for id in found:
        if id in EXERCISES and id not in earlier:
            other = EXERCISES[id].file.path.name
            raise found[id].file.error((id,), f"{other} has this id already. Choose another.")
    for id in earlier - found.keys():
        del EXERCISES[id]
    EXERCISES.update(found)
    return found


def _is_copy(new: Path, old: Path) -> bool:
    return new == old or (new.name == old.name and old.parent != FOLDER)


def find(id: str) -> Exercise:
    if not isinstance(id, str) or id not in EXERCISES:
        raise ValueError(f"There is no exercise {id!r:.40}. The ids are {', '.join(EXERCISES)}.")
    return EXERCISES[id]


for _path in sorted(FOLDER.glob("[!.]*.toml")):
    load(_path)
