"""Good manners on a GPU: the current stream, no needless waiting, and graph capture."""

import gc
from contextlib import contextmanager

import pytest
import torch
from op_arrays import Library, fetch, sample
from op_checks import SEED, WRITERS, assert_is_exp, assert_same

import th2aten as ta

pytestmark = pytest.mark.gpu

N = 20_011
DELAY = 2**26  # clock cycles: a few hundred times what a call takes on the host


@pytest.fixture(params=["torch", "cupy"])
def lib(request):
    return Library(request.param, "cuda")


class SideStream:
    """A stream of one library that does not synchronise with the default stream."""

    def __init__(self, lib):
        self.is_torch = lib.name == "torch"
        if self.is_torch:
            self.own = self.for_torch = torch.cuda.Stream()
        else:
            import cupy

            self.own = cupy.cuda.Stream(non_blocking=True)
            self.for_torch = torch.cuda.ExternalStream(self.own.ptr)

    @contextmanager
    def current(self):
        """Current for its own library alone, so an op that asks the other one goes wrong."""
        torch.cuda.synchronize()
        with torch.cuda.stream(self.own) if self.is_torch else self.own:
            yield
        torch.cuda.synchronize()

    def delay(self, cycles=DELAY):
        with torch.cuda.stream(self.for_torch):
            torch.cuda._sleep(cycles)

    def copy(self, target, source):
        if self.is_torch:
            target.copy_(source)
        else:
            target.data.copy_from_device_async(source.data, source.nbytes, self.own)

    def capture(self, work):
        """Records `work` in a graph. Returns its result, and a function that replays it."""
        gc.collect()  # freeing GPU memory during a capture would end it
        if self.is_torch:
            graph = torch.cuda.CUDAGraph()
            with torch.cuda.graph(graph, stream=self.own):
                result = work()
            return result, graph.replay
        with self.current():
            self.own.begin_capture()
            try:
                result = work()
            finally:
                graph = self.own.end_capture()
        return result, lambda: graph.launch(self.own)


# Each is called on (what the producer writes, an array of what it will write there).
CONSUMERS = {name: lambda x, _, op=op, **kw: op(x, **kw) for name, op in WRITERS.items()} | {
    "exp-new": lambda x, _, **kw: ta.exp(x, **kw),
    "rsub-new": lambda x, fresh, **kw: ta.rsub(x, fresh, alpha=2, **kw),
    "rsub_-overlapping": lambda x, _, **kw: ta.rsub_(x[1:], x[:-1], alpha=2, **kw),
    "equal": lambda x, fresh, **kw: ta.equal(x, fresh, **kw),
    "bernoulli_-array": lambda p, fresh, **kw: ta.bernoulli_(
        fresh, p, generator=ta.Philox(SEED), **kw
    ),
}


@pytest.mark.parametrize("name", CONSUMERS)
def test_an_op_on_a_side_stream_waits_for_a_slow_producer(lib, kernel, name):
    """cudnn-frontend#483. A first call hides the fault, because compiling takes so long."""
    consume, stream = CONSUMERS[name], SideStream(lib)
    want = consume(lib.full(N, 0.25), lib.full(N, 0.25), kernel=kernel)
    for _ in range(2):
        x, fresh = lib.full(N, -7), lib.full(N, 0.25)
        with stream.current():
            stream.delay()
            stream.copy(x, fresh)
            got = consume(x, fresh, kernel=kernel)
        if name == "equal":
            assert got is want is True
        else:
            assert_same(fetch(got), fetch(want))


def test_only_equal_and_an_array_p_wait_for_the_gpu(lib, kernel):
    x, y, stream = lib.full(N, 0.25), lib.full(N, 0.25), SideStream(lib)

    def work():
        for name, consume in CONSUMERS.items():
            if name not in ("equal", "bernoulli_-array"):
                consume(x, y, kernel=kernel)
        ta.bernoulli_(x, kernel=kernel)

    with stream.current():
        work()
    gc.collect()
    with stream.current():
        stream.delay(16 * DELAY)
        delayed = stream.for_torch.record_event()
        work()
        assert not delayed.query()


def test_exp_and_rsub_replay_from_a_graph(lib, kernel):
    x, out, stream = lib.full(N, 0), lib.full(N, 0), SideStream(lib)

    def work():
        ta.exp(x, out=out, kernel=kernel)
        difference = ta.rsub(x, 1, alpha=2, kernel=kernel)
        power = ta.exp(difference, kernel=kernel)
        ta.exp_(ta.rsub_(x, difference, kernel=kernel), kernel=kernel)
        return difference, power

    with stream.current():
        work()
    before = fetch(x)
    (difference, power), replay = stream.capture(work)
    assert_same(fetch(x), before)  # capture runs nothing
    for seed in (1, 2):
        values = sample((N,), "float32", seed)
        fresh = lib.array(values)
        with stream.current():
            stream.copy(x, fresh)
            replay()
        assert_is_exp(fetch(out), values)
        assert_same(fetch(difference), 1 - 2 * values)
        assert_is_exp(fetch(power), 1 - 2 * values)
        assert_is_exp(fetch(x), 1 - 3 * values)


def test_equal_and_the_samplers_refuse_capture_and_leave_it_intact(lib, kernel):
    x, p, stream = lib.full(N, 7), lib.full(N, 0.5), SideStream(lib)
    philox, generator = ta.Philox(SEED), torch.Generator("cuda")
    ta.rsub_(x, 10, kernel=kernel)
    ta.equal(x, p, kernel=kernel)

    def work():
        for pair in (x, p), (x[3::7], p[3::7]):  # a call like an earlier one, and a new one
            with pytest.raises(RuntimeError, match=r"equal.*captur"):
                ta.equal(*pair, kernel=kernel)
        for op, chance in [(ta.bernoulli_, 0.5), (ta.bernoulli_, p), (ta.geometric_, 0.5)]:
            for source in (philox, generator, None):
                with pytest.raises(RuntimeError, match=f"{op.__name__}.*captur"):
                    op(x, chance, generator=source, kernel=kernel)
        ta.rsub_(x, 1, kernel=kernel)

    _, replay = stream.capture(work)
    with stream.current():
        replay()
    assert (fetch(x) == -2).all()
    assert philox.offset == generator.get_offset() == 0


@pytest.mark.skipif(torch.cuda.device_count() == 1, reason="needs two GPUs")
def test_work_runs_on_the_device_of_its_operand(kernel):
    for name, consume in CONSUMERS.items():
        first, second = (
            consume(*torch.full((2, N), 0.25, device=device), kernel=kernel)
            for device in ("cuda:0", "cuda:1")
        )
        assert torch.cuda.current_device() == 0
        if name == "equal":
            assert first is second is True
        else:
            assert second.device == torch.device("cuda:1")
            assert_same(fetch(second), fetch(first))
