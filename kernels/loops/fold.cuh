// The loops of a reduction. Its functor has a type Total, and four functions:
//   identity()   map(inputs...)   reduce(a, b)   finish(a, outputs...)
// Outputs come before inputs. A View has K strides from result to result, then R from term to term.
//
// gridDim.y blocks share each result. If that is more than one, each writes a Partial, and another
// launch reduces those. There are no atomics, so the bits never depend on which block is first.
#pragma once
#include "update.cuh"

template <class Op>
union Partial {
  typename Op::Total value;
  __device__ Partial() {}
  ASSIGNABLE(Partial)
};

// What the elements at one place add to a total.
template <class Op, class First, class... Rest>
__device__ typename Op::Total term(Op op, const First& first, const Rest&... rest) {
  if constexpr (is_output<First>) return term(op, rest...);
  else if constexpr (same<First, Partial<Op>>) return first.value;
  else return op.map(first, rest...);
}

template <class Op, class First, class... Rest>
__device__ void finish(Op op, Partial<Op> total, First& first, Rest&&... rest) {
  if constexpr (same<First, Output<Partial<Op>>>) first.value = total;
  else op.finish(total.value, first, rest...);
}

// Folds the totals of `count` threads, `apart` from each other, into the first. This one is `me`.
template <class Op>
__device__ void tree(Op op, Partial<Op>& total, int me, int count, int apart) {
  __shared__ Pack<char, 256 * sizeof(total)> room;
  auto* mine = reinterpret_cast<Partial<Op>*>(&room) + threadIdx.y * blockDim.x + threadIdx.x;
  while (count > 1) {
    int half = (count + 1) / 2;  // the upper half hands its totals to the lower half
    if (half <= me && me < count) *mine = total;
    __syncthreads();
    if (me + half < count) total.value = op.reduce(total.value, mine[half * apart].value);
    count = half;
  }
}

template <class T>
__device__ T shuffle_down(T value, int by) {
  union Words { T value; int word[(sizeof(T) + 3) / 4]; } both{value};
  for (int& word : both.word) word = __shfl_down_sync(0xffffffff, word, by);
  return both.value;
}

// An output is not a term. One that the functor reads is loaded by write_results alone.
template <int N, int U, bool ALL, class Index, int R, class T>
__device__ Pack<T, N * U> gather_terms(const Shape<Index, R>& packs, const View<T, R>& in,
                                       Index first, u32 apart) {
  if constexpr (is_output<T>) return {};
  else return gather<N, U, ALL>(packs, in, first, apart);
}

// The same for N columns that are not side by side.
template <int N, int U, bool ALL, class Index, int R, class T>
__device__ Pack<T, N * U> gather_terms(const Shape<Index, R>& terms,
                                       const Pack<View<T, R>, N>& columns, Index first, u32 apart) {
  Pack<T, N * U> all;
  for (int k = 0; k < N; k++) {
    auto column = gather_terms<1, U, ALL>(terms, columns[k], first, apart);
    for (int u = 0; u < U; u++) all[u * N + k] = column[u];
  }
  return all;
}

// This thread's share of the terms, in M totals: 1, or one for each of a pack's N elements.
// It is thread `me` of `count`, in each of the blocks that share these results.
// If a warp's threads reach the end TOGETHER, it pays to leave out the tests until they do.
template <int N, int U, int M, bool TOGETHER, class Index, int R, class Op, class... Views>
__device__ Pack<Partial<Op>, M> share(Op op, Shape<Index, R> packs, u32 me, u32 count,
                                      Views... all) {
  Pack<Partial<Op>, M> totals;
  for (int m = 0; m < M; m++) totals[m].value = op.identity();
  Index first = Index(blockIdx.y) * count * U + me, end = packs.count;

  // A step's terms meet each other before they meet the total, so rounding errors pile up slowly.
  auto take = [&](bool whole, auto... loaded) {
#pragma unroll
    for (int m = 0; m < M; m++) {
      auto fresh = term(op, loaded[m]...);
#pragma unroll
      for (int k = m + M; k < N * U; k += M) {
        auto more = op.reduce(fresh, term(op, loaded[k]...));
        if (whole || k / N * count < end - first) fresh = more;
      }
      totals[m].value = op.reduce(totals[m].value, fresh);
    }
  };
  for (; first < end; first += Index(gridDim.y) * count * U) {
    if (TOGETHER && first + (U - 1) * count < end)
      take(true, gather_terms<N, U, true>(packs, all, first, count)...);
    else
      take(false, gather_terms<N, U, false>(packs, all, first, count)...);
  }
  return totals;
}

