"""Who is in a class: from what they handed in, and from a list."""

import csv
import os
import re
from collections.abc import Callable
from pathlib import Path

from th2aten_course.cli.errors import UserError
from th2aten_course.marking.gradebook import same_name
from th2aten_course.marking.report import encodable
from th2aten_course.marking.submission import ARCHIVES, NOTEBOOKS

HEADINGS = ("learner", "name", "student", "full name")


def handed_in(paths: list[Path], out: Path, warn: Callable[[str], None]) -> dict[str, list[Path]]:
    """What `class/*` brings, by learner, without its stray files and the marks from last time."""
    groups: dict[str, list[Path]] = {}
    names: dict[str, str] = {}
    for path in paths:
        if not path.exists():
            raise UserError(f"There is no folder {path}.")
        name = encodable(Path(os.path.abspath(path)).name)
        if not path.is_dir():
            suffix = next((x for x in (*NOTEBOOKS, ".tar.gz", *ARCHIVES) if _ends(name, x)), "")
            if not suffix:
                warn(f"{path} is left out: it is not a folder, a notebook or a zip file.")
                continue
            name = name[: -len(suffix)]
        elif name == "__MACOSX" or (_is(out, path) and not any(path.rglob("*.ipynb"))):
            continue
        elif out.resolve().is_relative_to(path.resolve()):
            raise UserError(f"--out {out} is within the learner's folder {path}. Choose another.")
        theirs = groups.setdefault(names.setdefault(same_name(name), name), [])
        if not any(path.samefile(other) for other in theirs):
            for other in theirs:  # ana.zip beside the folder ana is Ana's too
                if other.is_dir() == path.is_dir() and (
                    path.is_dir() or other.suffix == path.suffix
                ):
                    raise UserError(f"{other} and {path} have the same name. Rename one.")
            theirs.append(path)
    if not groups:
        raise UserError("Name one folder for each learner, for example: handed-in/*")
    return groups


def class_list(path: Path) -> list[str]:
    """A name on each line, or in a CSV file's first column."""
    try:
        lines = path.read_text(encoding="utf-8-sig").splitlines()
    except OSError as error:
        raise UserError(f"Cannot read the class list {path}: {error.strerror}.") from None
    except UnicodeError:
        lines = ["\0"]
    if any("\0" in line for line in lines):
        raise UserError(f"{path} is not UTF-8 text. Save it as that, or as CSV UTF-8.")
    if path.suffix.lower() == ".csv":
        separator = re.search(r"[,;\t]", re.sub(r'".*?"', "", "".join(lines[:1])) + ",")
        lines = ["".join(row[:1]) for row in csv.reader(lines, delimiter=separator[0])]  # type: ignore[index]
    names = [line.strip() for line in lines if line.strip()]
    names = names[1:] if names and same_name(names[0]) in HEADINGS else names
    if not names:
        raise UserError(f"The class list {path} holds no names.")
    return names


def _ends(name: str, suffix: str) -> bool:
    return name.lower().endswith(suffix) and len(name) > len(suffix)


def _is(out: Path, folder: Path) -> bool:
    return out.exists() and out.samefile(folder)
