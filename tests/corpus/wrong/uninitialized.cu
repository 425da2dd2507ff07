// A read of shared memory that no thread of the block has written.

extern "C" __global__ void bins_never_cleared(float* y, const float* x, int n) {
  __shared__ int bins[2];
  atomicAdd(&bins[x[blockIdx.x * 128 + threadIdx.x] > 0], 1);
  __syncthreads();
  if (threadIdx.x < 2) y[2 * blockIdx.x + threadIdx.x] = bins[threadIdx.x];
}

extern "C" __global__ void halo_never_loaded(float* y, const float* x, int n) {
  __shared__ float s[130];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  s[t + 1] = x[i];
  __syncthreads();
  y[i] = s[t] + s[t + 1] + s[t + 2];
}

extern "C" __global__ void sums_more_warps_than_exist(float* y, const float* x, int n) {
  __shared__ float of_warp[32];
  int t = threadIdx.x;
  if (t % 32 == 0) of_warp[t / 32] = x[blockIdx.x * 128 + t];
  __syncthreads();
  if (t < 32) atomicAdd(y, of_warp[t]);
}
