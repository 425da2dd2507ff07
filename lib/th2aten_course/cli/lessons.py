"""Finding lessons by the names that people type."""

from pathlib import Path

from th2aten_course import files
from th2aten_course.cli.errors import UserError


def all_lessons() -> list[Path]:
    lessons = sorted(files.NOTEBOOKS.glob("[0-9][0-9]_*.ipynb"))
    if not lessons:
        raise UserError(f"There are no lessons in {files.NOTEBOOKS}. Reinstall th2aten.")
    return lessons


def find(names: list[str]) -> list[Path]:
    """The notebooks meant by lesson names and paths, each once. No name means every lesson."""
    found = [path for name in names for path in _find_one(name)] if names else all_lessons()
    by_name: dict[str, Path] = {}
    for path in found:
        first = by_name.setdefault(path.stem.casefold(), path)
        if first is not path and not first.samefile(path):
            raise UserError(
                f"{first} and {path} would be written to the same file. "
                "Run them apart, each with its own --out."
            )
    return list(by_name.values())


def means(name: str, lesson: str) -> bool:
    """Whether `name` is a way to type `lesson`: for 04_exp, also exp, 04 and 4."""
    typed = name.lower().removesuffix(".ipynb").replace("-", "_").strip("_ ")
    whole = lesson.lower().replace("-", "_")
    number, _, topic = whole.partition("_")
    return typed == whole or (number.isdecimal() and typed in (topic, number, str(int(number))))


def notebooks_in(folder: Path) -> list[Path]:
    """Without hidden files, such as the ._ twin that macOS leaves beside each file."""
    return sorted(path for path in folder.glob("[!.]*.ipynb") if not path.is_dir())


def _find_one(name: str) -> list[Path]:
    path = Path(name).expanduser()
    if path.suffix == ".ipynb" and path.is_file():
        return [path]
    if name == path.name:
        for lesson in all_lessons():
            if means(name, lesson.stem):
                return [lesson]
    if name and path.is_dir() and (inside := notebooks_in(path)):
        return inside
    known = ", ".join(lesson.stem for lesson in all_lessons())
    raise UserError(
        f"{name!r} is not a lesson, an .ipynb file or a folder of them. The lessons are {known}."
    )
