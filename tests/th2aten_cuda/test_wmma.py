"""nvcuda::wmma gives a matrix product on both devices, and its misuse is a fault on the CPU."""

import itertools

import pytest
import torch

import th2aten as ta

HEAD = "#include <cuda_bf16.h>\n#include <mma.h>\nusing namespace nvcuda::wmma;\n"
# Each warp adds twice the product of its tiles to c. `a` and `c` pass through shared memory.
PRODUCT = """
template <class Layout> constexpr bool by_rows = false;
template <> constexpr bool by_rows<row_major> = true;
template <class T, class Sum, int M, int N, class A, class B, layout_t C>
__global__ void product(const T* a, const T* b, Sum* c, int* sizes, int lda, int ldb, int ldc) {
  __shared__ __align__(32) T a_tile[32 * 32];
  __shared__ __align__(32) Sum c_tile[2][256];
  for (int k = threadIdx.x; k < M * 32; k += 64) a_tile[k] = a[k];
  __syncthreads();
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  fragment<matrix_a, M, N, 16, T, A> left;
  fragment<matrix_b, M, N, 16, T, B> right;
  fragment<accumulator, M, N, 16, Sum> sum, old;
  fill_fragment(sum, 0.0f);
  for (int k = 0; k < 32; k += 16) {
    load_matrix_sync(left, a_tile + (by_rows<A> ? k : k * lda), lda);
    for (int j = 0; j < left.num_elements; j++) left.x[j] = float(left.x[j]) * 2;
    load_matrix_sync(right, b + warp * 32 * N + (by_rows<B> ? k * ldb : k), ldb);
    mma_sync(sum, left, right, sum);
  }
  load_matrix_sync(old, c + warp * 256, ldc, C);
  for (int j = 0; j < sum.num_elements; j++) sum.x[j] += old.x[j];
  store_matrix_sync(c_tile[warp], sum, ldc, C);
  __syncwarp();
  for (int k = lane; k < 256; k += 32) c[warp * 256 + k] = c_tile[warp][k];
  if (threadIdx.x == 0) sizes[0] = left.num_elements, sizes[1] = right.num_elements;
}"""
C_TYPES = {torch.half: "half", torch.bfloat16: "__nv_bfloat16", torch.float: "float"}
TYPES = [(torch.half, torch.float), (torch.bfloat16, torch.float), (torch.half, torch.half)]
ORDERS = ["row row row", "col col col", "row col row", "col row col"]
QUICK = [(TYPES[0], 16, ORDERS[2]), (TYPES[1], 32, ORDERS[3])]
SLOW = [
    pytest.param(types, m, ORDERS[k % 4], marks=pytest.mark.slow)
    for k, (m, types) in enumerate(itertools.product((8, 16, 32), TYPES))
]


@pytest.mark.parametrize(("types", "m", "orders"), QUICK + SLOW)
def test_a_product(device, types, m, orders):
    (dtype, total), n, orders = types, 256 // m, orders.split()
    random = torch.Generator().manual_seed(0)
    a, b, c = (
        torch.randint(-3, 4, shape, generator=random).float()  # so that every sum is exact
        for shape in ((m, 32), (2, 32, n), (2, m, n))
    )

    def stored(x, order, dtype):
        return (x if order == "row" else x.mT).contiguous().to(device, dtype, copy=True)

    arrays = list(map(stored, (a, b, c), orders, (dtype, dtype, total)))
    layouts = "{}_major, {}_major, mem_{}_major".format(*orders)
    name = f"product<{C_TYPES[dtype]}, {C_TYPES[total]}, {m}, {n}, {layouts}>"
    sizes = torch.zeros(2, dtype=torch.int32, device=device)
    strides = [x.shape[-1] for x in arrays]
    ta.RawKernel(HEAD + PRODUCT, name)((1,), (64,), (*arrays, sizes, *strides))
    assert torch.equal(arrays[2], stored(2 * a @ b + c, orders[2], total))
    assert sizes.tolist() == ([16, 16] if dtype == torch.half else [m // 2, n // 2])


SLIPS = {
    "load_matrix_sync(a, x + 8, 16), mma_sync(sum, a, b, sum);": (
        "out-of-bounds",
        r"read x\[256\](?s:.*)length of a row",
    ),
    "store_matrix_sync(y + 4, sum, 16, mem_row_major);": ("out-of-bounds", r"wrote y\[256\]"),
    "load_matrix_sync(a, x + 1, 8);": ("misaligned", "2 bytes past"),
    "load_matrix_sync(a, x, 12);": ("misaligned", "12 elements apart"),
    "if (threadIdx.x < 20) mma_sync(sum, a, b, sum);": ("barrier", "only 20 threads"),
    "store_matrix_sync(y, sum, 16, mem_col_major);": ("race", "y"),
    "if (threadIdx.x < 32) store_matrix_sync(y, unset, 16, mem_row_major);": (
        "uninitialized",
        "`unset`(?s:.*)`fill_fragment`",
    ),
}
CASES = "\n".join(f"if (which == {k}) {{\n{line}\n}}" for k, line in enumerate(SLIPS))
SLIP = f"""{HEAD}template <int> __global__ void slip(const half* x, float* y, int which) {{
  fragment<matrix_a, 16, 16, 16, half, row_major> a;
  fragment<matrix_b, 16, 16, 16, half, row_major> b;
  fragment<accumulator, 16, 16, 16, float> sum, unset;
  fill_fragment(a, 1), fill_fragment(b, 1), fill_fragment(sum, threadIdx.x);
  {CASES}
}}"""


@pytest.mark.parametrize("line", SLIPS)
def test_a_slip_is_a_fault_at_its_line(line):
    (kind, words), which = SLIPS[line], list(SLIPS).index(line)
    arguments = torch.ones(256, dtype=torch.half), torch.ones(256), which
    with pytest.raises(ta.KernelFault, match=words) as caught:
        ta.RawKernel(SLIP, "slip<0>")((1,), (64 if kind == "race" else 32,), arguments)
    assert caught.value.kind == kind and line in str(caught.value)


def test_a_load_from_an_extern_array_that_is_too_small_is_told_of_its_size():
    code = f"""{HEAD}__global__ void k(float* y) {{
      extern __shared__ float tile[];
      fragment<accumulator, 16, 16, 16, float> sum;
      load_matrix_sync(sum, tile, 16, mem_row_major);
      store_matrix_sync(y, sum, 16, mem_row_major);
    }}"""
    with pytest.raises(ta.KernelFault, match="gets its size at the launch"):
        ta.RawKernel(code, "k")((1,), (32,), (torch.ones(256),), shared_mem=256)


@pytest.mark.parametrize(
    ("fragment", "words"),
    [
        ("matrix_a, 16, 16, 8, precision::tf32, row_major", "bfloat16 needs a GPU"),
        ("matrix_a, 16, 16, 16, float, row_major", "hold half or bfloat16"),
    ],
)
def test_other_fragments_are_refused(fragment, words):
    code = f"{HEAD}__global__ void k(float*) {{ fragment<{fragment}> a; }}"
    with pytest.raises(ta.CompileError, match=rf"{words}(?s:.*)line 4"):
        ta.RawKernel(code, "k")((1,), (32,), (torch.ones(1),))
