"""Lesson 9 works as a template, and no edit to a lesson is answered with a recording."""

import random

import edit_sweep
import pytest
from test_lessons import EDITED, each_lesson, run, stored, text_of

from th2aten_check.cases import CASES

OWN, NOTE, FAILS = "This is your code's result", "It needs a GPU", "your code fails"
# Lessons whose experiments stand on definitions that are quick to run.
SWEPT = ["01_first_kernel", "03_measuring", "04_exp", "05_rsub", "06_equal", "07_bernoulli"]
SWEPT += ["08_geometric", "11_cooperating_threads", "12_coalescing", "13_reductions"]

# What goes into the three marked cells.
TEMPLATES = {
    "log": (
        'NAME, RANGES, RIVALS = "log", {"x": (0.001, 100)}, {}\nreference = lambda x: x.log()',
        'plain = ta.ElementwiseKernel("T x", "T y", "y = log(x)", f"{NAME}_forward")',
        'gradient = ta.ElementwiseKernel("T grad_y, T x", "T grad_x", "grad_x = grad_y / x")'
        ".tuned()",
    ),
    "two inputs": (
        'NAME, RANGES, RIVALS = "ratio", {"a": (-100, 100), "b": (0.1, 100)}, {}\n'
        "reference = lambda a, b: a.sin() / b",
        'plain = ta.ElementwiseKernel("T a, T b", "T y", "y = sin(a) / b", f"{NAME}_forward")',
        'gradient = ta.ElementwiseKernel("T grad_y, T a, T b", "T grad_a, T grad_b", '
        '"grad_a = grad_y * cos(a) / b; grad_b = -grad_y * (sin(a) / b / b)").tuned()',
    ),
}

# Edits that a reader might make, most of them at the prose's suggestion, and what must then show.
INVITED = {
    "01_first_kernel": (
        {"total[0] += x[i]": "atomicAdd(&total[0], x[i])"},
        [OWN, "[1000000, 1000000,", "The total is 4096"],
    ),
    "03_measuring": ({"N = 2**26": "N = 2**10"}, ["edited `N`", NOTE]),
    "04_exp": (
        {
            "blocks = math.ceil(len(x) / 512)": "blocks = 3",
            "alignas(4 * N) ": "",
            "in (1, 2, 4)": "in (1,)",
            "in (128, 512)": "in (32,)",
            '"y = exp(x)"': '"y = exp2(x * 1.442695f)"',
        },
        ["first thread's loop: 7", OWN, "estimates for an H100", "| float16 | – |"],
    ),
    "05_rsub": ({'"y = other - alpha * x"': '"y = fmaf(-alpha, x, other)"'}, [NOTE]),
    "06_equal": (
        {'"0 and −0":': '"ones": (tensor([1]), tensor([1]), True), "0 and −0":'},
        ["| ones | True | True |", NOTE],
    ),
    "07_bernoulli": ({"words[0] * 0x1p-32f": "words[2] * 0x1p-32f"}, ["match torch's? True"]),
    "08_geometric": (
        {
            "x = ceilf(logf(u) / logf(1 - p))": "x = floorf(logf(u) / logf(1 - p)) + 1",
            "range(6, 55)": "range(6, 30)",
            "P = 1e-7": "P = 1e-5",
            'FORMULAS = ["logf(u)': 'FORMULAS = ["lgof(u)',
        },
        ["edited `PS`", "edited `P`", FAILS, "lgof"],
    ),
}


@pytest.mark.slow
@pytest.mark.parametrize("op", TEMPLATES)
def test_lesson_9_is_a_template(op, device, tmp_path):
    notebook = stored("09_port_your_own")
    marked = [cell for cell in notebook.cells if cell.source.startswith("# EDIT")]
    for cell, source in zip(marked, TEMPLATES[op], strict=True):
        cell.source = source
    for cell in notebook.cells:  # each further dtype takes as long again
        cell.source = cell.source.replace(', "float64", "float16", "bfloat16"]', "]")
    executed, problem = run(notebook, tmp_path, device=device, quick=True)
    assert not problem, problem
    assert (EDITED in text_of(executed)) == (device == "cpu")


@pytest.mark.slow
def test_lesson_9_run_quickly_fails_the_mistake_that_it_warns_of(tmp_path):
    notebook = stored("09_port_your_own")
    others = [case.name for case in CASES[1:]]  # the first shows it
    for cell in notebook.cells:
        cell.source = cell.source.replace('"y = x / (1 + exp(-x))"', '"y = x / (1 + expf(-x))"')
        cell.source = cell.source.replace("dtypes=DTYPES", f"dtypes=DTYPES, skip={others}")
    _, problem = run(notebook, tmp_path, device="cpu", quick=True)
    assert "float64" in problem and "outside the tolerance" in problem


@pytest.mark.slow
@pytest.mark.parametrize("name", INVITED)
def test_an_invited_edit_leaves_the_lesson_running(name, tmp_path):
    notebook, (edits, expected) = stored(name), INVITED[name]
    for old, new in edits.items():
        (cell,) = (c for c in notebook.cells if c.cell_type == "code" and old in c.source)
        cell.source = cell.source.replace(old, new)
    executed, problem = run(notebook, tmp_path, device="cpu", quick=True)
    assert not problem, problem
    assert [text for text in expected if text not in text_of(executed)] == []
    for cell in executed.cells:
        shown = text_of(type(executed)(cells=[cell]))
        assert EDITED not in shown or (len(cell.outputs) == 1 or OWN in shown), shown
        assert EDITED not in shown or "recorded on" not in shown, shown


@pytest.mark.parametrize("name", SWEPT)
def test_no_changed_number_or_string_gets_the_recording(name):
    results = list(edit_sweep.sweep(random.Random(0).sample(edit_sweep.edits(name), 12)))
    assert [what for what, got in results if got == "the recording"] == []
    assert "a note" in dict(results).values()


@pytest.mark.slow
@pytest.mark.parametrize("name", ["06_equal", "07_bernoulli", "12_coalescing"])
def test_the_rest_of_a_cell_takes_the_result_of_an_edit(name):
    simulated = [edit for edit in edit_sweep.edits(name) if edit[0].simulated]
    results = edit_sweep.sweep(random.Random(0).sample(simulated, 2), simulate=True)
    assert "its result" in dict(results).values()


@each_lesson
def test_a_finding_stays_in_its_cell(name):
    """A cell may end at its finding, so no later cell may need what it sets from there on."""
    unsure = set()
    for cell in edit_sweep.cells_of(name):
        assert not edit_sweep.taken_by(cell) & unsure, cell[0].source
        may_have_ended = False
        for statement in cell:
            may_have_ended |= bool(edit_sweep.calls_in(statement, ["finding", "ptx"]))
            if may_have_ended:
                unsure |= statement.sets | statement.edits
            else:
                unsure -= statement.sets
