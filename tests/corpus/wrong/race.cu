// Two threads touch one place, one writes, and nothing orders them.

extern "C" __global__ void no_barrier_after_staging(float* y, const float* x, int n) {
  __shared__ float s[128];
  int i = blockIdx.x * 128 + threadIdx.x;
  s[threadIdx.x] = x[i];
  y[i] = s[127 - threadIdx.x];
}

extern "C" __global__ void no_barrier_in_the_tree(float* y, const float* x, int n) {
  __shared__ float s[128];
  int t = threadIdx.x;
  s[t] = x[blockIdx.x * 128 + t];
  __syncthreads();
  for (int half = 64; half > 0; half /= 2)
    if (t < half) s[t] += s[t + half];
  if (t == 0) y[blockIdx.x] = s[0];
}

extern "C" __global__ void no_barrier_before_reuse(float* y, const float* x, int n) {
  __shared__ float s[128];
  float sum = 0;
  for (int first = 0; first < n; first += 128) {
    s[threadIdx.x] = x[first + threadIdx.x];
    __syncthreads();
    sum += s[127 - threadIdx.x];
  }
  y[blockIdx.x * 128 + threadIdx.x] = sum;
}

extern "C" __global__ void trusts_lockstep(float* y, const float* x, int n) {
  __shared__ volatile float s[128];
  int t = threadIdx.x;
  s[t] = x[blockIdx.x * 128 + t];
  __syncthreads();
  if (t < 32)
    for (int half = 32; half > 0; half /= 2) s[t] += s[t + half];
  if (t == 0) y[blockIdx.x] = s[0];
}

extern "C" __global__ void scan_in_place(float* y, const float* x, int n) {
  __shared__ float s[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  s[t] = x[i];
  for (int gap = 1; gap < 128; gap *= 2) {
    __syncthreads();
    if (t >= gap) s[t] += s[t - gap];
  }
  y[i] = s[t];
}

extern "C" __global__ void cleared_while_added_to(float* y, const float* x, int n) {
  __shared__ float sum;
  if (threadIdx.x == 0) sum = 0;
  atomicAdd(&sum, x[blockIdx.x * 128 + threadIdx.x]);
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = sum;
}

extern "C" __global__ void adds_without_an_atomic(float* y, const float* x, int n) {
  y[0] += x[blockIdx.x * 128 + threadIdx.x];
}

extern "C" __global__ void smooths_in_place(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  if (i > 0 && i < n - 1) y[i] = (y[i - 1] + y[i + 1]) / 2 + x[i];
}

extern "C" __global__ void barrier_across_blocks(float* y, const float* x, int n) {
  if (threadIdx.x == 0) y[blockIdx.x] = x[blockIdx.x] + 2;
  __syncthreads();
  if (blockIdx.x == gridDim.x - 1 && threadIdx.x == 0) y[n - 1] = y[0] + y[1];
}

extern "C" __global__ void forgets_the_block(float* y, const float* x, int n) {
  y[threadIdx.x] = x[blockIdx.x * 128 + threadIdx.x];
}
