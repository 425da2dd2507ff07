"""CUB's block and warp classes give the same on both devices. On the CPU their slips are faults."""

import numpy as np
import pytest
import torch

import th2aten as ta

HELPERS = """
struct Running {  // a prefix callback
  int total;
  __device__ int operator()(int more) { return (total += more) - more; }
};
// The order of their operands matters to these.
struct Later { __device__ int operator()(int a, int b) const { return b; } };
struct Earlier { __device__ int operator()(int a, int b) const { return a; } };
"""


def results(device, statements, x, block, before, header="cub/cub.cuh"):
    """What each statement leaves in `y`, by thread. Thread `t` has `x`, and three `items`."""
    body = "\n".join(
        f"{{ int y = 0, other = 0; {text}; out[{k} * threads + t] = y; __syncthreads(); }}"
        for k, text in enumerate(statements)
    )
    code = f"""#include <{header}>\n{HELPERS}
    __global__ void k(const int* in, int* out) {{
      constexpr int threads = {len(x)};
      int t = threadIdx.y * blockDim.x + threadIdx.x, x = in[t], items[3] = {{x, 1, -t}};
      {before}
      {body}
    }}"""
    out = torch.zeros(len(statements), len(x), dtype=torch.int32, device=device)
    ta.RawKernel(code, "k")((1,), block, (torch.tensor(x, dtype=torch.int32, device=device), out))
    return out.cpu().numpy()


def assert_all(device, expected, x, *settings):
    """A number is expected of thread 0, and a row that is masked only where it is not."""
    for (text, wanted), got in zip(
        expected.items(), results(device, expected, x, *settings), strict=True
    ):
        assert np.ma.allequal(got if np.ndim(wanted) else got[0], wanted), (text, got, wanted)


def numbers(count):
    x = np.random.default_rng(0).integers(-50, 50, count)
    return x, np.stack([x, np.ones_like(x), -np.arange(count)], 1)


def shifted(x, first):
    return np.insert(x[..., :-1], 0, first, axis=-1)


SHAPES = [(40, 2), pytest.param((7, 1), marks=pytest.mark.slow)]  # the last warp is short


@pytest.mark.slow
@pytest.mark.parametrize("block", SHAPES)
def test_block_reduce(device, block):
    x, items = numbers(block[0] * block[1])
    before = f"""
    using Reduce = cub::BlockReduce<int, {block[0]}, cub::BLOCK_REDUCE_WARP_REDUCTIONS, {block[1]}>;
    using Pair = cub::KeyValuePair<int, double>;
    using Pairs = cub::BlockReduce<Pair, {block[0]}, cub::BLOCK_REDUCE_RAKING, {block[1]}>;
    __shared__ union {{ Reduce::TempStorage ints; Pairs::TempStorage pairs; }} temp;"""
    valid, coarse = len(x) // 2 - 1, np.trunc(x / 20)
    expected = {
        "y = Reduce(temp.ints).Sum(x)": x.sum(),
        "y = Reduce().Sum(x > 0)": (x > 0).sum(),
        "y = Reduce(temp.ints).Sum(items)": items.sum(),
        f"y = Reduce(temp.ints).Sum(x, {valid})": x[:valid].sum(),
        "y = Reduce(temp.ints).Reduce(x, cub::Max())": x.max(),
        "y = Reduce(temp.ints).Reduce(items, cub::Min{})": items.min(),
        "y = Reduce(temp.ints).Reduce(x, Later())": x[-1],
        f"y = Reduce(temp.ints).Reduce(x, Later(), {valid})": x[valid - 1],
        "y = Pairs(temp.pairs).Reduce(Pair(t, x / 20), cub::ArgMax()).key": coarse.argmax(),
        "y = Pairs(temp.pairs).Reduce(Pair(t, x), cub::ArgMin()).key": x.argmin(),
    }
    assert_all(device, expected, x, block, before, "cub/block/block_reduce.cuh")


@pytest.mark.parametrize("block", SHAPES)
def test_block_scan(device, block):
    x, items = numbers(block[0] * block[1])
    sums, highs, of_items = x.cumsum(), np.maximum.accumulate(x), items.cumsum().reshape(-1, 3)
    before = f"""
    using Scan = cub::BlockScan<int, {block[0]}, cub::BLOCK_SCAN_RAKING, {block[1]}>;
    __shared__ typename Scan::TempStorage temp;
    Running running = {{100}};
    int three[3];"""
    expected = {
        "Scan(temp).InclusiveSum(x, y)": sums,
        "y = x; Scan(temp).ExclusiveSum(y, y)": sums - x,
        "Scan(temp).ExclusiveSum(x, other, y)": np.full_like(x, x.sum()),
        "Scan(temp).InclusiveScan(x, y, cuda::maximum<>{})": highs,
        "Scan(temp).InclusiveScan(x, y, Earlier(), other); y += other": np.full_like(x, 2 * x[0]),
        "Scan(temp).ExclusiveScan(x, y, 7, Later())": shifted(x, 7),
        "Scan(temp).ExclusiveScan(x, y, 7, cub::Sum(), other); y -= other": 7 + sums - x - x.sum(),
        "Scan(temp).ExclusiveSum(x, y, running)": 100 + sums - x,
        "Scan(temp).InclusiveSum(x, y, running)": 100 + x.sum() + sums,
        "Scan(temp).InclusiveSum(items, three); y = three[2]": of_items[:, 2],
        "Scan(temp).ExclusiveSum(items, items); y = items[1]": of_items[:, 0],
    }
    assert_all(device, expected, x, block, before)


