"""An instructor's file: one of the first format, files as people save them, and their mistakes."""

import re
from pathlib import Path

import numpy as np
import pytest
import torch
from exercise_attempts import edited, solution
from typer.testing import CliRunner

from th2aten_course.cli import app
from th2aten_course.exercises import EXERCISES, Exercises, WrongAnswer, cells, checker, load
from th2aten_course.exercises.verify import verify_exercise
from th2aten_cuda.simulator import report

# The manual's example as the first format's release had it. Never edit it.
EXAMPLE = (Path(__file__).parent / "format1" / "week1.toml").read_text(encoding="utf-8")
IDS = ["reverse", "hard_tanh", "row_max", "blocks_for"]

TILE = """
[flip]
title = "transpose through a tile"
task = "Transpose x, and count its elements."
stub = '''
my_flip = r\"""
extern "C" __global__ void flip(const float* x, float* y, int* count, int rows, int cols) {}\"""
'''
solution = '''
my_flip = r\"""
extern "C" __global__ void flip(const float* x, float* y, int* count, int rows, int cols) {
  extern __shared__ float tile[];
  int u = threadIdx.x, v = threadIdx.y, left = 32 * blockIdx.x, top = 32 * blockIdx.y;
  if (top + v < rows && left + u < cols) tile[v * 33 + u] = x[(top + v) * cols + left + u];
  __syncthreads();
  if (top + u < rows && left + v < cols) y[(left + v) * rows + top + u] = tile[u * 33 + v];
  if (u + v == 0) atomicAdd(count, min(32, rows - top) * min(32, cols - left));
}\"""
'''
cases = [{ rows = 3, cols = 5 }, { rows = 64, cols = 96, budget.store_sectors = "x.size / 8" }]
given = "x, count = distinct(rows, cols), zeros(1, dtype=np.int32)"
block = "32, 32"
grid = "cdiv(cols, 32), cdiv(rows, 32)"
shared_mem = "4 * 32 * 33"
reference = { y = "x.T", count = "x.size" }
budget = { bank_conflicts = 0, barriers = 1, atomics = "grid[0] * grid[1]" }
"""


@pytest.fixture(autouse=True)
def save(tmp_path):
    """Writes week1.toml. What a test loads is forgotten after it."""
    ours = set(EXERCISES)

    def write(text, encoding="utf-8"):
        (tmp_path / "week1.toml").write_bytes(text.encode(encoding))
        return tmp_path / "week1.toml"

    yield write
    for id in EXERCISES.keys() - ours:
        del EXERCISES[id]


def run(*arguments):
    return CliRunner().invoke(app, ["verify", *map(str, arguments)])


def test_a_file_of_the_first_format_verifies_and_its_notebook_is_never_written_over(save, tmp_path):
    path = tmp_path / "week1.ipynb"
    result = run(save(EXAMPLE), "--notebook", path)
    assert result.exit_code == 0, result.output
    assert re.findall(r"(\w+): the solution passes, and the stub fails", result.output) == IDS
    before = path.read_bytes()
    assert re.findall(r"check\(\W+(\w+)", before.decode()) == IDS
    assert "exists already" in run(save(EXAMPLE), "--notebook", path).output
    assert path.read_bytes() == before


def test_a_stub_need_not_compile(save):
    text = EXAMPLE[: EXAMPLE.index("[hard_tanh]")].replace("// Your code goes here.", "y[i] = ?")
    assert "did not compile" in verify_exercise(load(save(text))["reverse"]).problem


def test_a_file_from_notepad_reads_the_same(save):
    clean = load(save(EXAMPLE))
    saved = load(save(EXAMPLE.replace("\n", "\r\n"), "utf-8-sig"))
    assert saved == clean and list(EXERCISES)[-4:] == IDS


