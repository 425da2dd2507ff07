"""Sentences, tables and source code as a cell's output."""

import inspect
import math
import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from IPython.display import Markdown, display

from th2aten_check.bench.tables import markdown
from th2aten_cuda.files import CUDA_FILES


def say(text: str) -> None:
    """Show Markdown, typically a sentence with figures computed into it."""
    display(Markdown(text))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    say(markdown(header, rows))


def tabulate(corner: str, rows: Mapping[Any, Mapping[Any, float]], form: str = ",.1f") -> None:
    """A table of numbers, given as {row: {column: number}}. `form` is their format."""

    def shown(number: float) -> str:
        return "–" if math.isnan(number) else format(number, form)

    columns = list(next(iter(rows.values())))
    cells = [[name, *(shown(row[c]) for c in columns)] for name, row in rows.items()]
    table([corner, *columns], cells)


def show_code(code: str, language: str = "cpp", caption: str = "") -> None:
    say(f"{caption}\n\n```{language}\n{code.strip()}\n```".lstrip())


def show_source(where: str | Callable[..., Any], *names: str, folded: bool = False) -> None:
    """Show some of the library's source, with `folded` behind a line to click on.

    `where` is the name of a CUDA file, and `names` picks definitions from it. Or it is a Python
    function, which is shown with the rest of its file.

        show_source("exp.cuh", "exp_op")
        show_source(ta.exp)
    """
    if isinstance(where, str):
        file, code, language = where, _cuda_source(where, names), "cpp"
    else:
        path = Path(inspect.getfile(inspect.unwrap(where)))
        file, code, language = path.name, path.read_text(encoding="utf-8"), "python"
    if folded:
        summary = f"<summary>Optional: the library's version, in <code>{file}</code></summary>"
        say(f"<details>{summary}\n\n```{language}\n{code.strip()}\n```\n\n</details>")
    else:
        show_code(code, language, f"`{file}`")


def _cuda_source(file: str, names: Sequence[str]) -> str:
    if file not in CUDA_FILES:
        raise ValueError(f"There is no {file!r}. The files are {', '.join(sorted(CUDA_FILES))}.")
    text = CUDA_FILES[file].read_text(encoding="utf-8")
    parts = list(cuda_parts(text))
    if missing := set(names) - {name for name, _ in parts}:
        known = ", ".join(dict.fromkeys(name for name, _ in parts))
        raise ValueError(f"{file} does not define {missing.pop()}; it has {known}")
    picked = dict.fromkeys(code for wanted in names for name, code in parts if name == wanted)
    return "\n\n".join(picked) if names else text


def cuda_parts(text: str) -> Iterator[tuple[str, str]]:
    """Each definition with the comment above it. They are set off by blank lines."""
    for code in re.split(r"\n\n(?=\S)", text):
        start = r"(?:struct|class) (?:alignas\(.*\) )?|__\w+__ .*?"
        pattern = rf"(?m)^(?:template <.*?> )?(?:{start})(\w+) ?[({{:]"
        for name in re.findall(pattern, code):
            yield name, code
