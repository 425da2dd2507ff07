"""The simulator, held against what an H100 said of the corpus."""

import re

import pytest

import th2aten as ta
from corpus import FAULTS, RIGHT, WRONG, WRONG_SIZE, accuracy, sample
from corpus.accuracy import RECORDED, TOOLS
from th2aten_cuda.gpu import nvrtc

PAGE = accuracy.PAGE.read_text(encoding="utf-8").partition("<!-- accuracy -->")[2]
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
    """Or else the page owns up to it, with about today's figure."""
    error, ratio = accuracy.errors(name)
    if nvrtc.available():
        assert error <= 0.01 or re.search(rf"`{name}` \d+%", PAGE)
        told = re.search(rf"`{name}` (\d\.\d+)", PAGE)
        assert name not in accuracy.STREAMING or ratio == (
            pytest.approx(float(told[1]), rel=0.05) if told else pytest.approx(1, abs=0.26)
        )


@pytest.mark.parametrize("name", sample(["transpose_tiled", "count_atomic", "sum_of_a_struct"]))
def test_without_nvrtc_plain_kernels_are_still_counted_and_estimated(name):
    error, ratio = accuracy.errors(name, nvrtc=False)
    assert error <= 0.01 and 0.7 < ratio < 1.5