@pytest.mark.slow
@pytest.mark.parametrize("lanes", [8, 32])
def test_warp_reduce_and_scan(device, lanes):
    x = numbers(64)[0].reshape(-1, lanes)
    sums, lane = x.cumsum(1), np.arange(64) % lanes

    def firsts(values, every=lanes):
        return np.ma.array(np.repeat(values, every), mask=lane % every != 0)

    before = f"""
    using Reduce = cub::WarpReduce<int, {lanes}>;
    using Scan = cub::WarpScan<int, {lanes}>;
    __shared__ Reduce::TempStorage reduce_temp[8];
    __shared__ Scan::TempStorage scan_temp[8];
    Reduce reduce(reduce_temp[t / {lanes}]);
    Scan scan(scan_temp[t / {lanes}]);"""
    expected = {
        "y = reduce.Sum(x)": firsts(x.sum(1)),
        "y = reduce.Sum(x, 5)": firsts(x[:, :5].sum(1)),
        "y = reduce.Reduce(x, Later())": firsts(x[:, -1]),
        "y = reduce.HeadSegmentedSum(x, t % 4 == 0)": firsts(x.reshape(-1, 4).sum(1), 4),
        "y = reduce.TailSegmentedSum(x, t % 2)": firsts(x.reshape(-1, 2).sum(1), 2),
        "scan.InclusiveSum(x, y)": sums.ravel(),
        "scan.ExclusiveSum(x, y, other); y -= other": (sums - x - sums[:, -1:]).ravel(),
        "scan.ExclusiveScan(x, y, 7, Later())": shifted(x, 7).ravel(),
        "scan.Scan(x, y, other, 7, cub::Sum()); y += other": (14 + 2 * sums - x).ravel(),
        "y = scan.Broadcast(x, 3)": x[:, 3].repeat(lanes),
    }
    assert_all(device, expected, x.ravel(), (64,), before)


PREFIX_SUMS = """#include <cub/cub.cuh>
template <cub::BlockLoadAlgorithm IN, cub::BlockStoreAlgorithm OUT>
__global__ void sums(const float* x, float* y, int n, int told, bool waits) {
  using Load = cub::BlockLoad<float, 64, 3, IN>;
  using Scan = cub::BlockScan<float, 64>;
  using Store = cub::BlockStore<float, 64, 3, OUT>;
  using Reduce = cub::BlockReduce<float, 64>;
  __shared__ union {
    typename Load::TempStorage load;
    Scan::TempStorage scan;
    typename Store::TempStorage store;
  } temp;
  __shared__ Reduce::TempStorage reduce;
  float items[3];
  Load(temp.load).Load(x, items, told, 0.0f);
  __syncthreads();
  float total = Reduce(reduce).Sum(items);
  if (waits) __syncthreads();
  total += Reduce(reduce).Sum(1);
  Scan(temp.scan).InclusiveSum(items, items);
  __syncthreads();
  Store(temp.store).Store(y, items, n);
  if (threadIdx.x == 0) y[n] = total;
}"""


def prefix_sums(x, load="TRANSPOSE", store="WARP_TRANSPOSE", told=100, waits=True):
    kernel = ta.RawKernel(PREFIX_SUMS, f"sums<cub::BLOCK_LOAD_{load}, cub::BLOCK_STORE_{store}>")
    kernel((1,), (64,), (x, y := x.new_zeros(101), 100, told, waits))
    return y


@pytest.mark.parametrize(
    "algorithms",
    [(), pytest.param(("WARP_TRANSPOSE", "DIRECT"), marks=pytest.mark.slow)],
)
def test_loads_and_stores(device, algorithms):
    x = torch.arange(100.0, device=device)
    assert prefix_sums(x, *algorithms).tolist() == [*x.cumsum(0).tolist(), 4950 + 64]


def test_a_slip_is_a_fault_at_the_users_line():
    with pytest.raises(ta.KernelFault, match=r"read x\[1\d\d\](?s:.*)line 15: +Load"):
        prefix_sums(torch.ones(100), told=192)
    with pytest.raises(ta.KernelFault, match=r"(?s)race.*line 17.*line 19"):
        prefix_sums(torch.ones(100), waits=False)


def test_a_transposed_load_is_coalesced():
    with ta.simulate() as simulation:
        prefix_sums(torch.ones(100))
    assert "loads: 4 requests, for 13 sectors" in repr(simulation.launches[0])
