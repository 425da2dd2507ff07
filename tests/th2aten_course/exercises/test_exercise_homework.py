"""Homework from an instructor's file: the learner's copy, data files, and backslashes."""

import json
from pathlib import Path

import pytest
from typer.testing import CliRunner

from th2aten_course.cli import app
from th2aten_course.exercises import EXERCISES, Exercises, NotAttempted, WrongAnswer, load
from th2aten_course.exercises.answers import define
from th2aten_course.exercises.escapes import check_escapes
from th2aten_course.exercises.grading import grade

EXAMPLE = (Path(__file__).parent / "format1" / "week1.toml").read_text(encoding="utf-8")
TOTAL = """
# A secret comment.
setup = '''
SCALE = int(open("scale.txt").read())
def secret_total(x):
    return x.sum() * SCALE
def is_whole(value):
    "A secret docstring."
    return value % SCALE == 0  # secret
'''
[total]
title = "a scaled total"
task = "Sum x, times 3."
stub = "def my_total(x): return x.sum()"
solution = "def my_total(x): return 3 * x.sum()  # secret"
reason = "A secret reason."
cases = [{ n = 3 }, { n = 50 }]
given = "x = whole(n); secret = secret_total(x)"
reference = "secret"
suspects."it does not scale." = "secret / SCALE"
check = "assert is_whole(got)"
"""


@pytest.fixture(autouse=True)
def save(tmp_path, monkeypatch, no_fork):
    """Writes teacher/week1.toml. The working folder has another scale.txt than that one."""
    ours = set(EXERCISES)
    monkeypatch.chdir(tmp_path)
    Path("teacher").mkdir()
    Path("teacher/scale.txt").write_text("3")
    Path("scale.txt").write_text("1")

    def write(text):
        Path("teacher/week1.toml").write_text(text, encoding="utf-8")
        return "teacher/week1.toml"

    yield write
    for id in EXERCISES.keys() - ours:
        del EXERCISES[id]


def th2aten(*arguments):
    return CliRunner().invoke(app, arguments)


def test_a_learners_copy_checks_but_gives_nothing_away(save, capsys):
    result = th2aten("verify", save(TOTAL), "--for-learners", "out")
    assert result.exit_code == 0 and "def is_whole" in result.output, result.output
    for path in Path("out/week1.toml"), Path("out/week1.ipynb"):
        text = path.read_text(encoding="utf-8")
        assert "secret" not in text and "exercises.solution" not in text
    stub = define(load("out/week1.toml")["total"], "stub")
    Exercises().check("total", lambda x: 3 * x.sum())
    with pytest.raises(WrongAnswer, match=r"(?s)Case: n = 3.*Likely cause: it does not scale"):
        Exercises().check("total", lambda x: sum(x))
    with pytest.raises(NotAttempted, match="holds no solutions"):
        Exercises("solutions").check("total", stub)
    Exercises().solution("total")
    assert "holds no solutions" in capsys.readouterr().out
    assert "holds no solutions" in th2aten("verify", "out/week1.toml").output


@pytest.mark.parametrize("name", ["week1.toml", "week1.ipynb"])
def test_a_copy_is_never_written_over_a_file(name, save):
    Path(name).write_text("mine")
    assert "exists already" in th2aten("verify", save(TOTAL), "--for-learners", ".").output
    assert [path.read_text() for path in Path().glob("week1.*")] == ["mine"]


@pytest.mark.slow
def test_a_copy_says_of_each_kind_of_answer_what_the_original_does(save):
    path = save(EXAMPLE.replace("// Your code goes here.", "y[i] = ?"))  # need not compile
    assert th2aten("verify", path, "--for-learners", "out").exit_code == 0
    originals, copies = load(path), load("out/week1.toml")
    for id, original in originals.items():
        for answer in define(original, "stub"), define(original, "solution"):
            assert str(grade(copies[id], answer)) == str(grade(original, answer))


@pytest.mark.slow
def test_mark_takes_the_original_and_progress_the_copy(save):
    for learner, factor in {"ana": "3", "bob": "int(open('scale.txt').read())"}.items():
        assert th2aten("verify", save(TOTAL), "--for-learners", learner).exit_code == 0
        Path(learner, "scale.txt").write_text("1")
        book = Path(learner, "week1.ipynb")
        answer = json.dumps(f"return {factor} * sum(x)")[1:-1]
        book.write_text(book.read_text().replace("return x.sum()", answer))
    options = "--only", "total", "--out", "marks", "--exercises-file", "teacher/week1.toml"
    said = th2aten("mark", "ana", "bob", *options).output
    assert "ana   1 of 1" in said and "bob   0 of 1" in said, said
    del EXERCISES["total"]
    assert "Passed: 1 of 1." in th2aten("progress", "ana", "--only", "total").output


def test_the_file_reads_its_own_data_and_the_answer_the_learners(save):
    def scale():
        return int(Path("scale.txt").read_text())

    text = TOTAL.replace("my_total(x)", "my_total(x, read)")
    text = text.replace("x = whole(n);", "read = lambda: open('scale.txt').read(); x = whole(n);")
    load(save(text.replace("is_whole(got)", "answer(x, read) == got")))
    Exercises().check("total", lambda x, read: x.sum() * int(read()) * scale())
    with pytest.raises(WrongAnswer, match="should be"):
        Exercises().check("total", lambda x, read: x.sum() * scale())
    assert scale() == 1


@pytest.mark.parametrize(
    "latex", [r"$\frac12$", r"2 \times x", r"\beta", r"\nabla", r"\rho", r"$\nu$", r"$\alpha$"]
)
def test_verify_names_a_backslash_that_toml_took_and_the_cure(latex, save):
    result = th2aten("verify", save(TOTAL.replace("times 3", latex)))
    assert result.exit_code == 2 and "line 13" in result.output and "single quotes" in result.output


@pytest.mark.parametrize(
    "task", [r"'$\frac12$'", r'"$\\frac12$"', r'"Sum.\nu is\n\tx.\nnot $x$\ne.g."', '"""$\nu$"""']
)
def test_other_backslashes_are_left_alone(task, save):
    check_escapes(load(save(TOTAL.replace('"Sum x, times 3."', task)))["total"].file)


def test_a_file_with_such_a_backslash_still_loads(save):
    assert "\f" in load(save(TOTAL.replace("times 3", r"\frac12")))["total"].task
