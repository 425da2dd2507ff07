"""The simulator, held against what an H100 said of the corpus."""

import math

import pytest

import th2aten as ta
from corpus import FAULTS, HELD_OUT, RIGHT, WRONG, WRONG_SIZE, accuracy, sample
from corpus.accuracy import RECORDED, TOOLS

# docs/simulator.md gives the causes.
COUNTERS_MISS = {"sum_groups", "scan_brent_kung", "sum_shared_atomic", "waves_in_double"}
ESTIMATE_MISSES = {"scan_brent_kung", "copy_chunks", "sum_shared_atomic", "sum_by_one_thread"}
ARITHMETIC = {"newton_root", "matmul_naive", "matmul_tiled", "sum_divergent", "waves_in_double"}
KINDS_OF_TOOL = {
    "memcheck": {"out-of-bounds", "misaligned"},
    "racecheck": {"race"},
    "synccheck": {"barrier"},
    "initcheck": set(),
}


def test_the_card_found_the_right_kernels_right():
    assert RECORDED.keys() == RIGHT.keys() | WRONG.keys(), "record the corpus again"
    for name in RIGHT:
        assert RECORDED[name]["values_match"], name
        assert not any(RECORDED[name][tool] for tool in TOOLS), name


@pytest.mark.parametrize(
    "name", sample(WRONG, "no_barrier_in_the_tree", "overruns_into_the_next_array")
)
def test_a_wrong_kernel_has_its_fault(name):
    with pytest.raises(ta.KernelFault) as caught, ta.simulate():
        WRONG[name].bind(ta, WRONG_SIZE)(WRONG[name].setup(WRONG_SIZE).arguments())
    assert caught.value.kind == FAULTS[name]
    for tool in TOOLS:
        assert not RECORDED[name].get(tool) or caught.value.kind in KINDS_OF_TOOL[tool]


@pytest.mark.parametrize(
    "name", sample(RIGHT, "matmul_tiled", "histogram_shared", "scan_two_buffers")
)
def test_a_right_kernel_raises_no_alarm_and_runs_as_on_the_card(name):
    error, ratio = accuracy.errors(name)
    assert error <= 0.01 or name in COUNTERS_MISS
    assert math.isnan(ratio) == (name in ARITHMETIC)
    assert (
        abs(ratio - 1) <= 0.25
        or name in ARITHMETIC
        or (name in ESTIMATE_MISSES and 0.5 <= ratio <= 2)
    )


@pytest.mark.slow
def test_the_page_has_todays_figures():
    assert len(HELD_OUT) == len(RIGHT) // 3
    assert accuracy.updated_page() == accuracy.PAGE.read_text("utf-8"), (
        "run python -m corpus.accuracy"
    )
