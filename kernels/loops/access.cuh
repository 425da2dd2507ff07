// How the loops reach memory: whole packs where the data is contiguous, and views where not.
#pragma once
#include "types.cuh"

__device__ inline i64 thread() { return i64(blockIdx.x) * blockDim.x + threadIdx.x; }
__device__ inline i64 threads() { return i64(gridDim.x) * blockDim.x; }

template <int N, class T>
__device__ Pack<T, N> load(const T* at) { return *reinterpret_cast<const Pack<T, N>*>(at); }

// A union cannot be assigned if its member has an operator= of its own, as CuPy's complex has.
#ifdef __CUDACC__
#define ASSIGNABLE(Union) __device__ void operator=(const Union& other) { value = other.value; }
#else
#define ASSIGNABLE(Union)
#endif

// Where a loop takes inputs and outputs in one list, this marks the outputs. One that the
// functor does not READ is never loaded. (A union, so that T needs no default constructor.)
template <class T, bool READ = false>
union Output {
  T value;
  __device__ Output() {}
  ASSIGNABLE(Output)
};

template <class T> constexpr bool is_output = false;
template <class T, bool READ> constexpr bool is_output<Output<T, READ>> = true;

template <int N, class T>
__device__ Pack<Output<T>, N> load(const Output<T>*) { return {}; }

// An input with no memory behind it: it starts at address 0, so an address gives an index.
struct RowMajor { i64 index; };

template <int N>
__device__ Pack<RowMajor, N> load(const RowMajor* at) {
  Pack<RowMajor, N> pack;
  for (int k = 0; k < N; k++) pack[k].index = u64(at) / sizeof(RowMajor) + k;
  return pack;
}

template <int N, class T>
__device__ void store(T* at, Pack<T, N> pack) {
#ifdef __CUDACC__  // not by =, which would store a pack of CuPy's complex one element at a time
  new (at) Pack<T, N>(pack);
#else
  *reinterpret_cast<Pack<T, N>*>(at) = pack;
#endif
}

// Op<T> on every element of some packs. Type promotion happens here, in registers.
template <class Out, template <class> class Op, class T, int N, class... In>
__device__ Pack<Out, N> apply(Op<T> op, Pack<In, N>... in) {
  Pack<Out, N> out;
  for (int k = 0; k < N; k++) out[k] = cast<Out>(op(cast<T>(in[k])...));
  return out;
}

// A user's functor names a type for each of its inputs, and promotes nothing.
template <class Out, class Op, int N, class... In>
__device__ Pack<Out, N> apply(Op op, Pack<In, N>... in) {
  Pack<Out, N> out;
  for (int k = 0; k < N; k++) out[k] = op(in[k]...);
  return out;
}

// A GPU has no integer divider. Below 2^31, a multiplier that the host worked out does instead.
struct Dimension {
  u64 size;
  u32 multiplier, shift;
  __device__ u32 divide(u32 i) const { return (__umulhi(i, multiplier) + i) >> shift; }
  __device__ u64 divide(u64 i) const { return i / size; }
};

template <class Index, int D> struct Position { Index along[D]; };

// The sizes of D dimensions, the fastest first. Index is u32 where that is enough, else u64.
template <class Index, int D>
struct Shape {
  u64 count;
  Dimension dimension[D];

  __device__ Position<Index, D> position(Index i) const {
    Position<Index, D> at;
    for (int d = 0; d < D - 1; d++) {
      Index rest = dimension[d].divide(i);
      at.along[d] = i - rest * Index(dimension[d].size);
      i = rest;
    }
    at.along[D - 1] = i;
    return at;
  }
};

// An array as a kernel sees it: an address, and a step for each dimension.
template <class T, int D>
struct View {
  T* data;
  i64 stride[D];

  template <class Index, int P>
  __device__ i64 offset(Position<Index, P> at) const {
    i64 sum = 0;
    for (int d = 0; d < P; d++) sum += i64(at.along[d]) * stride[d];
    return sum;
  }

  template <class Index, int P>
  __device__ T* operator()(Position<Index, P> at) const { return data + offset(at); }

  // The view that is left once the first P dimensions are fixed.
  template <class Index, int P>
  __device__ View<T, D - P> from(Position<Index, P> at) const {
    View<T, D - P> rest{data + offset(at)};
    for (int d = P; d < D; d++) rest.stride[d - P] = stride[d];
    return rest;
  }
};

// U packs of N for one thread, a block apart, so that a warp's loads are neighbours.
// Past the end it reads its first pack again: with no branch, all U loads are in flight at once.
// ALL says that none is past the end.
template <int N, int U, bool ALL = false, class Index, int D, class T>
__device__ Pack<T, N * U> gather(const Shape<Index, D>& shape, const View<T, D>& in, Index first,
                                 u32 apart = blockDim.x) {
  Pack<T, N * U> all;
  for (int u = 0; u < U; u++) {
    Index i = first + u * apart;
    Pack<T, N> pack = load<N>(in(shape.position(ALL || i < Index(shape.count) ? i : first)));
    for (int k = 0; k < N; k++) all[u * N + k] = pack[k];
  }
  return all;
}

template <int N, int U, class Index, int D, class T>
__device__ void scatter(const Shape<Index, D>& shape, const View<T, D>& out, Index first,
                        Pack<T, N * U> all) {
  for (int u = 0; u < U; u++) {
    Index i = first + u * blockDim.x;
    Pack<T, N> pack;
    for (int k = 0; k < N; k++) pack[k] = all[u * N + k];
    if (i < Index(shape.count)) store(out(shape.position(i)), pack);
  }
}
