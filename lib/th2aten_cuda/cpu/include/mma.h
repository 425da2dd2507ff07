// nvcuda::wmma, for half and bfloat16.
//
// A matrix is cut into tiles of 8 x 8, counted down its columns, and a lane holds two neighbours in
// a row of each tile. A fragment of matrix_b holds its transpose. CUDA promises no such order.
#pragma once
#include "cuda_bf16.h"

namespace nvcuda::wmma {

struct row_major;
struct col_major;
struct matrix_a;
struct matrix_b;
struct accumulator;
enum layout_t { mem_row_major, mem_col_major };

namespace precision { struct tf32; }
namespace experimental::precision { struct u4; struct s4; struct b1; }

}  // namespace nvcuda::wmma

namespace host::wmma {

using namespace nvcuda::wmma;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

template <int rows> constexpr int row_of(int lane, int k) { return k / 2 * 8 % rows + lane / 4; }
template <int rows> constexpr int column_of(int lane, int k) { return k / 2 * 8 / rows * 8 + lane % 4 * 2 + k % 2; }

// Waits for the warp, and orders its accesses as __syncwarp does.
HOST_INLINE void meet(Word sent = 0) {
  unsigned lanes = warp_sync(~0u, sent, -1).lanes;
  if (lanes != ~0u) broken_wmma_rule(WHOLE_WARP, __popc(lanes));
}

template <bool stores, class Held, class Stored> HOST_INLINE void copy_one(Held& held, Stored& stored) {
  if constexpr (stores) stored = held;
  else held = stored;
}

// Loads or stores this lane's elements. Two that are neighbours in memory take one access.
template <bool stores, class Fragment, class T>
HOST_INLINE void transfer(Fragment& held, T* matrix, unsigned stride, bool by_rows) {
  using Two = typename Unsigned<2 * sizeof(T)>::type;
  if (uintptr_t(matrix) % 16) broken_wmma_rule(ALIGNED_MATRIX, uintptr_t(matrix) % 16);
  if (stride * sizeof(T) % 16) broken_wmma_rule(ALIGNED_ROWS, stride);
  meet();
  for (int k = 0, me = lane(); k < Fragment::distinct; k += by_rows ? 2 : 1) {
    size_t row = row_of<Fragment::rows>(me, k), column = column_of<Fragment::rows>(me, k);
    if (by_rows) copy_one<stores>((Two&)held.x[k], (Two&)matrix[row * stride + column]);
    else copy_one<stores>(held.x[k], matrix[column * stride + row]);
  }
  meet();
}

template <class Fragment, class T>
HOST_INLINE void load(Fragment& to, const T* matrix, unsigned stride, bool by_rows) {
  transfer<false>(to, matrix, stride, by_rows);
  for (int k = Fragment::distinct; k < Fragment::num_elements; k++) to.x[k] = to.x[k - Fragment::distinct];
}

struct Factors { float a[16], b[16]; };  // one lane's part of both

// Adds this lane's part of a * b to `sums`, from the Factors whose addresses the lanes have sent.
// Those are on other threads' stacks, so these reads are not checked.
template <int M_, int N_>
__attribute__((noinline, no_sanitize("thread"))) void add_products(double* sums) {
  const Factors* factors[32];
  for (int k = 0; k < 32; k++) factors[k] = (const Factors*)lane_value(k);
  for (int k = 0, me = lane(); k < 8; k++) {
    int row = row_of<M_>(me, k), column = column_of<M_>(me, k);
#define HOST_TERM(j) \
  double(factors[row % 8 * 4 + j % 8 / 2]->a[(j / 8 * M_ + row) / 8 * 2 + j % 2]) * \
      factors[column % 8 * 4 + j % 8 / 2]->b[(j / 8 * N_ + column) / 8 * 2 + j % 2]
    // Written out, since the simulator counts each turn of a loop as a step.
#define HOST_TERMS(j) HOST_TERM((j)) + HOST_TERM((j + 1)) + HOST_TERM((j + 2)) + HOST_TERM((j + 3))
    sums[k] += HOST_TERMS(0) + HOST_TERMS(4) + HOST_TERMS(8) + HOST_TERMS(12);
#undef HOST_TERM
#undef HOST_TERMS
  }
}

}  // namespace host::wmma

