// The designs that the five pull requests brought, as torch has them today, rebuilt from their
// descriptions. TensorIterator's strided loop has the shape of map_strided, which serves for it.
#pragma once
#include "map.cuh"
#include "stateful.cuh"

// A thread's 8 elements of a full block. No index passes the last, but with the min() NVRTC starts
// every load before the arithmetic, which matters most when N is 1.
template <int N, class T>
__device__ Pack<T, 8> load_vectors(const T* block, u32 count) {
  Pack<T, 8> all;
  for (int u = 0; u < 8 / N; u++) {
    Pack<T, N> vector = load<N>(block + i64(min(threadIdx.x + u * blockDim.x, count - 1)) * N);
    for (int k = 0; k < N; k++) all[u * N + k] = vector[k];
  }
  return all;
}

// TensorIterator on contiguous data: 128 threads with 8 elements each, in vectors of N.
// The last block, if it is not full, takes its elements one by one.
template <int N, class Op, class Out, class... In>
__global__ void aten_vectorized(Op op, i64 n, Out* out, In*... in) {
  constexpr int U = 8 / N;
  for (i64 start = i64(blockIdx.x) * blockDim.x * 8; start < n; start += threads() * 8) {
    u32 full = blockDim.x * 8, first = threadIdx.x;
    if (n - start >= full) {
      Shape<u32, 1> chunk{full / N};
      auto results = apply<Out>(op, load_vectors<N>(in + start, full / N)...);
      scatter<N, U>(chunk, View<Out, 1>{out + start, {N}}, first, results);
    } else if (first < n - start) {
      Shape<u32, 1> chunk{u64(n - start)};
      auto results = apply<Out>(op, gather<1, 8>(chunk, View<In, 1>{in + start, {1}}, first)...);
      scatter<1, 8>(chunk, View<Out, 1>{out + start, {1}}, first, results);
    }
  }
}

// The samplers' grid-stride loop. A thread sets up one state, and the four floats (or two
// doubles) of a draw go a whole grid apart. So a value depends on the size of the grid.
template <class Transform, class Index, int D, class T>
__global__ void aten_sample(Philox rng, double p, Shape<Index, D> shape, View<T, D> out) {
  constexpr int U = same<T, double> ? 2 : 4;
  PhiloxState state(rng, thread());
  for (Index first = thread(); first - threadIdx.x < Index(shape.count); first += threads() * U) {
    __syncthreads();  // guards no data: it keeps a block's stores together
    Block w = state.next4();
    for (int lane = 0; lane < U; lane++) {
      Index i = first + lane * Index(threads());
      if (i >= Index(shape.count)) continue;
      T* at = out(shape.position(i));
      if constexpr (U == 2) *at = Transform()(uniform(w[2 * lane], w[2 * lane + 1]), p);
      else *at = cast<T>(Transform()(uniform(w[lane]), float(p)));
    }
  }
}

struct AtenBernoulli {  // u can be 1, so p = 1 can give 0
  template <class Real>
  __device__ bool operator()(Real u, Real p) const { return u < p; }
};

struct AtenGeometric {  // near 1, the error of __logf is as large as the logarithm itself
  __device__ float operator()(float u, float p) const { return ceilf(__logf(u) / __logf(1 - p)); }
  __device__ double operator()(double u, double p) const { return ceil(log(u) / log1p(-p)); }
};
