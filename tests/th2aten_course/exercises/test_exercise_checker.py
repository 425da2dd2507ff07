"""The modes, and what happens to an answer that is malformed, crashes or never ends."""

import os
import re
import signal
import subprocess
import sys
import traceback

import pytest
from exercise_attempts import WRONG, edited, solution, stub

import th2aten as ta
from th2aten_course.exercises import (
    EXERCISES,
    Exercises,
    NotAttempted,
    WrongAnswer,
    checker,
    runaway,
)

STORE = "y[i] = 2 * x[i];"


def failure(id, answer):
    with pytest.raises(WrongAnswer) as caught:
        Exercises().check(id, answer)
    return str(caught.value)


@pytest.fixture
def no_processes(monkeypatch):
    monkeypatch.setattr(subprocess, "Popen", lambda *a, **k: pytest.fail("started a process"))


@pytest.mark.parametrize(("typed", "mode"), [(" Strict ", "strict"), ("'learn'", "learn")])
def test_a_mode_may_be_typed_loosely(typed, mode):
    assert Exercises(typed).mode == mode


@pytest.mark.parametrize("mode", ["exam", "", None, True])
def test_an_unknown_mode_lists_the_modes(mode):
    with pytest.raises(ValueError, match="learn, strict or solutions"):
        Exercises(mode)


def test_an_unknown_id_lists_the_ids():
    with pytest.raises(ValueError, match=r"no exercise 'bounds'.*bounds_guard"):
        Exercises().solution("bounds")


@pytest.mark.parametrize("id", EXERCISES)
def test_a_stub_is_let_by_or_refused_without_compiling(id, no_processes, capsys):
    Exercises("learn").check(id, stub(id))
    assert "not attempted" in capsys.readouterr().out
    with pytest.raises(NotAttempted, match="not attempted"):
        Exercises("strict").check(id, stub(id))


@pytest.mark.parametrize(
    ("id", "old", "new"),
    [
        ("bounds_guard", "y[i] = 2", "\n// hmm\n\ty[i]=/* twice */2"),
        ("first_elementwise", "y = x;", "y=x;  // later"),
        ("first_reduction", 'identity="1"', "identity=1"),
        ("async_timer", "    op()", "\n    # hmm\n    op( )"),
    ],
)
def test_comments_and_spaces_are_no_attempt(id, old, new, no_processes, capsys):
    Exercises().check(id, edited(id, old, new, start="stub"))
    assert "not attempted" in capsys.readouterr().out


def test_solutions_mode_replaces_only_a_stub_and_shows_no_solution(capsys):
    Exercises("solutions").check("bounds_guard", stub("bounds_guard"))
    assert capsys.readouterr().out == "bounds_guard: the solution passed all 6 cases.\n"
    with pytest.raises(WrongAnswer):
        Exercises("solutions").check("count_bytes", lambda n, itemsize: {})


def test_the_solution_comes_with_its_reason(capsys):
    Exercises().solution("grid_stride")
    shown, exercise = capsys.readouterr().out, EXERCISES["grid_stride"]
    assert exercise.solution.strip() in shown and exercise.reason.strip() in shown


def test_a_traceback_is_short_and_holds_no_solution():
    with pytest.raises(WrongAnswer) as caught:
        Exercises().check("count_bytes", lambda n, itemsize: 1 / 0)
    report = traceback.TracebackException.from_exception(caught.value, capture_locals=True)
    assert len(report.stack) == 2 and report.__context__ is None
    assert "2 * n * itemsize" not in "".join(report.format())


@pytest.mark.parametrize(
    ("id", "answer", "message"),
    [
        ("bounds_guard", None, "string of CUDA C, not a NoneType"),
        ("bounds_guard", "", "`__global__ void bounds_guard`"),
        ("bounds_guard", solution("grid_stride"), "keep that name"),
        ("first_elementwise", "y = x;", "must be a ta.ElementwiseKernel, not a str"),
        ("first_elementwise", solution("inverse_cdf"), "float32 x, float32 slope, float32 y"),
        ("first_reduction", edited("first_reduction", '"a + b"', "3"), "reduce_expr must be a str"),
        ("count_bytes", 8000, "must be a function"),
        ("count_bytes", lambda n: {}, "TypeError"),
    ],
    ids=range(8),
)
def test_the_wrong_kind_of_answer(id, answer, message, no_processes):
    assert message in failure(id, answer)


def test_a_raw_kernel_object_will_do(capsys):
    Exercises().check("bounds_guard", ta.RawKernel(solution("bounds_guard"), "bounds_guard"))
    assert "passed" in capsys.readouterr().out


def test_a_compile_error_quotes_the_learners_line():
    message = failure("bounds_guard", edited("bounds_guard", "i < n", "i < size"))
    assert "line 4" in message and "if (i < size) y[i]" in message


