"""who_wrote finds the writers of each element, and draws them."""

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure

from th2aten_course.threads import who_wrote

CODE = """extern "C" __global__ void k(const float* x, float* y, int n, int faulty) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (!faulty) for (; i < n; i += gridDim.x * blockDim.x) y[i] = x[i];
  else if (i != 3) y[i == 5 ? 6 : i] *= 2;
}"""


def trace(n, faulty=0, zeros=torch.zeros, out=1):
    return who_wrote(CODE, "k", (3,), (4,), (zeros(n), zeros(n), n, faulty), out=out)


def test_a_write_counts_even_if_it_changes_nothing():
    writes = trace(30)
    assert writes.writers == {i: [divmod(i % 12, 4)] for i in range(30)}
    assert not (writes.missed or writes.twice or writes.outside)


def test_faults_are_found_and_drawn():
    writes = trace(10, faulty=1)
    assert (writes.missed, writes.twice, writes.outside) == ([3, 5], [6], [10, 11])
    ax = Figure().add_subplot()
    assert writes.plot(title="Faults", ax=ax) is None  # a returned figure would be shown twice
    assert len(ax.patches) == 12 and "×2" in [text.get_text() for text in ax.texts]
    assert len(ax.get_legend().get_texts()) == 4


def test_an_empty_grid_misses_every_element():
    writes = who_wrote(CODE, "k", (5 // 256,), (256,), (torch.ones(5), torch.ones(5), 5, 0), out=1)
    assert writes.missed == [0, 1, 2, 3, 4]


def test_the_arguments_and_their_neighbours_stay_as_they_were():
    storage = np.ones(20, np.float32)
    who_wrote(CODE, "k", (3,), (4,), (storage[10:], storage[:10], 10, 1), out=1)
    assert (storage == 1).all()


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({"n": 8, "out": 2}, ValueError, "not the place of an array"),
        ({"n": 1000}, ValueError, "1 to 256 elements"),
        ({"n": 8, "zeros": np.zeros}, TypeError, "would misread float64"),
    ],
)
def test_bad_input(options, error, message):
    with pytest.raises(error, match=message):
        trace(**options)


@pytest.mark.gpu
def test_gpu_tensors_are_refused():
    with pytest.raises(TypeError, match="CPU tensors"):
        trace(8, zeros=lambda n: torch.zeros(n, device="cuda"))
