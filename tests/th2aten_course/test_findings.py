"""A recording is given only to the code that it was made for."""

import json
import math
import re

import pytest
from edit_sweep import run_cell

from th2aten_course import findings, fingerprint

RECALLED = "*No GPU here: this result was recorded on a card.*"
CELL = '''
import numpy as np
import torch
from functools import partial
import th2aten as ta
from th2aten import course

lesson = course.Lesson("trial", "cpu", quick)
device = lesson.device
THREADS, UNRELATED = 64, "anything"
CODE = """
extern "C" __global__ void add(float* total, int n) {
  if (threadIdx.x < n) total[0] += 1;  // a race
}"""
kernels = {"sum": ta.RawKernel(course.kernel_text("types.cuh") + CODE, "add")}
double = ta.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice", options=("-DONE",))
START = 0.0
start = torch.full((1,), START)
start.apply_(lambda v: v * 1)
WAYS = {"a way": torch.abs, "other": partial(max, "cuda"), "where": device}
torch.backends.cuda.matmul.allow_tf32 = False


def launch(where, n=8):
    """Add up."""
    total = WAYS["a way"](start).to(where)
    kernels["sum"]((1,), (THREADS,), (total, np.int32(n)))
    return f"{double(total).item():.0f}"


experiment = lambda: [launch(device) for _ in (1, 2)]
'''
# As release 24fcef0 stored them: the digests of FIRST's experiment.
FIRST = """
import th2aten as ta
from th2aten import course

lesson = course.Lesson("trial", "cpu")
N, kernel = 4, ta.ElementwiseKernel("T x", "T y", "y = 2 * x", "twice")
experiment = lambda: kernel(N, "cuda")
"""
FIRST_DIGESTS = {
    "the experiment": {"python": "3e0d99e66330"},
    "N": {"numbers": "4b227777d4dd"},
    "kernel": {"text": "c04acb70e496"},
}


@pytest.fixture
def said(monkeypatch):
    texts = []
    monkeypatch.setattr(findings, "say", texts.append)
    return texts


@pytest.fixture
def store(tmp_path, monkeypatch):
    monkeypatch.setattr(findings, "FOLDER", tmp_path)

    def write(**more):
        stored = {"label": "recorded on a card", "findings": {"sum": 7}, **more}
        (tmp_path / "trial.json").write_text(json.dumps(stored))

    return write


@pytest.fixture
def recorded(store):
    """CELL's finding, as a machine whose device is "cuda" stores it."""
    names = run_cell(CELL, {"quick": False})
    names["WAYS"]["where"] = fingerprint.DEVICES["cuda"]
    store(code={"sum": fingerprint.fingerprint(names["experiment"], names)})


def find(*cells, quick=False, **options):
    names = {"quick": quick, "options": options}
    for cell in *cells, 'value = lesson.finding("sum", experiment, **options)':
        run_cell(cell, names)
    return names["value"], names["lesson"].label_of("sum")


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("", ""),
        ("// a race", "/* threads\n collide */"),
        ("total[0] += 1;", "total[ 0 ]+=1 ;\n\n"),
        ('"""Add up."""', "# Sums.\n"),
        ("(total, np.int32(n))", "(\n    total,\n    np.int32(n),\n)"),
        ('"cuda"', "'cuda'"),
        ('"anything"', '"something else"'),
        ("import partial", "import cache, partial"),
        ("\nWAYS =", "\nta.exp_(torch.ones(1).add_(start))\nWAYS ="),
    ],
)
@pytest.mark.parametrize("quick", [False, True])
def test_what_changes_nothing_is_no_edit(old, new, quick, recorded, said):
    assert old in CELL
    assert find(CELL.replace(old, new), quick=quick) == (7, "recorded on a card")
    assert said == [RECALLED]


def test_nor_is_an_edit_that_was_undone_or_a_change_in_the_library(recorded, said, monkeypatch):
    monkeypatch.setattr(fingerprint, "source", lambda *names: "using u32 = unsigned;\n")
    find(CELL.replace("(1,), START", "(2,), START"), CELL, "start.sum()", "print(WAYS)")
    assert said == [RECALLED]


