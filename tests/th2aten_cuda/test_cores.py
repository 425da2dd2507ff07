"""A long launch uses several cores, and ends as it would on one."""

import _thread
import contextlib
import io
import os
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda.cpu import cores, job, program
from th2aten_cuda.source import labelled

BLOCKS, THREADS, RUNNERS = 1024, 32, 3
CASES = {
    "plain": "out[b] = v;",
    "float atomics": "atomicAdd(out, v * (b % 7 + 0.1f));",
    "tickets": "out[b + 1] = atomicAdd(out, 1.0f);",
    "chain": """volatile float* done = out;
        while (b && !atomicAdd(out + b - 1, 0.0f)) {}
        atomicExch(out + b, b ? done[b - 1] + 1 : 1);""",
    "unset shared": "out[b] = b == 700 ? tile[32] : tile[32] = b;",
    "benign race": "if (b > *(int*)out) atomicMax((int*)out, b);",
    "scatter": "out[int(x[b])] = b;",
    "overrun": "if (b == 700) work(v, 1 << 23, out); if (b >= 700 && b < 900) tile[b] = 1;",
    "crash": "if (b >= 700 && b < 900) *text = 1;",
    "endless after a fault": """if (b == 700) work(v, 1 << 23, out), assert(false);
        while (b > 700 && b < 900) {}""",
    "endless": "while (b >= 700 && b < 900) {}",
    "shift": "if (b == 700) work(v, 1 << 23, out); if (b >= 700) out[b] = 1u << (b | 32);",
}
BRANCHES = "\n".join(f"if (which == {k}) {{ {case} }}" for k, case in enumerate(CASES.values()))
CODE = f"""
__constant__ float weights[2];
__constant__ const float* chosen = weights;
__constant__ char* text = (char*)"read-only";
__device__ int calls;
__global__ void other() {{ printf("%d %p", calls++, malloc(1)); }}

__device__ float work(float v, int turns, float* out) {{
  for (int k = 0; k < turns; k++) v = v * 0.5f + k;
  if (v < 0) out[0] = v;
  return v;
}}
__global__ void spread(float* out, size_t* cores, const float* x, int which) {{
  __shared__ float tile[33];
  int b = blockIdx.x, t = threadIdx.x;
  tile[t] = work(b + t, 1000, out) * weights[0] + chosen[1];
  __syncthreads();
  if (t) return;
  float v = tile[31] + b;
  cores[b] = (size_t)tile;  // each core has shared memory of its own
  {BRANCHES}
}}"""


@pytest.fixture(scope="module")
def module():
    module = ta.RawModule(code=CODE)
    module.get_global("weights")[:] = torch.tensor([2, 3])
    return module


@pytest.fixture
def launch(module, monkeypatch):
    monkeypatch.setattr(job, "ALONE_SECONDS", 0)

    def launch(case, runners=RUNNERS):
        monkeypatch.setattr(cores, "available", lambda: runners)
        out, used = np.zeros(BLOCKS + 1, np.float32), np.zeros(BLOCKS, np.uint64)
        arguments = out, used, np.arange(BLOCKS, dtype=np.float32), list(CASES).index(case)
        # A Launch of its own for each case, since one that may race stays on one core for good.
        shared_mem = arguments[-1]
        module.get_function("spread")((BLOCKS,), (THREADS,), arguments, shared_mem=shared_mem)
        return out.tobytes(), len(set(used))

    return launch


def on_several_cores(launch, case):
    """On a busy machine the first core may be done before another starts."""
    for _ in range(50):
        result, used = launch(case)
        if used > 1:
            return result
    pytest.fail("it stayed on one core")


@pytest.mark.parametrize("case", ["plain", "float atomics", "tickets", "chain", "unset shared"])
def test_several_cores_give_the_bits_of_one(launch, case):
    expected, used = launch(case, runners=1)
    assert used == 1
    assert on_several_cores(launch, case) == expected


def test_each_core_has_the_constants_of_this_launch(launch, module):
    on_several_cores(launch, "plain")
    module.get_global("weights")[:] = torch.tensor([0, 5])
    result = np.frombuffer(on_several_cores(launch, "plain"), np.float32)
    module.get_global("weights")[:] = torch.tensor([2, 3])
    assert result[:BLOCKS].tolist() == list(range(5, BLOCKS + 5))


@pytest.mark.parametrize("case", ["benign race", "scatter"])
def test_a_launch_that_may_race_stays_on_one_core(launch, case):
    assert [launch(case)[1] for _ in range(2)] == [1, 1]


@pytest.mark.parametrize(
    ("case", "words"),
    [
        ("overrun", r"block 700 wrote tile\[700\], but the shared array tile has 33"),
        ("crash", "block 700"),
        ("endless after a fault", "block 700"),
    ],
)
def test_the_fault_is_that_of_the_earliest_block(launch, case, words):
    for _ in range(4):  # whichever core gets that block
        with pytest.raises(ta.KernelFault, match=words):
            launch(case)


def test_the_warning_is_that_of_the_earliest_block(launch):
    with pytest.warns(UserWarning, match="block 700 shifted an integer of 32 bits by 700"):
        launch("shift")


def test_an_interrupt_stops_every_core(launch, monkeypatch):
    class Interrupting(io.StringIO):
        def write(self, text):
            if "in block 700 of 1,024" in text:
                _thread.interrupt_main()
            return super().write(text)

    monkeypatch.setattr(job, "QUIET_SECONDS", 0)
    with pytest.raises(KeyboardInterrupt) as caught, contextlib.redirect_stderr(Interrupting()):
        launch("endless")
    assert "spread was stopped, in block 700 of 1,024" in str(caught.value)
    on_several_cores(launch, "plain")


def test_another_thread_uses_several_cores(launch):
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(on_several_cores, launch, "plain").result() == launch("plain", 1)[0]


@pytest.mark.skipif(not hasattr(os, "fork"), reason="no fork here")
@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_uses_several_cores(launch):
    expected = on_several_cores(launch, "plain")
    if not (child := os.fork()):
        status = 1
        try:
            status = int(on_several_cores(launch, "plain") != expected)
        finally:
            os._exit(status)
    assert os.waitpid(child, 0)[1] == 0


@pytest.mark.parametrize(
    "line",
    [
        "say(*x);",
        "*(int**)x = new int;",
        "*x = **indirect;",
        "other(*x);",
    ],
)
def test_a_kernel_that_keeps_something_in_its_library_is_not_copied(line):
    code = f"""
    __device__ int count;
    __constant__ int* indirect[] = {{&count}};
    __device__ __noinline__ void say(int v) {{ printf("%d", v); }}
    __constant__ void (*other)(int);
    __global__ void kernel(int* x) {{ {line} }}"""
    build = program.Build(labelled("code", code), "kernel", "kernel")
    assert not program.load(build).may_be_copied


def test_the_number_of_cores(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "5,2")
    monkeypatch.setattr(torch, "get_num_threads", lambda: 7)
    assert cores.available() == 7
    monkeypatch.delitem(sys.modules, "torch")
    assert cores.available() == 5
    monkeypatch.setenv("OMP_NUM_THREADS", "")
    monkeypatch.setattr(os, "sched_getaffinity", lambda _: {0, 4, 8}, raising=False)
    assert cores.available() == 3
