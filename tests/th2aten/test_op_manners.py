"""Good manners on any device: memory, and calls from several threads."""

import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from op_arrays import CONTIGUOUS, TRANSPOSED, fetch, host, sample
from op_checks import SEED, WRITERS, assert_is_exp, assert_same

import th2aten as ta

SHAPE = (1024, 1024)
BYTES = 4 * 1024 * 1024
LITTLE = BYTES // 8  # half of what a temporary of one byte an element would take


def allocated(device, call):
    """Bytes that `call` takes from each library's allocator, once its kernel is compiled."""
    call()
    if device == "cuda":
        import cupy

        pool = cupy.cuda.MemoryPool()
        before = torch.cuda.memory_stats().get("allocated_bytes.all.allocated", 0)
        with cupy.cuda.using_allocator(pool.malloc):
            call()
        torch.cuda.synchronize()
        after = torch.cuda.memory_stats().get("allocated_bytes.all.allocated", 0)
        taken = {"torch": after - before, "cupy": pool.total_bytes()}
        pool.free_all_blocks()
        return taken
    with torch.autograd.profiler_legacy.profile(profile_memory=True) as profile:
        tracemalloc.start()
        try:
            call()
            numpy_peak = tracemalloc.get_traced_memory()[1]
        finally:
            tracemalloc.stop()
    by_torch = sum(max(event.self_cpu_memory_usage, 0) for event in profile.function_events)
    return {"torch": by_torch, "numpy": numpy_peak}


def halves(lib, layout=CONTIGUOUS):
    return lib.place(host(np.full(SHAPE, 0.5), "float32"), layout).array


def test_a_result_comes_from_the_allocator_of_its_operand(lib, kernel):
    x = halves(lib)
    for call in (lambda: ta.exp(x, kernel=kernel), lambda: ta.rsub(x, 1, kernel=kernel)):
        taken = allocated(lib.device, call)
        assert BYTES <= taken.pop(lib.name) < 1.5 * BYTES
        assert sum(taken.values()) < LITTLE


@pytest.mark.parametrize("layout", [CONTIGUOUS, TRANSPOSED], ids=["contiguous", "transposed"])
def test_in_place_ops_and_equal_allocate_nothing_of_the_tensor_size(lib, kernel, layout):
    x, y, z = halves(lib, layout), halves(lib), halves(lib, layout)
    calls = {name: lambda op=op: op(x, kernel=kernel) for name, op in WRITERS.items()} | {
        "exp into out": lambda: ta.exp(y, out=x, kernel=kernel),
        "rsub_ of an array": lambda: ta.rsub_(x, y, kernel=kernel),
        "rsub_ of a row": lambda: ta.rsub_(x, y[0], kernel=kernel),
        "rsub_ of itself": lambda: ta.rsub_(x, x, kernel=kernel),
        "bernoulli_ of an array": lambda: ta.bernoulli_(x, y, kernel=kernel),
        "equal": lambda: ta.equal(z, y, kernel=kernel),
    }
    for name, call in calls.items():
        assert sum(allocated(lib.device, call).values()) < LITTLE, name


def test_a_result_owns_fresh_memory(lib, kernel):
    x = lib.array([1.0, 2.0])
    first, second = ta.rsub(x, 0, alpha=-1, kernel=kernel), ta.rsub(x, 0, alpha=-1, kernel=kernel)
    ta.rsub_(first, 0, kernel=kernel)
    assert [fetch(it).tolist() for it in (x, first, second)] == [[1, 2], [-1, -2], [1, 2]]


def test_no_reference_to_an_operand_is_kept(lib, kernel):
    x, y = lib.full(37, 0.5), lib.full(37, 0.5)
    before = sys.getrefcount(x), sys.getrefcount(y)
    ta.exp(y, out=x, kernel=kernel)
    ta.rsub_(x, y, kernel=kernel)
    ta.bernoulli_(x, y, kernel=kernel)
    ta.equal(x, y, kernel=kernel)
    assert (sys.getrefcount(x), sys.getrefcount(y)) == before


@pytest.fixture
def in_threads():
    """Maps over eight threads, between which Python switches as often as it can."""
    interval = sys.getswitchinterval()
    sys.setswitchinterval(1e-6)
    with ThreadPoolExecutor(8) as pool:
        yield lambda work, count: list(pool.map(work, range(count)))
    sys.setswitchinterval(interval)


def test_threads_get_their_own_results(lib, kernel, in_threads):
    def work(job):
        values = sample((5000 + job % 3,), "float32", seed=job)
        x, twin = lib.array(values), lib.array(values + job % 2)
        for _ in range(5):
            assert ta.equal(x, twin, kernel=kernel) is (job % 2 == 0)
        assert_is_exp(fetch(ta.exp(x, kernel=kernel)), values)
        assert_same(fetch(ta.rsub_(x, job, kernel=kernel)), job - values)

    in_threads(work, 48)


@pytest.mark.parametrize("source", ["philox", "torch"])
def test_threads_that_share_a_generator_never_share_draws(lib, kernel, in_threads, source):
    def run(mapper):
        generator = (
            ta.Philox(SEED) if source == "philox" else torch.Generator(lib.device).manual_seed(SEED)
        )
        arrays = [lib.full(100, 77) for _ in range(100)]
        mapper(lambda job: ta.geometric_(arrays[job], 0.3, generator=generator, kernel=kernel), 100)
        return {fetch(x).tobytes() for x in arrays}

    threaded = run(in_threads)
    assert len(threaded) == 100
    assert threaded == run(lambda work, count: [work(job) for job in range(count)])
