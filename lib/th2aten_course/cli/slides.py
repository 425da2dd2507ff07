"""`th2aten slides`."""

from pathlib import Path
from typing import Annotated

import typer

from th2aten_course.cli import lessons, notebook, outline, results
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.notebook import Notebook
from th2aten_course.cli.options import Lessons


def slides(
    names: Lessons = None,
    out: Annotated[Path, typer.Option(metavar="FILE", help="The page to write.")] = Path(
        "slides.html"
    ),
    only: Annotated[
        str | None,
        typer.Option(metavar="IDS", help="The exercises to show, with commas. All by default."),
    ] = None,
    skip: Annotated[
        list[str] | None,
        typer.Option(metavar="WORDS", help="Leave out sections with this in their heading."),
    ] = None,
) -> None:
    """Make slides of the lessons and their stored outputs: one file, which needs no network."""
    from th2aten_course.cli import deck  # here, since nbconvert would slow down --help

    out = out.expanduser()
    if out.suffix.lower() != ".html":
        raise UserError(f"--out names the page to write, such as slides.html, and not {out}.")
    paths = lessons.find(names or [])
    sources = [notebook.read(path) for path in paths]
    ids = None if only is None else only.replace(",", " ").split()
    _check_names(sources, ids or [], skip or [])
    page = deck.render(out.stem, [outline.outline(source, ids, skip or []) for source in sources])
    results.prepare(out.parent, [out.name], paths)
    results.save_page(out, page)
    typer.echo(f"Slides: {out}")


def _check_names(sources: list[Notebook], ids: list[str], skip: list[str]) -> None:
    known = [id for source in sources for id in outline.exercise_ids(source)]
    for id in ids:
        if id not in known:
            raise UserError(
                f"--only: these lessons have no exercise {id!r}. "
                f"They have {', '.join(known) or 'none'}."
            )
    headings = [heading for source in sources for heading in outline.headings(source)]
    for words in skip:
        if not words.strip() or not any(outline.matches(words, heading) for heading in headings):
            raise UserError(f"--skip: no section of these lessons has {words!r} in its heading.")
