"""Reading, fingerprinting and writing notebook files."""

import hashlib
import json
import uuid
import warnings
from pathlib import Path
from typing import Any

from th2aten_course.cli.errors import UserError

Notebook = Any  # nbformat's NotebookNode: a dict whose keys are also attributes


def read(path: Path) -> Notebook:
    import nbformat

    content = path.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about cell ids, which nbformat fills in
            text = json.dumps(json.loads(content))  # which takes UTF-16 and a byte order mark
            notebook = nbformat.convert(nbformat.reader.reads(text), 4)
            nbformat.validate(notebook, relax_add_props=True)
    except Exception as error:  # nbformat fails in many ways on JSON of the wrong shape
        reason = str(error).partition("\n")[0][:120]
        raise UserError(f"{path} is not a notebook that can be read: {reason}") from None
    return notebook


def write(path: Path, notebook: Notebook) -> None:
    import nbformat

    write_text(path, nbformat.writes(notebook) + "\n")


def write_text(path: Path, text: str) -> None:
    """Write a whole file or nothing, even if the disk fills up or the process is killed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        draft.write_text(text, encoding="utf-8", newline="\n")
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode("utf-8")).hexdigest()[:16]


def source_digest(notebook: Notebook) -> str:
    """Changes with the text or code of any cell, and with nothing else."""
    return digest([(cell.cell_type, cell.source) for cell in notebook.cells])


def stamp_of(notebook: Notebook) -> dict[str, Any]:
    """What `lab` or `run` noted in a notebook that it wrote. JupyterLab keeps it on saving."""
    stamp = notebook.metadata.get("th2aten")
    return stamp if isinstance(stamp, dict) else {}


def clear(notebook: Notebook) -> None:
    """Remove the outputs."""
    for cell in notebook.cells:
        if cell.cell_type == "code":
            cell.outputs, cell.execution_count = [], None
    strip_metadata(notebook)


def strip_metadata(notebook: Notebook) -> None:
    """Remove what ties a notebook to one run on one machine: paths, timings, widget state."""
    for key in ("papermill", "widgets", "th2aten"):
        notebook.metadata.pop(key, None)
    notebook.metadata.kernelspec = {
        "name": "python3",
        "display_name": "Python 3 (ipykernel)",
        "language": "python",
    }
    for cell in notebook.cells:
        cell.metadata.pop("papermill", None)
        cell.metadata.pop("execution", None)
        if not cell.metadata.get("tags"):
            cell.metadata.pop("tags", None)


def has_tag(cell: Notebook, tag: str) -> bool:
    return tag in cell.metadata.get("tags", [])