@pytest.mark.slow
@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ("}", "", "did not compile"),
        ("int n", "int n, int m", "takes 4 arguments, not 3"),
        ("const float* x", "const double* x", "would misread"),
        (STORE, "y[i + (1LL << 44)] = 1;", "out-of-bounds"),
        (STORE, "while (true) {}", "It did not finish"),
        (STORE, "{ y[i] = 2 * x[i]; ((float*)x)[i] = 0; }", "changed x, which is an input"),
        (STORE, "y[i - 1] = 2 * x[i];", "wrote y[-1]"),
        (STORE, "y[i] = 2 * x[i / (n - 20)];", "by zero"),
    ],
)
def test_a_kernel_that_runs_wild_gets_a_plain_message(old, new, message, no_nvrtc):
    problem = failure("bounds_guard", edited("bounds_guard", old, new))
    assert message in problem and "Case: n = 20" in problem


def test_a_missing_compiler_is_not_blamed_on_the_learner(monkeypatch):
    def missing(*arguments, **options):
        raise RuntimeError("No C++ compiler works")

    monkeypatch.setattr("th2aten_cuda.cpu.program.load", missing)
    with pytest.raises(RuntimeError, match="compiler works"):
        Exercises().check("bounds_guard", solution("bounds_guard"))


def loops(n, itemsize):
    while n:
        try:
            n += 1
        except Exception:
            continue


@pytest.fixture
def impatient(monkeypatch):
    monkeypatch.setattr(runaway, "SECONDS", 0.05)
    monkeypatch.setattr(runaway, "HARD_SECONDS", 0.5)


@pytest.mark.parametrize("forks", [True, False])
def test_a_python_loop_is_stopped(forks, impatient, monkeypatch):
    if not forks:
        monkeypatch.delattr(os, "fork", raising=False)
    tracer = sys.gettrace()
    assert "did not finish, and was stopped on line" in failure("count_bytes", loops)
    assert sys.gettrace() is tracer


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda n, itemsize: sum(range(10**15)), "did not finish"),
        (lambda n, itemsize: n == 77 and signal.raise_signal(signal.SIGSEGV), "77.*crashed"),
        (lambda n, itemsize: os._exit(0), "made Python exit"),
        (lambda n, itemsize: sys.exit(), "raised SystemExit"),
        (recurses := lambda n, itemsize: recurses(n, itemsize), "RecursionError"),
    ],
    ids=["stuck in C", "crash", "exit", "SystemExit", "recursion"],
)
def test_a_python_answer_does_not_cost_the_process(answer, message, impatient):
    with pytest.raises(WrongAnswer, match=f"(?s){message}"):
        Exercises().check("count_bytes", answer)


@pytest.mark.skipif(not hasattr(os, "fork"), reason="needs fork")
def test_an_interrupt_leaves_no_child(monkeypatch):
    children, wait = [], os.waitpid

    def interrupted(child, options):
        children.append(child)
        monkeypatch.setattr(os, "waitpid", wait)
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "waitpid", interrupted)
    with pytest.raises(KeyboardInterrupt):
        Exercises().check("count_bytes", loops)
    with pytest.raises(ChildProcessError):
        wait(children[0], os.WNOHANG)


def test_what_a_python_answer_prints_is_shown_once(capfd):
    Exercises().check("count_bytes", edited("count_bytes", "return", "print(n)\n    return"))
    assert capfd.readouterr().out.splitlines().count("1000") == 1


def test_a_wrong_value_opens_the_viewer_there_under_the_answers_own_names(monkeypatch, no_nvrtc):
    shown = []
    monkeypatch.setattr(checker, "_in_notebook", lambda: True)
    monkeypatch.setattr(checker, "display", shown.append)
    answer = edited("zip", "b[n - 1 - i]", "b[n - 1 - i] + (i == 70)")
    message = failure("zip", answer.replace("* y", "* out").replace("y[", "out["))
    (view,) = shown
    assert re.search(r"out\[70\] is \S+ and should be \S+ Wrong: 1 of 100 ", repr(view))
    assert "y[70] is" in message


def test_the_picture_is_of_the_learners_kernel_in_the_failing_case(monkeypatch, no_nvrtc):
    drawn = []
    monkeypatch.setattr(checker, "_draw", lambda picture, whose: drawn.append(picture))
    for old, new, _ in WRONG["bounds_guard"][:2]:
        failure("bounds_guard", edited("bounds_guard", old, new))
    reads, writes = drawn
    assert list(reads.subject.stray_reads) == ["x[20]", "x[21]", "x[22]", "x[23]"]
    assert writes.subject.outside == [20, 21, 22, 23] and "n = 20" in writes.case
