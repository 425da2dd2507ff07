"""`th2aten bench`."""

import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

import typer
from rich.console import Console
from rich.progress import Progress
from rich.table import Table

from th2aten_check.bench.recording import Recording, case_name
from th2aten_course.bench import tables
from th2aten_course.bench.sweep import Job, select, sweep
from th2aten_course.cli.errors import UserError
from th2aten_course.cli.options import Device
from th2aten_cuda.gpu.machine import choose_device


def bench(
    ops: Annotated[
        list[str] | None,
        typer.Argument(
            metavar="[OP]...",
            help="exp, rsub, equal, bernoulli, geometric, pointwise, reduction, or all.",
        ),
    ] = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Write the recording here, as JSON.")
    ] = None,
    device: Device = "auto",
    quick: Annotated[
        bool, typer.Option("--quick", help="Contiguous float32 only, at a few sizes.")
    ] = False,
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier recording.")] = False,
) -> None:
    """Measure every rung beside torch, CuPy and the memory's ceilings."""
    device = choose_device(device)
    found = None
    try:
        jobs = select([op for op in ops or [] if op != "all"], device, quick)
        if out:
            out = out.expanduser()
            found = _contents(out)
            _prepare(out, force)
    except ValueError as error:
        raise UserError(str(error)) from None

    left_out: dict[str, str] | None = {} if device == "cuda" and not quick else None
    recording = sweep(jobs, device, quick=quick, not_compiled=left_out, progress=_progress)
    written = out and _save(recording, out, found)
    typer.echo(f"At the largest size, {recording.label}; {recording.software}.")
    typer.echo(recording.describe_ceilings())
    for case, why in (left_out or {}).items():
        typer.echo(f"torch.compile was left out of {case}: {why}")
    for wall, title in (False, "GB/s"), (True, "µs a call"):
        header, rows = tables.summary(recording, wall)
        table = Table(*header, title=title, title_justify="left", box=None, pad_edge=False)
        for column in table.columns[3:]:
            column.justify = "right"
        for row in rows:
            table.add_row(*(cell.replace("⁶", "^6") for cell in row))  # for Windows' code pages
        if rows:
            Console(width=160).print(table)  # at any width: rich would cut figures short
    if written != out:
        raise UserError(f"{out} was written meanwhile, and is left alone. Wrote {written} instead.")
    if out:
        typer.echo(f"Wrote {out}")


def _contents(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None


def _save(recording: Recording, out: Path, found: bytes | None) -> Path:
    """Write to `out` if it still holds what was `found` there, or else to a free name beside it."""
    target, number = out, 1
    while found is None or target != out or _contents(out) != found:
        try:
            target.touch(exist_ok=False)
            break
        except FileExistsError:
            number += 1
            target = out.with_stem(f"{out.stem}-{number}")
    recording.save(target)
    return target


def _prepare(out: Path, force: bool) -> None:
    """Find out now, and not after minutes of measuring, whether `out` can be written."""
    if out.exists():
        try:
            Recording.load(out)
        except ValueError as error:
            raise UserError(f"{error}. It is left alone: choose another --out.") from None
        if not force:
            raise UserError(f"{out} holds a recording. Choose another --out, or add --force.")
    out.parent.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=out.parent).close()


def _progress(jobs: Sequence[Job]) -> Iterator[Job]:
    # No refreshing thread: it would take turns with the calls that are being timed.
    with Progress(auto_refresh=False, transient=True, console=Console(stderr=True)) as bar:
        task = bar.add_task("", total=len(jobs))
        for done, (case, dtype) in enumerate(jobs):
            text = case_name(case.op, case.name, dtype)
            bar.update(task, completed=done, description=text, refresh=True)
            if not bar.console.is_terminal:
                typer.echo(f"[{done + 1}/{len(jobs)}] {text}", err=True)
            yield case, dtype
