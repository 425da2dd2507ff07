"""Reading, digesting and writing notebook files."""

import hashlib
import json
import os
import re
import uuid
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from th2aten_course.cli.errors import UserError

Notebook = Any  # nbformat's NotebookNode: a dict whose keys are also attributes


def read(path: Path) -> Notebook:
    import nbformat

    with _reading(path) as saved:
        notebook = nbformat.convert(nbformat.reader.reads(json.dumps(saved)), 4)
        nbformat.validate(notebook, relax_add_props=True)
        return notebook


def read_cells(path: Path) -> Notebook:
    """Only the stamp and what was written in the cells, so that no fault in the rest matters."""
    with _reading(path) as saved:
        cells = [new_cell(c["cell_type"], "".join(c.get("source") or "")) for c in saved["cells"]]
        for cell, original in zip(cells, saved["cells"], strict=True):
            if cell.cell_type != "code" and original.get("attachments"):  # pasted pictures
                cell.attachments = original["attachments"]
        notebook = of(cells)
        notebook.metadata.th2aten = (saved.get("metadata") or {}).get("th2aten")
        return notebook


@contextmanager
def _reading(path: Path) -> Iterator[Any]:
    content = path.read_bytes()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # about cell ids, which nbformat fills in
            yield json.loads(content)  # which takes UTF-16 and a byte order mark
    except ImportError:
        raise
    except Exception as error:  # JSON of the wrong shape fails in many ways
        reason = f"it has no {error}" if type(error) is KeyError else str(error).split("\n")[0]
        raise UserError(f"{path} is not a notebook that can be read: {reason[:120]}") from None


def new_cell(kind: str, source: str) -> Notebook:
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_raw_cell

    return {"code": new_code_cell, "markdown": new_markdown_cell}.get(kind, new_raw_cell)(source)


def of(cells: list[Notebook]) -> Notebook:
    from nbformat import from_dict

    return from_dict({"cells": cells, "metadata": {}})


def code_of(notebook: Notebook) -> str:
    """All of its code, without comments."""
    code = "\n".join(cell.source for cell in notebook.cells if cell.cell_type == "code")
    return re.sub(r"#.*", "", code)


def write(path: Path, notebook: Notebook) -> None:
    import nbformat

    write_text(path, nbformat.writes(notebook) + "\n")


def write_text(path: Path, text: str) -> None:
    write_bytes(path, text.encode("utf-8"))


def write_bytes(path: Path, content: bytes) -> None:
    """Write a whole file or nothing, even if the disk fills up or the process is killed."""
    draft = path.with_name(f".{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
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
