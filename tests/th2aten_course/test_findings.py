"""A recorded finding knows its code: it notices an edit, and nothing else."""

import json
import linecache
import uuid

import pytest

from th2aten_course import findings, fingerprint
from th2aten_course import lesson as lesson_module

NOTICE = "not the result of your code"
CELL = '''
import numpy as np
import torch
from functools import partial
import th2aten as ta
from th2aten import course

lesson = course.Lesson("trial", "cpu", quick)
THREADS, REPEATS = 64, 1 if quick else 5
UNRELATED = "anything"
CODE = """
extern "C" __global__ void add(float* total, int n) {
  if (threadIdx.x < n) total[0] += 1;  // a race
}"""
kernels = {"sum": ta.RawKernel(course.kernel_text("types.cuh") + CODE, "add")}
double = ta.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")


def launch(where, n=8):
    """Add up."""
    total = torch.zeros(1, device=where)
    for _ in range(REPEATS):
        kernels["sum"]((1,), (THREADS,), (total, np.int32(n)))
    return f"{double(total).item():.0f}"


small = lambda: launch("cpu")
value = lesson.finding("sum", lambda: [launch("cuda") for _ in (1, 2)], simulate=lambda: small())
'''


def run(cell, names):
    """As IPython does, which keeps a cell's text where tracebacks can find it."""
    file = f"<cell {uuid.uuid4()}>"
    linecache.cache[file] = (len(cell), None, cell.splitlines(keepends=True), file)
    exec(compile(cell, file, "exec"), names)
    return names


@pytest.fixture
def said(monkeypatch):
    texts = []
    monkeypatch.setattr(lesson_module, "say", texts.append)
    return texts


@pytest.fixture
def recorded(tmp_path, monkeypatch):
    """The file of a lesson that consists of CELL."""
    monkeypatch.setattr(findings, "FOLDER", tmp_path)
    cell = CELL.partition("value =")[0] + 'experiment = lambda: [launch("cuda") for _ in (1, 2)]'
    names = run(cell, {"quick": False})
    code = {"sum": fingerprint.fingerprint(names["experiment"], names)}
    path = tmp_path / "trial.json"
    path.write_text(
        json.dumps({"label": "recorded on a card", "findings": {"sum": 7}, "code": code})
    )
    return path


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("// a race", "/* threads\n collide */"),
        ("total[0] += 1;", "total[ 0 ]+=1 ;\n\n"),
        ('"""Add up."""', "# Sums.\n"),
        ("(total, np.int32(n))", "(\n    total,\n    np.int32(n),\n)"),
        ('launch("cuda")', "launch('cuda')"),
        ("lambda: [", "\n    lambda: ["),
        ('"anything"', '"something else"'),
        ('launch("cpu")', 'launch("cpu", 4)'),
    ],
)
@pytest.mark.parametrize("quick", [False, True])
def test_what_changes_nothing_is_no_edit(old, new, quick, recorded, said):
    assert old in CELL
    names = run(CELL.replace(old, new), {"quick": quick})
    assert said == ["*No GPU here: this result was recorded on a card.*"]
    assert (names["value"], names["lesson"].label) == (7, "recorded on a card")


def test_a_change_in_the_library_is_no_edit(recorded, said, monkeypatch):
    monkeypatch.setattr(fingerprint, "source", lambda *names: "using u32 = unsigned;\n")
    run(CELL, {"quick": False})
    assert NOTICE not in said[0]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("+= 1", "+= 2", "`kernels`"),
        ("2 * x", "x + x", "`double`"),
        ("T y", "float32 y", "`double`"),
        ("= 64,", "= 32,", "`THREADS`"),
        ("n=8", "n=9", "`launch`"),
        ("torch.zeros", "torch.ones", "`launch`"),
        (":.0f", ":.1f", "`launch`"),
        ("in (1, 2)", "in (1, 2, 3)", "the experiment"),
    ],
)
def test_an_edit_is_named(old, new, named, recorded, said):
    cell = CELL.replace(old, new).replace(", simulate=lambda: small()", "")
    names = run(cell, {"quick": False})
    assert len(said) == 1 and NOTICE in said[0] and f"edited {named}," in said[0]
    assert names["value"] == 7 and "not your edit" in names["lesson"].label


def test_the_simulator_judges_an_edit(recorded, said):
    run(CELL.replace("+= 1", "+= 2"), {"quick": False})
    assert "total[0] += 2" in said[0] and "race" in said[0].lower()
    said.clear()
    run(CELL.replace("total[0] += 1;  // a race", "atomicAdd(total, 1);"), {"quick": False})
    assert "no fault" in said[0] and "estimate" in said[0].lower() and NOTICE in said[1]


def test_without_a_cells_text_its_kernels_are_still_compared(recorded, said):
    cell = CELL.replace(", simulate=lambda: small()", "")
    exec(cell, {"quick": False})
    exec(cell.replace("+= 1", "+= 2"), {"quick": False})
    assert [NOTICE in text for text in said] == [False, True]


def test_a_file_without_digests_still_works(recorded, said):
    recorded.write_text(json.dumps({"label": "recorded on a card", "findings": {"sum": 3}}))
    assert run(CELL, {"quick": False})["value"] == 3 and NOTICE not in said[0]


def test_a_lesson_with_no_findings_has_a_label():
    assert "H100" in lesson_module.Lesson("week1", "cpu").label
