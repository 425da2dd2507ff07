"""The docs' examples run, their links lead somewhere, and their figures are the recordings'."""

import re
import runpy
from pathlib import Path

import pytest

from th2aten_cuda.programs.magic import cuda

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def test_the_readmes_cell_runs(capsys):
    cell = re.findall(r"(?s)```cuda\n%%cuda\n(.*?)```", (ROOT / "README.md").read_text("utf-8"))[0]
    cuda("", cell)
    assert capsys.readouterr().out.count("Hello") == 4


@pytest.mark.parametrize(
    "name", ["README.md", "docs/kernels.md", "docs/simulator.md", "docs/viewer.md"]
)
def test_examples_run(name):
    examples = re.findall(r"(?s)```python\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"))
    assert examples
    for example in examples:
        exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_tables_are_those_of_the_recordings(monkeypatch):
    monkeypatch.syspath_prepend(ROOT / "tools")
    figures = runpy.run_path(str(ROOT / "tools" / "update_figures.py"))
    for page in figures["PAGES"]:
        assert figures["updated"](page) == page.read_text("utf-8"), "run tools/update_figures.py"
