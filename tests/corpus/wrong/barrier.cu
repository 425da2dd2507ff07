// Threads wait at different barriers, or for a lane that never comes.

extern "C" __global__ void a_barrier_in_each_branch(float* y, const float* x, int n) {
  __shared__ float s[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  if (t % 2) {
    s[t] = x[i];
    __syncthreads();
    y[i] = s[t - 1];
  } else {
    s[t] = -x[i];
    __syncthreads();
    atomicAdd(&y[i], s[t + 1]);
  }
}

extern "C" __global__ void barrier_inside_the_guard(float* y, const float* x, int n) {
  __shared__ float s[128];
  int t = threadIdx.x;
  s[t] = x[blockIdx.x * 128 + t];
  __syncthreads();
  if (t < 16) {
    s[t] += s[t + 16];
    __syncthreads();
  }
  __syncthreads();
  if (t == 0) y[blockIdx.x] = s[0];
}

extern "C" __global__ void mask_names_absent_lanes(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  float v = x[i];
  if (threadIdx.x % 32 < 16) v += __shfl_down_sync(0xffffffff, v, 8);
  __syncthreads();
  y[i] = v;
}