@pytest.mark.parametrize(
    ("old", "new", "named"),
    [
        ("+= 1", "+= 2", "`kernels`"),
        ("2 * x", "x + x", "`double`"),
        ("T y", "float32 y", "`double`"),
        ("-DONE", "-DTWO", "`double`"),
        ("= 64,", "= 32,", "`THREADS`"),
        ("= 64,", "= 32 if quick else 64,", "`THREADS`"),
        ("n=8", "n=9", "`launch`"),
        (":.0f", ":.1f", "`launch`"),
        ("in (1, 2)", "in (1, 2, 3)", "the experiment"),
        ("START = 0.0", "START = 1.0", "`START`"),
        ("(1,), START", "(2,), START", "`start`"),
        ("\nWAYS =", "\nstart[0] = 3\nWAYS =", "`start`"),
        ("\nWAYS =", "\nstart.fill_(1)\nWAYS =", "`start`"),
        ("\nWAYS =", "\nsame = start[:1].add_(1)\nWAYS =", "`start`"),
        ("\nWAYS =", "\nta.exp_(start)\nWAYS =", "`start`"),
        ("\nWAYS =", "\ntorch.exp(start, out=start)\nWAYS =", "`start`"),
        ("v * 1", "v * 2", "`start`"),
        ("torch.abs", "torch.exp", "`WAYS`"),
        ('{"a way"', '{"a  way"', "`WAYS`"),
        ('"cuda"', '"cpu"', "`WAYS`"),
        ("\n\n\ndef", "\nWAYS.pop('other')\ndef", "`WAYS`"),
        ("torch.backends.cuda.matmul.allow_tf32 = False", "", "`torch`"),
    ],
)
def test_an_edit_gets_one_note_that_names_it(old, new, named, recorded, said):
    assert old in CELL
    with pytest.raises(findings.NoResult):
        find(CELL.replace(old, new), quick=True)
    (note,) = said
    assert named in re.search("You have edited (.*), and there", note)[1] and "needs a GPU" in note


def test_a_simulated_edit_gets_its_own_values(recorded, said):
    mended = CELL.replace("total[0] += 1;", "atomicAdd(total, 1);")
    assert find(mended, simulate=True) == (["16", "16"], "your code, on the CPU")
    assert "your code's result" in said[0] and "estimate" not in said[0]


@pytest.mark.parametrize(("new", "words"), [("+= 2", "race"), ("+= tow", "tow")])
def test_or_its_own_failure(new, words, recorded, said):
    with pytest.raises(findings.NoResult):
        find(CELL.replace("+= 1", new), simulate=True)
    (note,) = said
    assert words in note.lower() and 'kernels["sum"]((1,)' in note


def test_its_speeds_are_estimates_for_its_own_launch(recorded, said):
    timed = """
x = torch.empty(2**24)
calls = {"ours": lambda: double(x), "few": lambda: double(x[:64]), "torch": x.sum}
experiment = lambda: course.gbps(calls, 2 * x.nbytes)
"""
    speed, label = find(CELL, timed, simulate=True)
    assert 500 < speed["ours"] < 3500 < speed["few"] and math.isnan(speed["torch"])
    assert "estimated" in label and "No estimate for torch" in said[0]


def test_a_label_belongs_to_its_finding(recorded, said):
    other = 'lesson.finding("new", lambda: 1, simulate=True)'
    names = run_cell(f'{CELL}\nlesson.finding("sum", experiment)\n{other}', {"quick": False})
    labels = [names["lesson"].label_of(name) for name in ("sum", "new")]
    assert labels == ["recorded on a card", "your code, on the CPU"]
    assert said[1].startswith("There is no recording")


def test_without_nvrtc_an_edit_gets_no_recorded_ptx(store, said, monkeypatch):
    lesson = run_cell(CELL, {"quick": False})["lesson"]
    monkeypatch.setattr("th2aten_course.lesson.available", lambda: True)
    monkeypatch.setattr("th2aten_course.lesson.compile_kernel", lambda *_: Compiled)
    lesson.ptx("sum", "int a;\n", "k")
    store(**lesson._findings._kept)
    monkeypatch.setattr("th2aten_course.lesson.available", lambda: False)
    lesson = run_cell(CELL, {"quick": False})["lesson"]
    assert lesson.ptx("sum", "int a;\n", "k") == Compiled.ptx
    with pytest.raises(findings.NoResult, match="It needs NVRTC"):
        lesson.ptx("sum", "int b;\n", "k")


class Compiled:
    ptx = "ld.global"


@pytest.mark.parametrize("stored", [{}, {"code": {"sum": FIRST_DIGESTS}}])
def test_the_findings_of_earlier_releases_open(stored, store, said):
    store(**stored)
    assert find(FIRST) == (7, "recorded on a card")


def test_and_still_notice_an_edit(store, said):
    store(code={"sum": FIRST_DIGESTS})
    with pytest.raises(findings.NoResult, match="edited `N`"):
        find(FIRST.replace("= 4", "= 5"))
