// The second half of the historical equal: the minimum of a temporary of bytes, one for each
// block. A second launch with one block reduces those. THC read one byte at a time (N = 1);
// ATen reads four.
#pragma once
#include "access.cuh"

template <int N, class Out, class Byte>
__global__ void reduce_min(i64 n, Out* out, const Byte* in) {
  int least = 1;
  for (i64 i = thread() * N; i + N <= n; i += threads() * N) {
    Pack<Byte, N> pack = load<N>(in + i);
    for (int k = 0; k < N; k++) least = min(least, int(pack[k]));
  }
  for (i64 i = n - n % N + thread(); i < n; i += threads()) least = min(least, int(in[i]));

  // A tree in shared memory: at each step, the lower half of the threads take in the upper half.
  __shared__ int partial[1024];
  partial[threadIdx.x] = least;
  for (int half = 512; half > 0; half /= 2) {
    __syncthreads();
    if (threadIdx.x < half && threadIdx.x + half < blockDim.x)
      partial[threadIdx.x] = min(partial[threadIdx.x], partial[threadIdx.x + half]);
  }
  if (threadIdx.x == 0) out[blockIdx.x] = partial[0];
}
