"""Each mechanical mutant of a solution fails its check, unless it means the same.

A mutant in C costs a compile, so a fixed third of those with another bound or operator is tried.
For all of them: `TH2ATEN_ALL_MUTANTS=1 pytest -m slow -k mutant`.
"""

import os
import re
import zlib

import pytest
from exercise_attempts import edited
from exercise_mutants import mutants

from th2aten_course.exercises import EXERCISES
from th2aten_course.exercises.grading import grade

# Those that mean the same, and so must pass. Model-labelled.
EQUIVALENT = {
    "first_elementwise": ['4: "y = x [> -> >=]'],
    # Any thread may do it, or several that store the same value.
    "count_heads": [
        "5: if ([threadIdx.x == 0 -> true]",
        "5: eadIdx.x == [0 -> 1]",
        "5: threadIdx.x [== -> !=]",
        "9: eadIdx.x == [0 -> 1]",
    ],
    "tree_max": ["11: if ([t == 0 -> true]", "11: if (t == [0 -> 1]", "11: if (t [== -> !=]"],
    "row_sums": [
        "12: if ([lane == 0 -> true]",
        "12: if (lane == [0 -> 1]",
        "12: if (lane [== -> !=]",
        "3: (int flip = [16 -> 17]",  # 17, 8, 4, 2 and 1 reach every lane too
    ],
    "rms_norm": ["3: (int flip = [16 -> 17]"],
    # Bank 0 is always among the fullest.
    "bank_passes": ["3: nk in range([32 -> 33]", "3: nk in range([32 -> 31]"],
    # The same rounds, or one more that adds zeros.
    "running_sum": [
        "6: ap = 1; gap [< -> <=]",
        "6:  = 1; gap < [128 -> 129]",
        "6:  = 1; gap < [128 -> 127]",
    ],
    "tiled_matmul": [
        "8:  k0 = 0; k0 [< -> <=]",
        # One tile's padding is multiplied by the other's zeros.
        "9:  k0 + tx] : [0 -> 1]",
        "10: ls + col] : [0 -> 1]",
    ],
}
# What the message must say. A loop's unset counter may first show as a bad index on its line.
EXPECTED = {"barrier": "race", "initialiser": r"uninitialized|for \(int \w;"}


def is_tried(exercise, mutant):
    everything, draw = os.environ.get("TH2ATEN_ALL_MUTANTS"), zlib.crc32(mutant.cell.encode())
    if exercise.solution.startswith("def "):
        return True
    if exercise.lesson == "16_matmul":  # long kernels: fewer, and only in what the learner writes
        line = exercise.solution.splitlines()[int(mutant.name.partition(":")[0]) - 1]
        return line not in exercise.stub.splitlines() and (everything or draw % 10 == 0)
    return everything or mutant.kind not in ("bound", "operator") or draw % 3 == 0


@pytest.mark.slow
@pytest.mark.parametrize("id", [id for id, each in EXERCISES.items() if not each.op])  # 15 s each
def test_a_mutant_fails_unless_it_means_the_same(id, no_fork, no_nvrtc):
    exercise, equivalent = EXERCISES[id], EQUIVALENT.get(id, [])
    every = list(mutants(exercise))
    assert every and {*equivalent} <= {mutant.name for mutant in every}
    misjudged = {}
    for mutant in filter(lambda mutant: is_tried(exercise, mutant), every):
        feedback = grade(exercise, edited(id, None, mutant.cell))
        failed = feedback.problem and re.search(EXPECTED.get(mutant.kind, ""), feedback.problem)
        if not feedback.compiled or (feedback.problem if mutant.name in equivalent else not failed):
            misjudged[mutant.name] = feedback.problem or "passed"
    assert not misjudged
