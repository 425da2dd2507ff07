"""`th2aten calibrate`."""

import tempfile
from pathlib import Path
from typing import Annotated

import typer

from th2aten_check.bench import calibration
from th2aten_course.cli.errors import UserError
from th2aten_cuda.estimator.card import load_card
from th2aten_cuda.gpu.machine import choose_device


def calibrate(
    out: Annotated[Path, typer.Option(metavar="FILE", help="Write the card's rates here.")],
    force: Annotated[bool, typer.Option("--force", help="Replace an earlier such file.")] = False,
) -> None:
    """Measure this machine's GPU, so that ta.estimate(..., card=FILE) can speak of it anywhere."""
    out = out.expanduser()
    if out.exists():
        try:
            load_card(out.resolve())
        except ValueError:
            raise UserError(
                f"{out} is no card's file. It is left alone: choose another --out."
            ) from None
        if not force:
            raise UserError(f"{out} holds a card. Choose another --out, or add --force.")
    if choose_device("auto") != "cuda":
        raise UserError("calibrate measures a GPU, and none works here. `th2aten doctor` says why.")
    out.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=out.parent) as folder:
        typer.echo(
            "Measuring, for under a minute. Nothing else should use the GPU meanwhile.", err=True
        )
        card = calibration.calibrate()
        Path(folder, out.name).write_text(card.to_json(), encoding="utf-8")
        Path(folder, out.name).replace(out)
    peak = card.peak_gflops["float32"] / 1e3
    typer.echo(f"{card.name}: {card.copy_gbps:,.0f} GB/s, and {peak:.3g} TFLOP/s in float32.")
    typer.echo(f"Wrote {out}. Give it as ta.estimate(call, card={str(out)!r}).")
