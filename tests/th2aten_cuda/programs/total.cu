#include <cub/cub.cuh>

#include "reduce.cuh"

__constant__ int factor;
__device__ int scaled_elsewhere(int x) { return factor * x; }

typedef cub::BlockReduce<float, 32> Reduce;

static __global__ void sum(float* result, const float* x, int n) {
  __shared__ Reduce::TempStorage room;
  extern __shared__ float staged[];
  staged[threadIdx.x] = threadIdx.x < n ? x[threadIdx.x] : 0;
  float all = Reduce(room).Sum(staged[threadIdx.x]);
  if (threadIdx.x == 0) *result = all;
}

float total(const float* values, int n) {
  float *x, *result;
  cudaStream_t stream;
  cudaStreamCreate(&stream);
  cudaMallocHost(&x, n * sizeof(float));
  cudaMallocHost(&result, sizeof(float));
  memcpy(x, values, n * sizeof(float));
  cudaFuncSetAttribute(sum, cudaFuncAttributeMaxDynamicSharedMemorySize, 100000);
  sum<<<1, 32, 100000, stream>>>(result, x, n);
  cudaStreamSynchronize(stream);
  return *result;
}
