// The loops of the CPU's fast mode. A CPU wants the opposite of a GPU: one thread to a block, and
// a long, plain inner loop, which the compiler vectorises. The functors are the same.
#pragma once
#include "all.cuh"
#include "fold.cuh"

// An input is either its output, element for element, or apart from it: see loops/pointwise.py.
#ifdef __clang__
#define INDEPENDENT _Pragma("clang loop vectorize(assume_safety)")
#else
#define INDEPENDENT _Pragma("GCC ivdep")
#endif

// A View whose last stride is the inner loop's. The compiler is told it as STEP, if it is 0 or 1.
template <class T, int D, int STEP>
struct Stepped : View<T, D> {
  using Element = T;

  __device__ decltype(auto) at(T* row, int x) const {
    T* element = row + x * (STEP < 0 ? this->stride[D - 1] : STEP);
    if constexpr (same<T, RowMajor>) return RowMajor(load<1>(element)[0]);
    else return *element;
  }
};

// The size of a block's tile, and of the plane that the tiles cover.
struct Tiling { Plane tile, plane; };

// Calls visit(elements...) all over this block's tile. The strides along its y and x come last.
template <class Index, int D, class Visit, class... V>
__device__ void each_element(Shape<Index, D> tiles, Tiling sizes, Visit visit, V... all) {
  auto at = tiles.position(blockIdx.x);
  int width = min(sizes.tile.width, sizes.plane.width - at.along[0] * sizes.tile.width);
  int height = min(sizes.tile.height, sizes.plane.height - at.along[1] * sizes.tile.height);
  for (int y = 0; y < height; y++)
    [&](auto*... row) {
      INDEPENDENT
      for (int x = 0; x < width; x++) visit(all.at(row, x)...);
    }(all(at) + y * all.stride[D]...);
}

template <class Index, int D, class Op, class Out, class... In>
__global__ void cpu_map(Op op, Shape<Index, D> tiles, Tiling sizes, Out out, In... in) {
  using Result = typename Out::Element;
  auto visit = [=](Result& y, typename In::Element... x) {
    y = apply<Result>(op, Pack<decltype(x), 1>{x}...)[0];
  };
  each_element(tiles, sizes, visit, out, in...);
}

template <class Index, int D, class Op, class... V>
__global__ void cpu_update(Op op, Shape<Index, D> tiles, Tiling sizes, V... all) {
  each_element(tiles, sizes, op, all...);
}

template <class Index, int D, class Test, class... In>
__global__ void cpu_all(Verdict verdict, Test test, Shape<Index, D> tiles, Tiling sizes, In... in) {
  if (verdict.known()) return;
  int holds = 1;
  auto visit = [&](typename In::Element... x) {
    holds &= apply<int>(test, Pack<decltype(x), 1>{x}...)[0];
  };
  each_element(tiles, sizes, visit, in...);
  if (!holds) *verdict.flag = *verdict.answer = verdict.ticket;
}

// A block keeps LANES totals, and adds up to STEPS terms to each. The lanes lie along a dimension
// of `length`: of the terms, if ROWS, and then they meet at the end; otherwise of the results.
// With more terms than that, several blocks each write a partial result, as on a GPU.
template <int LANES, int STEPS, bool ROWS, class Index, int K, int R, class Op, class... V>
__global__ void cpu_reduce(Op op, Shape<Index, K> results, Shape<Index, R> terms, i64 length,
                           V... all) {
  u64 part = blockIdx.x / results.count;
  auto at = results.position(blockIdx.x % results.count);
  int lanes = min(i64(LANES), ROWS ? length : length - i64(at.along[0]) * LANES);
  Partial<Op> room[LANES];
  auto* totals = reinterpret_cast<typename Op::Total*>(room);  // g++ would not vectorise a union
  for (int x = 0; x < lanes; x++) totals[x] = op.identity();

  for (u64 j = part * STEPS; j < min(terms.count, (part + 1) * STEPS); j++) {
    auto step = terms.position(j);
    int width = ROWS ? min(i64(LANES), length - i64(step.along[0]) * LANES) : lanes;
    [&](auto*... row) {
      for (int x = 0; x < width; x++)
        totals[x] = op.reduce(totals[x], term(op, all.at(row, x)...));
    }(all.from(at)(step)...);
  }
  for (int half; ROWS && lanes > 1; lanes = half) {
    half = (lanes + 1) / 2;
    INDEPENDENT
    for (int x = 0; x < lanes - half; x++)
      totals[x] = op.reduce(totals[x], totals[x + half]);
  }
  for (int x = 0; x < lanes; x++)
    finish(op, room[x], all.at(all(at) + part * all.stride[K], x)...);
}
