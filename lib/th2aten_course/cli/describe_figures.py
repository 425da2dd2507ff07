"""Gives each figure its titles and axes as alternative text. `run` runs this file in the kernel."""

from typing import Any

from IPython.core.getipython import get_ipython


def describe(figure: Any, **_: object) -> tuple[dict[str, Any], dict[str, Any]]:
    parts = [figure.get_suptitle()]
    for ax in figure.axes:
        parts += [ax.get_title(side) for side in ("left", "center", "right")]
        if ax.get_xlabel() and ax.get_ylabel():
            parts.append(f"A plot of {ax.get_ylabel()} against {ax.get_xlabel()}")
    sentences = dict.fromkeys(" ".join(part.split()).rstrip(".") for part in parts if part)
    return {}, {"image/png": {"alt": ". ".join(sentences)}} if sentences else {}


if (shell := get_ipython()) and shell.display_formatter:
    bundles = shell.display_formatter.mimebundle_formatter
    bundles.for_type_by_name("matplotlib.figure", "Figure", describe)