def test_loading_again_takes_the_edits_and_a_bad_edit_loses_nothing(save):
    load(save(EXAMPLE))
    load(save(EXAMPLE.replace("[row_max]", "[top]")))
    assert "top" in EXERCISES and "row_max" not in EXERCISES
    with pytest.raises(ValueError, match=r"\[bounds_guard\]: 01_first_kernel.toml has this id"):
        load(save(EXAMPLE.replace("[row_max]", "[bounds_guard]")))
    assert "top" in EXERCISES and EXERCISES["bounds_guard"].lesson == "01_first_kernel"


def test_the_check_cell_loads_the_file(save):
    load(save(EXAMPLE))
    assert cells("reverse")[2][1].startswith('lesson.exercises.load("week1.toml")\n')


def test_a_check_leaves_the_notebooks_random_numbers_alone(save):
    load(save(EXAMPLE))
    state, numpys = torch.get_rng_state(), np.random.get_state()[1:3]
    Exercises().check("hard_tanh", solution("hard_tanh"))
    assert torch.equal(torch.get_rng_state(), state)
    np.testing.assert_equal(np.random.get_state()[1:3], numpys)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("one_writer =", "one_writter =", "one_writter: there is no such key. Did you mean one_w"),
        ("one_writer = true", 'one_writer = "yes"', "it must be true or false"),
        ("budget.load_sectors", "budget.load_sector", "Did you mean load_sectors"),
        ('hints = ["Which', 'hints = [1, "Which', "each hint must be a string"),
        ("minutes = 4", "minutes = 4 min", "not valid TOML"),
        ("minutes = 4", "minutes =\xa04", r"minutes =\\xa04"),
        ("axis = 1", "one_writer = true", "only for a string of CUDA C"),
        ('"cdiv(n, 8)"', '"x"', "load_sectors must give a number"),
        ("[row_max]", "[row-max]", "an id is a C name"),
        ('[blocks_for]\ntitle = "size a grid"', "[blocks_for]", "it needs title"),
        ("[{ limit = 1 },", "[1,", "a case is a table"),
        ('"x = distinct(n)"', '"x = distinct(m)"', r"\[reverse\] given: NameError"),
        ('"x[::-1]"', '"x[::-1"', "reference: SyntaxError"),
        ('"cdiv(n, block)"', '"n / block"', "grid: CUDA C needs 1 to 3 whole numbers"),
        ('x = "-distinct(3, 7)"', 'x = "-distinct(3, 7"', "cases number 2 x: SyntaxError"),
        ('"np.ceil(n / threads)"', '"np.ceil(n / thread)"', r"\[blocks_for\] reference: NameE"),
        ('"x.max(1).clip(0)"', '"x.max(0)"', "suspects: it must give numbers of the shape of top"),
        ("stub = 'my_hard_tanh", "stub = 'hard_tanh", "Python that sets my_hard_tanh"),
    ],
)
def test_a_mistake_is_named_with_its_line(old, new, message, save, no_fork):
    line = EXAMPLE[: EXAMPLE.index(old)].count("\n") + 1
    result = run(save(EXAMPLE.replace(old, new)))
    assert result.exit_code == 2 and re.search(message, result.output)
    assert re.search(rf"week1.toml.*line {line}\b", result.output), result.output


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("threads - 1) //", "threads) //", r"solution: it fails the check.\nCase: n = 512"),
        ("return n // threads", "return -(-n // threads)", "stub: it passes every case"),
    ],
)
def test_verify_can_fail(old, new, message, save):
    result = run(save(EXAMPLE[EXAMPLE.index("[blocks_for]") :].replace(old, new)))
    assert result.exit_code == 2 and re.search(message, result.output)


@pytest.mark.parametrize(
    ("text", "encoding", "message"),
    [(EXAMPLE, "utf-16", "not UTF-8"), ("", "utf-8", "no exercise"), ("n = 1", "utf-8", "needs a")],
    ids=["utf-16", "empty", "no table"],
)
def test_a_file_that_cannot_be_used(text, encoding, message, save):
    with pytest.raises(ValueError, match=f"week1.toml.*{message}"):
        load(save(text, encoding))


