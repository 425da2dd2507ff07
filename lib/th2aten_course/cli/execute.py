"""Executing one notebook with papermill, and judging the result."""

import logging
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from th2aten_course.cli import notebook
from th2aten_course.cli.notebook import Notebook
from th2aten_course.cli.parameters import declared

_WIDGET = "application/vnd.jupyter.widget-view+json"
_WIDGET_STATE = "application/vnd.jupyter.widget-state+json"
_NEVER_EXPECTED = ("CellTimeoutError", "DeadKernelError", "KeyboardInterrupt")


def execute(
    source: Notebook,
    parameters: dict[str, object],
    *,
    cwd: Path,
    cell_timeout: int,
    on_progress: Callable[[int, int], object],
) -> Notebook:
    """Return the executed copy, as far as it got. `failure` says whether it passed."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)  # the caller reports failures
    import papermill
    from nbclient.exceptions import CellTimeoutError, DeadKernelError
    from nbformat.v4 import new_output

    notebook.clear(source)
    names = declared(source)
    describer = str(Path(__file__).with_name("describe_figures.py"))
    # papermill returns nothing after a failure, so hooks keep hold of the copy that it fills.
    executed = current = None

    def on_start(notebook: Notebook) -> None:
        nonlocal executed
        executed = notebook

    def on_cell(cell: Notebook, cell_index: int) -> None:
        nonlocal current
        current = cell if cell.cell_type == "code" else current
        on_progress(cell_index, len((executed or source).cells))

    try:
        papermill.execute_notebook(
            source,
            None,
            {name: value for name, value in parameters.items() if name in names},
            cwd=cwd,
            progress_bar=False,
            execution_timeout=cell_timeout,
            iopub_timeout=60,  # the default, 4 s to deliver a figure, is short for a busy machine
            extra_arguments=[
                "--IPKernelApp.log_level=CRITICAL",
                f"--IPKernelApp.code_to_run=__import__('runpy').run_path({describer!r});",
            ],
            on_notebook_start=on_start,
            on_cell_start=on_cell,
        )
    except papermill.PapermillExecutionError:
        pass  # it is among the cell's outputs
    except (CellTimeoutError, RuntimeError) as error:
        if current is None:
            raise ChildProcessError(f"The notebook's kernel did not start: {error}") from None
        if isinstance(error, CellTimeoutError):
            why = f"the cell was still running after {cell_timeout} s (see --cell-timeout)"
        elif isinstance(error, DeadKernelError):
            why = "Python stopped: it crashed, ran out of memory or was told to exit"
        else:
            raise
        name = type(error).__name__
        # Stopping a busy kernel interrupts it, which would read as if the user had pressed Ctrl-C.
        current.outputs = [o for o in current.outputs if o.get("ename") != "KeyboardInterrupt"]
        current.outputs.append(
            new_output("error", ename=name, evalue=why, traceback=[f"{name}: {why}"])
        )
    _tidy(executed)
    return executed


def failure(executed: Notebook) -> str | None:
    """Why the notebook failed, or None if every cell ran without an error.

    papermill's own verdict is not enough: it takes sys.exit(0), which skips the rest, for success.
    A cell tagged `skip-execution` need not run, and one tagged `raises-exception` may raise.
    """
    code = [cell for cell in executed.cells if cell.cell_type == "code" and cell.source.strip()]
    for number, cell in enumerate(code, start=1):
        if notebook.has_tag(cell, "skip-execution"):
            continue
        errors = [output for output in cell.outputs if output.output_type == "error"]
        if notebook.has_tag(cell, "raises-exception"):
            errors = [error for error in errors if error.ename in _NEVER_EXPECTED]
        if errors or cell.execution_count is None:
            lines = cell.source.strip().splitlines()
            shown = "".join(f"    {line}\n" for line in lines[:6])
            shown += "    ...\n" if len(lines) > 6 else ""
            why = f"{errors[0].ename}: {errors[0].evalue}" if errors else "The cell did not run."
            return f"code cell {number} of {len(code)}:\n{shown}{why}"
    return None


def _tidy(executed: Notebook) -> None:
    widgets = executed.metadata.get("widgets", {}).get(_WIDGET_STATE, {}).get("state", {})
    executed.cells = [
        cell for cell in executed.cells if not notebook.has_tag(cell, "papermill-error-cell-tag")
    ]
    for cell in executed.cells:
        if cell.cell_type == "code":
            cell.outputs = _join_streams(_without_widgets(cell.outputs, widgets))
    notebook.strip_metadata(executed)


def _without_widgets(outputs: list[Notebook], widgets: dict[str, Any]) -> Iterator[Notebook]:
    """A widget needs a live kernel. Keep the figures, text and errors that it was showing."""
    from nbformat import from_dict
    from nbformat.v4 import new_output

    def shown_by(model: str) -> Iterator[Notebook]:
        state = widgets.get(model.removeprefix("IPY_MODEL_"), {}).get("state", {})
        yield from _without_widgets(from_dict(state.get("outputs", [])), widgets)
        for child in state.get("children", []):
            yield from shown_by(child)

    for output in outputs:
        if _WIDGET in output.get("data", {}):
            note = "(Run this notebook in JupyterLab to use the controls.)"
            yield new_output("display_data", {"text/plain": note})
            yield from shown_by(output.data[_WIDGET]["model_id"])
        else:
            yield output


def _join_streams(outputs: Iterator[Notebook]) -> list[Notebook]:
    """Printed text arrives in pieces that differ from run to run. So does a progress line."""
    joined: list[Notebook] = []
    for output in outputs:
        if joined and output.output_type == "stream" and joined[-1].get("name") == output.name:
            joined[-1].text += output.text
        else:
            joined.append(output)
    for output in joined:
        if output.output_type == "stream":
            output.text = re.sub(r"(?m)^.*\r(?!\r*\n)", "", output.text)
    return [output for output in joined if output.get("text") != ""]
