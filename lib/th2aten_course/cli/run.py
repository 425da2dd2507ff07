"""`th2aten run`."""

import importlib
import tempfile
import time
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.markup import escape
from rich.progress import BarColumn, MofNCompleteColumn, Progress, TimeElapsedColumn

from th2aten_course import files
from th2aten_course.cli import book, copies, lessons, notebook, pages, parameters, results
from th2aten_course.cli import refresh as stored
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.execute import execute, failure
from th2aten_course.cli.kernelspec import own_kernel
from th2aten_course.cli.notebook import Notebook
from th2aten_course.cli.options import Device, Lessons, choose_device_in_subprocess


class ExerciseMode(StrEnum):
    learn = "learn"
    strict = "strict"
    solutions = "solutions"


def run(
    names: Lessons = None,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Where the executed notebooks go.")
    ] = None,
    device: Device = "auto",
    quick: Annotated[bool, typer.Option("--quick", help="Use small sizes.")] = False,
    exercises: Annotated[
        ExerciseMode,
        typer.Option(
            case_sensitive=False,
            help="learn passes over unanswered exercises, strict fails on them, "
            "solutions puts the answers in, and into the pages.",
        ),
    ] = ExerciseMode.learn,
    html: Annotated[bool, typer.Option("--html", help="Also write a handout in HTML.")] = False,
    cell_timeout: Annotated[
        int, typer.Option(min=0, metavar="SECONDS", help="Time limit for each cell, 0 for none.")
    ] = 600,
    refresh: Annotated[
        bool,
        typer.Option("--refresh", help="For maintainers: store a GPU's outputs in the checkout."),
    ] = False,
) -> None:
    """Execute lessons. Fails unless every cell ran and every check held."""
    if out is None and (html or not refresh):
        raise UserError("Say where the results go, for example: --out results")
    out = out and out.expanduser()
    paths = lessons.find(names or [])
    if refresh:
        if device == "cpu" or quick or exercises != ExerciseMode.learn:
            raise UserError(
                "--refresh stores full GPU runs with the exercises unanswered. "
                "Leave out --device cpu, --quick and --exercises."
            )
        stored.check_request(paths)
    asked, device = device, choose_device_in_subprocess("cuda" if refresh else device)
    sources, failures = _read(paths, asked, quick, exercises)
    if out:
        _prepare(out, list(sources), html)

    typer.echo(f"Running on {'the GPU' if device == 'cuda' else 'the CPU'}.")
    values: dict[str, object] = {"device": device, "quick": quick, "exercises": exercises.value}
    for name in failures:
        typer.echo(f"{typer.style('FAILED', fg='red')}  {name}  (not run)")
    for path, source in sources.items():
        start = time.monotonic()
        with tempfile.TemporaryDirectory(prefix="th2aten-", ignore_cleanup_errors=True) as scratch:
            # The course's lessons get an empty folder. Other notebooks may need their neighbours.
            cwd = Path(scratch) if path.parent.samefile(files.NOTEBOOKS) else path.parent
            record = Path(scratch, "findings")
            try:
                variables = {"TH2ATEN_RECORD": str(record)} if refresh else {}
                if refresh:
                    record.mkdir()
                if asked == "cpu" and "device" not in parameters.declared(source):
                    variables["CUDA_VISIBLE_DEVICES"] = "-1"
                with own_kernel(**variables):
                    executed = _with_progress(path.stem, source, values, cwd, cell_timeout)
                parameters.load_exercises(executed, cwd)
                problem = failure(executed) or parameters.unchecked(executed, exercises)
                if refresh and not problem:
                    stored.store(path, executed, record)
                if exercises == ExerciseMode.solutions:
                    book.keep_solutions(executed)
                if out:
                    results.save_notebook(out / path.name, executed)
            except UserError as error:
                problem = str(error)
        if problem:
            failures[path.stem] = problem
        verdict = typer.style("FAILED", fg="red") if problem else typer.style("passed", fg="green")
        typer.echo(f"{verdict}  {path.stem}  ({time.monotonic() - start:.0f} s)")

    for name, problem in failures.items():
        typer.echo(f"\n{typer.style(name, fg='red', bold=True)}: {problem}", err=True)
    typer.echo(f"\n{len(paths) - len(failures)} of {len(paths)} passed.")
    if refresh:
        typer.echo(f"Those that passed are stored in {files.NOTEBOOKS}")
    if out:
        typer.echo(f"Executed notebooks: {out}")
    if out and html:
        for name, page in pages.render(results.own_notebooks(out)).items():
            results.save_page(out / name, page)
        typer.echo(f"Pages: {out / pages.INDEX}.html")
    raise typer.Exit(1 if failures else 0)


def _read(
    paths: list[Path], device: str, quick: bool, exercises: str
) -> tuple[dict[Path, Notebook], dict[str, str]]:
    """The notebooks that can be run as asked and, by name, why the others cannot."""
    sources, failures = {}, {}
    for path in paths:
        try:
            source = notebook.read(path)
            parameters.require(source, device, quick, exercises)
            sources[path] = source
        except (UserError, OSError) as error:
            failures[path.stem] = str(error)
    if not sources:
        raise UserError("\n".join(f"{name}: {why}" for name, why in failures.items()))
    if exercises != ExerciseMode.learn and not any(
        "exercises" in parameters.declared(source) or copies.lesson_of(source)
        for source in sources.values()
    ):
        raise UserError(f"--exercises {exercises} cannot take effect: no notebook has exercises.")
    return sources, failures


def _prepare(out: Path, inputs: list[Path], html: bool) -> None:
    names = [path.name for path in inputs]
    if html:
        # If a library is missing, say so before the long wait.
        importlib.import_module("th2aten_course.cli.formulas")
        stems = {*(path.stem for path in inputs), *results.own_notebooks(out)}
        own = {pages.INDEX, *pages.appendices()}
        for stem in own & set(map(str.lower, stems)):
            raise UserError(f"--html writes its own {stem}.html. Rename {stem}.ipynb.")
        names += [f"{stem}.html" for stem in sorted(stems | own)]
    results.prepare(out, names, inputs)


def _with_progress(
    name: str, source: Notebook, values: dict[str, object], cwd: Path, cell_timeout: int
) -> Notebook:
    console = Console(stderr=True)
    columns = "{task.description}", BarColumn(), MofNCompleteColumn(), "cells", TimeElapsedColumn()
    with Progress(
        *columns, console=console, transient=True, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task(escape(name), total=None)
        return execute(
            source,
            values,
            cwd=cwd,
            cell_timeout=cell_timeout,
            on_progress=lambda done, total: bar.update(task, completed=done, total=total),
        )