def test_two_suspects_that_both_fit_are_both_left_unsaid(save, no_fork):
    text = (
        EXAMPLE[EXAMPLE.index("[blocks_for]") :] + 'suspects."it rounds down." = "n // threads"\n'
    )
    for more, named in [
        ("", True),
        ('suspects."it is always 2." = "2"', True),  # the last case rules this one out
        ('suspects."it truncates." = "int(n / threads)"', False),
    ]:
        problem = verify_exercise(load(save(text + more))["blocks_for"]).problem
        assert problem.endswith("Likely cause: it rounds down." if named else "should be 3.")


@pytest.mark.slow
def test_several_outputs_and_dynamic_shared_memory(save):
    assert "is nan" in verify_exercise(load(save(TILE))["flip"]).problem


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message", "line"),
    [
        ("__syncthreads();", "", r"race.*tile\[", None),
        ("* 33", "* 32", r"values are right.*bank conflicts.*line 7.*tile\[u \* 32", 7),
        ("__syncthreads();", "__syncthreads(); __syncthreads();", "barriers.*2, where 1", None),
        ("(u + v == 0) atomicAdd(count, ", "(u + v < 2) atomicAdd(count, !u * !v * ", "atomics", 8),
        (
            "(top + u < rows && left + v < cols) y[(left + v) * rows + top + u] = tile[u * 33 + v]",
            "(top + v < rows && left + u < cols) y[(left + u) * rows + top + v] = tile[v * 33 + u]",
            "stored to: 6,144, where 768 will do.*4 of every 32 bytes",
            7,
        ),
    ],
)
def test_a_tiled_kernel_with_budgets(old, new, message, line, save, monkeypatch, no_nvrtc):
    drawn = []
    monkeypatch.setattr(checker, "_draw", lambda picture, whose: drawn.append(picture.line))
    load(save(TILE))
    with pytest.raises(WrongAnswer, match=f"(?s){message}"):
        Exercises().check("flip", edited("flip", old, new))
    assert line is None or drawn == [line]


def test_a_budget_that_the_source_keeps_needs_no_machine_code(save, monkeypatch):
    monkeypatch.delattr(report, "source_of")
    load(save(TILE))
    Exercises("strict").check("flip", solution("flip"))


BITS = """
[bits]
title = "read bits"
task = "Add the sign bit of x[1] to the first byte of flags."
stub = '''
my_bits = 'extern "C" __global__ void bits(int* y, const int* x, const unsigned* flags) {}'
'''
solution = '''
my_bits = r\"""
extern "C" __global__ void bits(int* y, const int* x, const unsigned* flags) {
  *y = (x[1] < 0) + (*flags & 255);
}\"""
'''
cases = [{ x = "floats(1, -2, 3).repeat(2)[::2]", flags = "np.uint8([5, 6, 7, 8, 9])" }]
grid = 1
block = 1
reference = "6"
"""


def test_a_file_may_give_an_integer_pointer_other_elements_or_a_view(save):
    assert "No thread wrote y[0]" in verify_exercise(load(save(BITS))["bits"]).problem


BLOCKS = """
[blocks]
title = "count the blocks"
task = "Mend it."
stub = '''
    EXTRA = 0
    def cdiv(a, b, more=0):
        return (a + EXTRA + more) // b
    def my_blocks(n):
        return cdiv(n, 256)
'''
solution = '''
    def my_blocks(n):
        return -(-n // 256)
'''
cases = [{ n = 1 }, { n = 256 }]
reference = "(n + 255) // 256"
"""


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("EXTRA = 0", "EXTRA = 0  # hm", "not attempted"),
        ("EXTRA = 0", "EXTRA = 255", "passed"),
        ("more=0", "more=255", "passed"),
        ("+ more", "+ b - 1", "passed"),
    ],
)
def test_an_indented_stub_runs_and_may_be_mended_in_a_helper(old, new, said, save, capsys):
    load(save(BLOCKS))
    exec(cells("blocks")[1][1].replace(old, new), names := {})
    Exercises().check("blocks", names["my_blocks"])
    assert f"blocks: {said}" in capsys.readouterr().out