// Writes M results. An output's first stride here is from one block's Partial to the next's.
template <int M, int R, class Op, class... T>
__device__ void write_results(Op op, Pack<Partial<Op>, M> totals, View<T, R>... all) {
  [&](Pack<T, M>... packs) {
    for (int m = 0; m < M; m++) finish(op, totals[m], packs[m]...);
    (store_output(all.data + blockIdx.y * all.stride[0], packs), ...);
  }((is_output<T> ? load<M>(all.data) : Pack<T, M>{})...);
}

// A RAGGED row starts and ends anywhere. Its terms outside of whole packs go one by one.
template <int N, int U, class Index, class Op, class... T>
__device__ Partial<Op> share_of_ragged(Op op, Index length, T*... row) {
  Index head = 0;
  ((head = -(u64(row) / sizeof(T)) % N), ...);  // the last operand speaks for all
  Index packs = (length - head) / N;
  auto total = share<N, U, 1, false>(op, Shape<Index, 1>{packs}, threadIdx.x, blockDim.x,
                                     View<T, 1>{row + head, {N}}...)[0];
  for (Index i = threadIdx.x; blockIdx.y == 0 && i < length - packs * N; i += blockDim.x) {
    Index at = i < head ? i : i + packs * N;
    auto fresh = term(op, (is_output<T> ? Pack<T, 1>{} : load<1>(row + at))[0]...);
    total.value = op.reduce(total.value, fresh);
  }
  return total;
}

// The terms of a result are neighbours in memory: threads along x share it, in packs of N terms.
template <int N, int U, bool RAGGED, class Index, int K, int R, class Op, class... T>
__global__ void reduce_rows(Op op, Shape<Index, K> rows, Shape<Index, R> terms,
                            View<T, K + R>... all) {
  Index row = Index(blockIdx.x) * blockDim.y + threadIdx.y;
  auto at = rows.position(min(row, Index(rows.count - 1)));
  Partial<Op> total;
  if constexpr (RAGGED) total = share_of_ragged<N, U>(op, Index(terms.count), all(at)...);
  else total = share<N, U, 1, false>(op, terms, threadIdx.x, blockDim.x, all.from(at)...)[0];

  for (int by = min(blockDim.x, 32u) / 2; by; by /= 2)  // within a warp, and then between warps
    total.value = op.reduce(total.value, shuffle_down(total.value, by));
  tree(op, total, threadIdx.x % 32 ? 256 : threadIdx.x / 32, blockDim.x / 32, 32);
  if (threadIdx.x == 0 && row < Index(rows.count)) write_results<1>(op, {total}, all.from(at)...);
}

// Results are neighbours in memory: a thread has a pack of N, and threads along y share it.
template <int N, int U, class Index, int K, int R, class Op, class... T>
__global__ void reduce_columns(Op op, Shape<Index, K> columns, Shape<Index, R> terms,
                               View<T, K + R>... all) {
  Index column = Index(blockIdx.x) * blockDim.x + threadIdx.x;
  auto at = columns.position(min(column, Index(columns.count - 1)));
  auto totals = share<N, U, N, true>(op, terms, threadIdx.y, blockDim.y, all.from(at)...);
  if (blockDim.y > 1) {
#pragma unroll
    for (int k = 0; k < N; k++) {
      tree(op, totals[k], threadIdx.y, blockDim.y, blockDim.x);
      __syncthreads();
    }
  }
  if (threadIdx.y == 0 && column < Index(columns.count))
    write_results(op, totals, all.from(at)...);
}

// Many short columns of narrow elements that allow no packs. One is too few bytes for a thread to
// wait for, so it has N whole ones, a block apart.
template <int N, int U, class Index, int K, int R, class Op, class... T>
__global__ void reduce_short_columns(Op op, Shape<Index, K> columns, Shape<Index, R> terms,
                                     View<T, K + R>... all) {
  Index first = Index(blockIdx.x) * blockDim.x * N + threadIdx.x, last = columns.count - 1;
  auto mine = [&](auto view) {
    Pack<decltype(view.from(columns.position(0))), N> views;
    for (int k = 0; k < N; k++)
      views[k] = view.from(columns.position(min(Index(first + k * blockDim.x), last)));
    return views;
  };
  auto totals = share<N, U, N, true>(op, terms, 0, 1, mine(all)...);
#pragma unroll
  for (int k = 0; k < N; k++)
    if (first + k * blockDim.x <= last) write_results<1>(op, {totals[k]}, mine(all)[k]...);
}
