"""Lesson 14's helpers: looking inside torch, and building against it."""

import pytest
import torch
from test_lessons import EDITED, run, stored, text_of

from th2aten_course import aten


def test_the_private_parts_of_torch_still_say_what_the_lesson_reads(monkeypatch):
    rows = []
    monkeypatch.setattr(aten, "table", lambda header, found: rows.extend(found))
    x = torch.ones(2)
    assert aten.keys(x) == ["AutocastCPU", "AutogradCPU", "ADInplaceOrView", "CPU"]
    aten.show_table([torch.ops.aten.exp.default, torch.ops.aten.exp_.default], ["ADInplaceOrView"])
    assert rows[0][1] == "falls through" and rows[0][2].startswith("ADInplaceOrViewType")
    assert aten.calls(lambda: 1 - x) == ["aten::rsub.Scalar"]
    with pytest.raises(ValueError, match="no entry 'rsub_'"):
        aten.show_entries("native_functions.yaml", "rsub_")


def test_without_a_compiler_it_says_what_to_install(monkeypatch):
    said = []
    monkeypatch.setattr(aten, "say", said.append)
    monkeypatch.setenv("CXX", "no-such-compiler")
    assert not aten.can_build()
    assert "apt install g++" in said[0]


@pytest.mark.slow
def test_without_a_compiler_the_lesson_shows_a_labelled_recording(tmp_path, monkeypatch):
    monkeypatch.setenv("CXX", "no-such-compiler")
    executed, problem = run(stored("14_todays_aten"), tmp_path, device="cpu", quick=True)
    assert not problem, problem
    text = text_of(executed)
    assert "Not built here" in text and EDITED not in text
    assert text.count("Not run here: this result was recorded on") == 8
