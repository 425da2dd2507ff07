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

  __device__ decltype(auto) at(T* row, i64 x) const {
    T* element = row + x * (STEP < 0 ? this->stride[D - 1] : STEP);
    if constexpr (same<T, RowMajor>) return RowMajor(load<1>(element)[0]);
    else return *element;
  }
};

// The size of a block's tile, and of the plane that the tiles cover.
struct Tiling { Plane tile, plane; };

// Calls visit(width, rows...) down this block's tile. The strides along its y and x come last.
template <class Index, int D, class Visit, class... V>
__device__ void each_row(Shape<Index, D> tiles, Tiling sizes, Visit visit, V... all) {
  auto at = tiles.position(blockIdx.x);
  int width = min(sizes.tile.width, sizes.plane.width - at.along[0] * sizes.tile.width);
  int height = min(sizes.tile.height, sizes.plane.height - at.along[1] * sizes.tile.height);
  for (int y = 0; y < height; y++) visit(width, all(at) + y * all.stride[D]...);
}

template <class Index, int D, class Visit, class... V>
__device__ void each_element(Shape<Index, D> tiles, Tiling sizes, Visit visit, V... all) {
  auto visit_row = [&](int width, auto*... row) {
    INDEPENDENT
    for (int x = 0; x < width; x++) visit(all.at(row, x)...);
  };
  each_row(tiles, sizes, visit_row, all...);
}

// Whether the loop has a functor that takes whole vectors, and contiguous rows of its type.
template <class Op, class Out, class... In>
constexpr bool in_vectors = false;

#ifdef HOST_VECTORS
template <class Op, class = void> constexpr bool takes_vectors = false;
template <class Op> constexpr bool takes_vectors<Op, decltype(void(Op::TAKES_VECTORS))> = true;
template <template <class> class Op, class T, int D>
constexpr bool in_vectors<Op<T>, Stepped<T, D, 1>, Stepped<T, D, 1>> =
    takes_vectors<Op<T>> && (same<T, float> || same<T, float16>);

template <template <class> class Op, class T>
__device__ void map_vectors(Op<T> op, i64 width, T* out, const T* in) {
  constexpr int LANES = host::Floats::LANES, STEP = host::Floats::PARTS * LANES;
  i64 x = 0;
  for (; x + STEP <= width; x += STEP) {
    host::Floats values;
    EACH_PART {
      auto* from = (const Pack<T, LANES>*)(in + x) + k;
      __builtin_prefetch((const char*)from + 2048);  // or the arithmetic delays the loads
      if constexpr (same<T, float>) asm("vmovups %1, %0" : "=v"(values.part[k]) : "m"(*from));
      else asm("vcvtph2ps %1, %0" : "=v"(values.part[k]) : "m"(*from));
    }
    values = Op<host::Floats>()(values);
    EACH_PART {
      auto* to = (Pack<T, LANES>*)(out + x) + k;
      __builtin_prefetch((const char*)to + 2048, 1);
      if constexpr (same<T, float>) asm("vmovups %1, %0" : "=m"(*to) : "v"(values.part[k]));
      else asm("vcvtps2ph $0, %1, %0" : "=m"(*to) : "v"(values.part[k]));
    }
  }
  INDEPENDENT
  for (; x < width; x++) out[x] = op(in[x]);
}
#endif

template <class Index, int D, class Op, class Out, class... In>
__global__ void cpu_map(Op op, Shape<Index, D> tiles, Tiling sizes, Out out, In... in) {
  using Result = typename Out::Element;
  auto visit = [=](Result& y, typename In::Element... x) {
    y = apply<Result>(op, Pack<decltype(x), 1>{x}...)[0];
  };
  if constexpr (in_vectors<Op, Out, In...>)
    each_row(tiles, sizes, [=](auto... row) { map_vectors(op, row...); }, out, in...);
  else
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

// In both reductions a block takes up to STEPS steps, each of up to SPAN neighbours out of `length`.
// With more terms than that, several blocks each write a partial result, as on a GPU.

// The neighbours are results, each with a total of its own.
template <int SPAN, int STEPS, class Index, int K, int R, class Op, class... V>
__global__ void cpu_columns(Op op, Shape<Index, K> results, Shape<Index, R> terms, i64 length,
                            V... all) {
  u64 part = blockIdx.x / results.count;
  auto at = results.position(blockIdx.x % results.count);
  int width = min(i64(SPAN), length - i64(at.along[0]) * SPAN);
  Partial<Op> room[SPAN];
  auto* totals = reinterpret_cast<typename Op::Total*>(room);  // g++ would not vectorise a union
  for (int x = 0; x < width; x++) totals[x] = op.identity();

  for (u64 j = part * STEPS; j < min(terms.count, (part + 1) * STEPS); j++)
    [&](auto*... row) {
      for (int x = 0; x < width; x++) totals[x] = op.reduce(totals[x], term(op, all.at(row, x)...));
    }(all.from(at)(terms.position(j))...);
  for (int x = 0; x < width; x++)
    finish(op, room[x], all.at(all(at) + part * all.stride[K], x)...);
}

// Folds 2 * HALF totals into the first. With sizes that it knows, the compiler can use registers.
template <int HALF, class Op, class Total>
__device__ void halve(Op op, Total* totals) {
#pragma GCC unroll 1
  for (int x = 0; x < HALF; x++) totals[x] = op.reduce(totals[x], totals[x + HALF]);
  if constexpr (HALF > 1) halve<HALF / 2>(op, totals);
}

// The neighbours are terms of one result. They are dealt out to LANES totals, which meet at the end.
template <int SPAN, int STEPS, class Index, int K, int R, class Op, class... V>
__global__ void cpu_rows(Op op, Shape<Index, K> results, Shape<Index, R> terms, i64 length,
                         V... all) {
  constexpr int LANES = 32;
  u64 part = blockIdx.x / results.count;
  auto at = results.position(blockIdx.x % results.count);
  Partial<Op> room[2 * LANES];
  auto *totals = reinterpret_cast<typename Op::Total*>(room), *fresh = totals + LANES;
  for (int x = 0; x < LANES; x++) totals[x] = op.identity();

  for (u64 j = part * STEPS; j < min(terms.count, (part + 1) * STEPS); j++) {
    auto step = terms.position(j);
    i64 width = min(i64(SPAN), length - i64(step.along[0]) * SPAN), first = 0;
    // A step's terms meet each other before they meet the total, so rounding errors pile up slowly.
    for (int x = 0; x < LANES; x++) fresh[x] = op.identity();
    [&](auto*... row) {
      auto take = [&](i64 count) {
        for (i64 x = 0; x < count; x++)
          fresh[x] = op.reduce(fresh[x], term(op, all.at(row, first + x)...));
      };
      for (; first + LANES <= width; first += LANES) take(LANES);
      take(width - first);
    }(all.from(at)(step)...);
    for (int x = 0; x < LANES; x++) totals[x] = op.reduce(totals[x], fresh[x]);
  }
  halve<LANES / 2>(op, totals);
  finish(op, room[0], all.at(all(at) + part * all.stride[K], 0)...);
}
