// The loops of a sampler. A value depends on its element's row-major index and not on the
// thread that makes it, so a thread asks for N neighbouring indices, which share Philox blocks.
#pragma once
#include "access.cuh"

template <int N, class Sampler, class Out, class... In>
__global__ void fill_contiguous(Sampler sampler, i64 n, Out* out, In*... in) {
  for (i64 i = thread() * N; i + N <= n; i += threads() * N)
    store(out + i, sampler.template draw<N>(i, load<N>(in + i)...));
#pragma unroll 1
  for (i64 i = n - n % N + thread(); i < n; i += threads())
    store(out + i, sampler.template draw<1>(i, load<1>(in + i)...));
}

template <int N, class T>
__device__ Pack<T, N> load_run(const T* at, i64 step, i64 left) {
  Pack<T, N> pack;
  for (int k = 0; k < N; k++) pack[k] = at[k < left ? k * step : 0];
  return pack;
}

// Threads take runs of N indices, in the order of the output's memory. `index` is a view with
// no data, whose offsets are row-major indices. A view's last stride is its step within a run.
template <int N, class Index, int D, class Sampler, class Out, class... In>
__global__ void fill_strided(Sampler sampler, i64 n, Shape<Index, D> runs, View<char, D + 1> index,
                             View<Out, D + 1> out, View<In, D + 1>... in) {
  for (Index run = thread(); run < Index(runs.count); run += threads()) {
    auto at = runs.position(run);
    i64 first = index.offset(at), left = n - first;
    auto values = sampler.template draw<N>(first, load_run<N>(in(at), in.stride[D], left)...);
    Out* to = out(at);
    if (left >= N)  // stores with no test between them run up to twice as fast
      for (int k = 0; k < N; k++) to[k * out.stride[D]] = values[k];
    else
      for (int k = 0; k < N; k++) if (k < left) to[k * out.stride[D]] = values[k];
  }
}
