"""Each exercise passes right answers, and fails wrong ones with a message that helps."""

import re
from inspect import isfunction

import numpy as np
import pytest
import torch
from exercise_attempts import ALSO_RIGHT, WRONG, edited, solution, stub

from th2aten import ElementwiseKernel, ReductionKernel
from th2aten_course.exercises import EXERCISES, Exercises, WrongAnswer
from th2aten_course.exercises.verify import verify_exercise

IN_C = [id for id in EXERCISES if not isfunction(stub(id))]
QUICK = {"bounds_guard", "first_elementwise", "first_reduction"}  # one of each kind


def param(id, *more, number=0):
    """Each answer in C costs a compile, so few are tried by default."""
    slow = id in IN_C and (id not in QUICK or number > 0)
    name = f"{EXERCISES[id].lesson}-{id}-{number}"
    return pytest.param(id, *more, id=name, marks=pytest.mark.slow if slow else ())


def attempts(table):
    return [param(id, *edit, number=k) for id in table for k, edit in enumerate(table[id])]


@pytest.mark.parametrize("id", [param(id) for id in EXERCISES])
def test_the_solution_passes_and_the_stub_runs_and_fails(id):
    """The simulator also asks NVRTC, where there is one, so both are valid on a GPU."""
    assert not re.search("not (compile|start)", verify_exercise(EXERCISES[id]).problem)


@pytest.mark.parametrize(("id", "old", "new", "message"), attempts(WRONG))
def test_a_wrong_answer_is_explained(id, old, new, message, no_fork, no_nvrtc):
    with pytest.raises(WrongAnswer, match=f"(?s){message}"):
        Exercises().check(id, edited(id, old, new))


@pytest.mark.parametrize(("id", "old", "new"), attempts(ALSO_RIGHT))
def test_another_right_answer_passes(id, old, new, no_fork, capsys):
    Exercises().check(id, edited(id, old, new))
    assert f"{id}: passed" in capsys.readouterr().out


@pytest.mark.slow
@pytest.mark.parametrize(
    "id", [id for id in IN_C if isinstance(stub(id), ElementwiseKernel | ReductionKernel)]
)
def test_kernel_objects_can_be_called_in_the_notebook(id, device):
    """A learner may try an answer out. On a GPU that goes through CuPy's own headers."""
    rng = np.random.default_rng(0)
    inputs = [
        rng.integers(2**32, size=50, dtype=p.type)
        if p.type == "uint32"
        else rng.uniform(0.1, 0.9, 50).astype(p.type)
        for p in stub(id).parameters
        if not p.output
    ]

    def convert(array):
        return torch.from_numpy(array).to(device)

    def values(results):
        return [r.tolist() for r in (results if isinstance(results, tuple) else [results])]

    assert values(stub(id)(*map(convert, inputs)))
    got, want = values(solution(id)(*map(convert, inputs))), values(solution(id)(*inputs))
    np.testing.assert_allclose(np.array(got, float), np.array(want, float), rtol=2e-3)


def test_ten_of_the_solutions_rounds_give_the_published_answer():
    counter, key = [np.zeros(1, np.uint32)] * 4, np.zeros((2, 1), np.uint32)
    for _ in range(10):
        counter = solution("philox_round")(*counter, *key)
        key += np.array([[0x9E3779B9], [0xBB67AE85]], np.uint32)
    assert np.ravel(counter).tolist() == [0x6627E8D5, 0xE169C58D, 0xBC57AC4C, 0x9B00DBD8]
