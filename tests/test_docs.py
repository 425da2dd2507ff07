"""The docs' examples run, their links lead somewhere, and their figures are the recordings'."""

import json
import re
import runpy
from pathlib import Path

import pytest

from th2aten_check.bench import Recording
from th2aten_course.files import RECORDED

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


@pytest.mark.parametrize("name", ["README.md", "docs/kernels.md", "docs/simulator.md"])
def test_examples_run(name):
    (example,) = re.findall(r"(?s)```python\n(.*?)```", (ROOT / name).read_text(encoding="utf-8"))
    exec(example, {})


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_resolve(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text("utf-8").lower())
            assert anchor in [re.sub(r"[^\w -]", "", h).replace(" ", "-") for h in headings]


def test_tables_are_those_of_the_recordings():
    figures = runpy.run_path(str(ROOT / "docs" / "update_figures.py"))
    for page in figures["PAGES"]:
        assert figures["updated"](page) == page.read_text("utf-8"), "run docs/update_figures.py"


@pytest.mark.parametrize("card", ["H100", "H200"])
def test_every_missed_target_has_a_profile_from_that_card(card):
    recording = Recording.load(RECORDED / f"{card.lower()}.json")
    missed = runpy.run_path(str(ROOT / "docs" / "targets.py"))["missed"](card, recording)
    profile = json.loads((ROOT / "docs" / "profiles" / f"{card.lower()}.json").read_bytes())
    assert profile["hardware"] == recording.hardware
    layers = ["exp: 10,000, float32"] * ("small exp" in profile)
    assert set(missed) <= {*profile["cases"], *layers}, "run tools/profile_misses.py"
