"""`launch.history` and `launch.follow`: who touched what, with which value."""

import pytest
import torch

import th2aten as ta
from th2aten_cuda.simulator import replay

CODE = """#include <cuda_fp16.h>
#define TILE (2 + 2)
__constant__ float scale = 1;
struct Pair { float a; int b; };
template <class T> __device__ void stage(T* out, const T* x, int t) {
  __shared__ T tile[TILE][TILE + 1];
  tile[t / 4][t % 4] = x[blockIdx.x * 16 + t];
  __syncthreads();
  out[blockIdx.x * 16 + t] = tile[t % 4][t / 4] * scale;
}
extern "C" __global__ void k(float* y, const float* x, int* n, int which) {
  int t = threadIdx.y * blockDim.x + threadIdx.x;
  if (which == 0) stage(y, x, t);
  if (which == 1) ((float4*)y)[t] = ((const float4*)x)[t];
  if (which == 2) y[atomicAdd(n, 1)] = x[t];
  if (which == 3) y[t] = x[t + 29];
  if (which == 4) { y[t] = x[t]; if (t == 1) y[0] = -y[1]; }
  if (which == 5) {
    __shared__ int tile[2]; __shared__ __half h; __shared__ Pair p; extern __shared__ double d[];
    tile[1] = 1 << 30, h = __half(1.5f), p = {2.5f, -7}, d[2] = 0.1;
  }
  if (which == 6) y[t] += 1, y[t] *= 3;
}"""
MODULE = ta.RawModule(code=CODE)


def run(which, grid=(1,), block=(4,), faults="raise", x=None):
    x = torch.arange(32.0).view(2, 4, 4) + 100 if x is None else x
    y, n = torch.zeros(8, 4), torch.zeros(1, dtype=torch.int32)
    with ta.simulate(faults) as sim:
        try:
            MODULE.get_function("k")(grid, block, (y, ta.strided(x), n, which), shared_mem=32)
        except ta.KernelFault as fault:
            assert sim.launches[-1].faults[0] is fault
    return sim.launches[-1], x, y, n


def brief(accesses):
    return [(a.kind, a.array, a.index, a.value) for a in accesses]


def test_a_thread_is_followed_through_global_and_shared_memory():
    launch, *_ = run(0, (2,), (4, 4))
    found = launch.follow(block=1, thread=(2, 1))
    assert brief(found) == [
        ("read", "x", (1, 1, 2), 122),
        ("write", "tile", (1, 2), 122),
        ("read", "tile", (2, 1), 125),
        ("write", "y", (5, 2), 125),
    ]
    assert [(a.line, a.block, a.thread) for a in found[1:3]] == [
        (line, (1, 0, 0), (2, 1, 0)) for line in (7, 9)
    ]
    assert launch.follow(block=(1, 0, 0), thread=6) == found
    assert "tile[2][1]  125" in repr(found) and "<td" in found[:2]._repr_html_()


def test_an_element_is_found_by_its_array_a_view_or_a_name():
    launch, _, y, _ = run(0, (2,), (4, 4))
    found = launch.history(y, (5, 2))
    assert brief(found) == [("write", "y", (5, 2), 125)]
    for array, index in (y[5], 2), (y.T, (2, 5)), ("y", 22), (y.numpy(), (-3, -2)):
        assert launch.history(array, index) == found
    assert [(a.kind, a.thread) for a in launch.history("tile", (2, 1), block=1)] == [
        ("write", (1, 2, 0)),
        ("read", (2, 1, 0)),
    ]
    assert [a.value for a in launch.history("tile", (2, 1))] == [109, 109, 125, 125]


def test_it_shows_the_launch_as_it_was_and_changes_nothing():
    launch, x, y, _ = run(0, (2,), (4, 4))
    scale = MODULE.get_global("scale")
    x.zero_(), y.fill_(7), scale.fill_(3)
    try:
        assert launch.history(y, (5, 2))[0].value == 125
        assert (y == 7).all() and run(0, block=(16,), x=x + 1)[2][0, 0] == 3
    finally:
        scale.fill_(1)


def test_a_wide_copy_is_each_of_its_elements_read_and_then_written():
    found = run(1)[0].follow(thread=1)
    assert brief(found) == [
        *(("read", "x", (0, 1, k), 104 + k) for k in range(4)),
        *(("write", "y", (1, k), 104 + k) for k in range(4)),
    ]


def test_each_write_has_its_own_value():
    assert [a.value for a in run(6)[0].history("y", 2)] == [0, 1, 1, 3]


def test_an_atomic_has_the_value_that_it_left():
    launch, _, _, n = run(2, (2,))
    assert brief(launch.history(n, 0)) == [("atomic", "n", 0, k) for k in range(1, 9)]


def test_the_compiler_says_what_a_shared_array_holds():
    assert brief(run(5, block=(1,))[0].follow()) == [
        ("write", "tile", 1, 2**30),
        ("write", "h", 0, 1.5),
        ("write", "p", 0, 2.5),
        ("write", "p", 1, -7),
        ("write", "d", 2, 0.1),
    ]


def test_a_strided_array_keeps_its_own_indices():
    x = torch.arange(32.0).view(4, 8).T
    assert brief(run(2, x=x)[0].history(x, (3, 0))) == [("read", "x", (3, 0), 3)]


@pytest.mark.parametrize("faults", ["raise", "record"])
def test_a_launch_with_a_fault_can_be_looked_at(faults):
    assert brief(run(3, faults=faults)[0].follow(thread=3))[0] == ("read", "x", (2, 0, 0), None)
    launch, _, y, _ = run(4, faults=faults)
    assert [(a.thread[0], a.value) for a in launch.history(y, 0)] == [(0, 100), (1, -101)]


def test_an_ops_launch_is_listed_too():
    x = torch.rand(1000, dtype=torch.bfloat16)
    with ta.simulate() as sim:
        y = ta.exp(x)
    assert [a.value for a in sim.launches[0].history(y, 77)] == [y[77].item()]


def test_bad_questions_get_plain_answers():
    launch, x, y, _ = run(6)
    for error, words, call in [
        (IndexError, r"shape \(8, 4\)", lambda: launch.history(y, (8, 0))),
        (IndexError, r"shape \(8, 4\)", lambda: launch.history("y", (0, 0, 0))),
        (TypeError, "whole numbers", lambda: launch.history(y, 1.5)),
        (TypeError, "not a list", lambda: launch.history([1], 0)),
        (ValueError, "is it a copy", lambda: launch.history(x.clone(), 0)),
        (ValueError, r"It has: y, x, n(, (tile|h|p|d)){4}$", lambda: launch.history("z", 0)),
        (IndexError, "no block 1", lambda: launch.follow(block=1)),
        (IndexError, r"no thread \(0, 1\)", lambda: launch.follow(thread=(0, 1))),
        (TypeError, "thread must be", lambda: launch.follow(thread="3")),
    ]:
        with pytest.raises(error, match=words):
            call()
    assert repr(launch.history(y, (7, 3))) == "No accesses."


def test_the_inputs_of_old_launches_are_let_go(monkeypatch):
    monkeypatch.setattr(replay, "MAX_KEPT_BYTES", 3 * replay.LEAST_BYTES)
    launches = [run(6)[0] for _ in range(3)]
    assert launches[1].follow()
    with pytest.raises(ValueError, match="Simulate this one again"):
        launches[0].follow()
