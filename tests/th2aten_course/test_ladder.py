"""Lesson 16's table of each step, on a machine with no GPU."""

import pytest

from th2aten import course
from th2aten_course import ladder as module
from th2aten_course.exercises import EXERCISES, answers
from th2aten_cuda.gpu import nvrtc

STEP = "coalesced"
SOLUTION = answers.define(EXERCISES[STEP], "solution")


@pytest.fixture
def ladder():
    return course.Ladder(course.Lesson("16_matmul", "cpu"))


def climb(ladder, answer, monkeypatch):
    """The table's rows by their first cell, and the notes."""
    rows, notes = {}, []
    monkeypatch.setattr(module, "table", lambda _, body: rows.update({r[0]: r[1:] for r in body}))
    monkeypatch.setattr(module, "say", notes.append)
    ladder.climb(STEP, answer)
    return rows, " ".join(notes)


def test_as_recorded_each_step_gains_and_the_last_nears_cublas(ladder):
    rates = [
        ladder.measured[name] for name, step in module.STEPS.items() if step.dtype.itemsize == 4
    ]
    assert rates == sorted(rates)
    assert rates[-1] > 0.7 * ladder.measured["cuBLAS, float32"]


def test_an_unknown_step_is_named(ladder):
    with pytest.raises(ValueError, match="no step 'tiles'"):
        ladder.estimate("tiles")


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_an_answer_gets_its_own_estimate_and_no_recorded_figure(ladder, monkeypatch):
    rows, _ = climb(ladder, SOLUTION.replace("float sum", "double sum"), monkeypatch)
    estimated, measured = map(float, rows["the solution"][:2])
    assert measured / 2 < estimated < measured * 2
    assert float(rows["yours"][0]) < estimated and rows["yours"][1:] == ["", ""]


@pytest.mark.slow
def test_a_wrong_answer_gets_no_row_and_a_renamed_lesson_no_recording(monkeypatch):
    ladder = course.Ladder(course.Lesson("my_copy", "cpu"))
    rows, notes = climb(ladder, SOLUTION.replace("k < inner", "k < 1"), monkeypatch)
    assert "yours" not in rows and "once it passes" in notes
    assert rows["the solution"][1:] == ["", ""]
