"""Sentences, tables and source code as a cell's output."""

import ast
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

from IPython.display import Markdown, display

from th2aten_check.bench.tables import markdown
from th2aten_course.files import PACKAGE
from th2aten_course.released import MOVED
from th2aten_cuda.files import KERNELS


def say(text: str) -> None:
    """Show Markdown, typically a sentence with figures computed into it."""
    display(Markdown(text))


def table(header: Sequence[object], rows: Iterable[Sequence[object]]) -> None:
    say(markdown(header, rows))


def tabulate(corner: str, rows: Mapping[Any, Mapping[Any, float]], form: str = ",.1f") -> None:
    """A table of numbers, given as {row: {column: number}}. `form` is their format."""
    columns = list(next(iter(rows.values())))
    cells = [[name, *(format(row[c], form) for c in columns)] for name, row in rows.items()]
    table([corner, *columns], cells)


def show_code(code: str, language: str = "cpp", caption: str = "") -> None:
    say(f"{caption}\n\n```{language}\n{code.strip()}\n```".lstrip())


def show_source(path: str, *names: str, folded: bool = False) -> None:
    """Show a file of the installed package, or only the definitions of `names` in it.

    `path` is as in the repository: "kernels/exp.cuh" or "lib/th2aten/ops/exp.py".
    """
    code, language = read_source(path, *names), "python" if path.endswith(".py") else "cpp"
    if folded:
        summary = f"<summary>Optional: the library's version, in <code>{path}</code></summary>"
        say(f"<details>{summary}\n\n```{language}\n{code.strip()}\n```\n\n</details>")
    else:
        show_code(code, language, f"`{path}`")


def read_source(path: str, *names: str) -> str:
    if len(names) == 1:
        path, *names = MOVED.get((path, *names), (path, *names))  # type: ignore[assignment]
    folders = {"kernels/": KERNELS, "lib/th2aten/": PACKAGE}
    found = [
        at / path.removeprefix(start) for start, at in folders.items() if path.startswith(start)
    ]
    if not found or not found[0].is_file():
        raise ValueError(f"There is no {path!r}; paths begin with kernels/ or lib/th2aten/")
    text = found[0].read_text(encoding="utf-8")
    if not names:
        return text
    parts = list(_python_parts(text) if path.endswith(".py") else cuda_parts(text))
    if missing := set(names) - {name for name, _ in parts}:
        known = ", ".join(dict.fromkeys(name for name, _ in parts))
        raise ValueError(f"{path} does not define {missing.pop()}; it has {known}")
    return "\n\n".join(
        dict.fromkeys(code for want in names for name, code in parts if name == want)
    )


def _python_parts(text: str) -> Iterator[tuple[str, str]]:
    lines = text.splitlines()
    for node in ast.parse(text).body:
        first = min(n.lineno for n in [node, *getattr(node, "decorator_list", [])])
        code = "\n".join(lines[first - 1 : node.end_lineno])
        if isinstance(node, ast.FunctionDef | ast.ClassDef):
            yield node.name, code
        elif isinstance(node, ast.Assign):
            for name in re.findall(r"\w+", ast.unparse(node.targets[0])):
                yield name, code


def cuda_parts(text: str) -> Iterator[tuple[str, str]]:
    """Each definition with the comment above it. They are set off by blank lines."""
    for code in re.split(r"\n\n(?=\S)", text):
        start = r"(?:struct|class) (?:alignas\(.*\) )?|__\w+__ .*?"
        pattern = rf"(?m)^(?:template <.*?> )?(?:{start})(\w+) ?[({{:]"
        for name in re.findall(pattern, code):
            yield name, code
