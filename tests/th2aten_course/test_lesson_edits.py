"""Lesson 9 works as a template, and the edits that lessons invite leave them running."""

import pytest
from test_lessons import EDITED, run, stored, text_of

pytestmark = pytest.mark.slow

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

# The edits that a lesson's prose suggests, and what it must then say.
INVITED = {
    "01_first_kernel": (
        {"total[0] += x[i]": "atomicAdd(&total[0], x[i])"},
        [EDITED, "`careless_sum` has no fault", "The total is 4096"],
    ),
    "04_exp": (
        {
            "blocks = math.ceil(len(x) / 512)": "blocks = 3",
            "alignas(4 * N) ": "",
            '"y = exp(x)"': '"y = exp2(x * 1.442695f)"',
        },
        [EDITED, "`packed` has no fault. Estimate", "`plain_exp` has no fault"],
    ),
    "05_rsub": ({'"y = other - alpha * x"': '"y = fmaf(-alpha, x, other)"'}, [EDITED]),
    "06_equal": ({'map_expr="x == y"': 'map_expr="!(x != y)"'}, [EDITED, "too few blocks"]),
    "07_bernoulli": ({"words[0] * 0x1p-32f": "words[2] * 0x1p-32f"}, ["match torch's? True"]),
    "08_geometric": (
        {
            "x = ceilf(logf(u) / logf(1 - p))": "x = floorf(logf(u) / logf(1 - p)) + 1",
            '"__logf(u) * scale"]': '"__logf(u) * scale", "logf(u) / log1pf(-p)"]',
        },
        [EDITED, "`fill` has no fault"],
    ),
}


@pytest.mark.parametrize("op", TEMPLATES)
def test_lesson_9_is_a_template(op, device, tmp_path):
    notebook = stored("09_port_your_own")
    marked = [cell for cell in notebook.cells if cell.source.startswith("# EDIT")]
    for cell, source in zip(marked, TEMPLATES[op], strict=True):
        cell.source = source
    executed, problem = run(notebook, tmp_path, device=device, quick=True)
    assert not problem, problem
    assert (EDITED in text_of(executed)) == (device == "cpu")


@pytest.mark.parametrize("name", INVITED)
def test_an_invited_edit_leaves_the_lesson_running(name, tmp_path):
    notebook, (edits, expected) = stored(name), INVITED[name]
    for old, new in edits.items():
        (cell,) = (c for c in notebook.cells if c.cell_type == "code" and old in c.source)
        cell.source = cell.source.replace(old, new)
    executed, problem = run(notebook, tmp_path, device="cpu", quick=True)
    assert not problem, problem
    assert [text for text in expected if text not in text_of(executed)] == []