namespace nvcuda::wmma {

template <class Use, int M_, int N_, int K_, class T, class Layout = void> struct fragment {
  static constexpr bool is_sum = host::wmma::same<Use, accumulator>, is_half = host::wmma::same<T, __half>;
  static_assert(K_ != 8 && (is_half || host::wmma::same<T, float> || host::wmma::same<T, __nv_bfloat16>),
                "needs a GPU: wmma_of_other_types");
  static_assert(K_ == 16 && M_ * N_ == 256 && (M_ == 8 || M_ == 16 || M_ == 32),
                "a fragment's m, n, k must be 16, 16, 16 or 32, 8, 16 or 8, 32, 16");
  static_assert(is_sum == host::wmma::same<Layout, void>,
                "matrix_a and matrix_b need row_major or col_major, and an accumulator takes neither");
  static_assert(is_half || is_sum == host::wmma::same<T, float>,
                "matrix_a and matrix_b hold half or bfloat16, and an accumulator holds float or half");

  static constexpr int rows = host::wmma::same<Use, matrix_b> ? N_ : M_, distinct = is_sum ? 8 : rows / 2;
  enum { num_elements = is_half && !is_sum ? 16 : distinct, num_storage_elements = num_elements };
  using element_type = T;
  using storage_element_type = T;
  alignas(8) T x[num_elements];
};

template <class Fragment>
HOST_INLINE void fill_fragment(Fragment& to, const typename Fragment::element_type& value) {
  for (auto& element : to.x) element = value;
}

template <class Use, int M_, int N_, int K_, class T, class Layout>
HOST_INLINE void load_matrix_sync(fragment<Use, M_, N_, K_, T, Layout>& to, const T* matrix, unsigned ldm) {
  static_assert(!host::wmma::same<Use, accumulator>, "add mem_row_major or mem_col_major, for an accumulator");
  host::wmma::load(to, matrix, ldm, host::wmma::same<Layout, row_major> == host::wmma::same<Use, matrix_a>);
}

template <int M_, int N_, int K_, class T>
HOST_INLINE void load_matrix_sync(fragment<accumulator, M_, N_, K_, T>& to, const T* matrix, unsigned ldm,
                                  layout_t layout) {
  host::wmma::load(to, matrix, ldm, layout == mem_row_major);
}

template <int M_, int N_, int K_, class T>
HOST_INLINE void store_matrix_sync(T* matrix, const fragment<accumulator, M_, N_, K_, T>& from, unsigned ldm,
                                   layout_t layout) {
  host::wmma::transfer<true>(from, matrix, ldm, layout == mem_row_major);
}

// d = a * b + c, rounded once.
template <int M_, int N_, int K_, class T, class Result, class Start, class LayoutA, class LayoutB>
HOST_INLINE void mma_sync(fragment<accumulator, M_, N_, K_, Result>& d,
                          const fragment<matrix_a, M_, N_, K_, T, LayoutA>& a,
                          const fragment<matrix_b, M_, N_, K_, T, LayoutB>& b,
                          const fragment<accumulator, M_, N_, K_, Start>& c) {
  host::wmma::Factors mine;
  double sums[8];
  for (int k = 0; k < M_ / 2; k++) mine.a[k] = a.x[k];
  for (int k = 0; k < N_ / 2; k++) mine.b[k] = b.x[k];
  for (int k = 0; k < 8; k++) sums[k] = float(c.x[k]);
  host::wmma::meet(uintptr_t(&mine));
  host::wmma::add_products<M_, N_>(sums);
  host::wmma::meet();
  for (int k = 0; k < 8; k++) d.x[k] = Result(sums[k]);
}

}  // namespace nvcuda::wmma
