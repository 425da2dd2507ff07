// Running sums, and a sort, within each block.

extern "C" __global__ void scan_hillis_steele(float* y, const float* x, int n) {
  __shared__ float s[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  s[t] = i < n ? x[i] : 0;
  for (int gap = 1; gap < 256; gap *= 2) {
    __syncthreads();
    float left = t >= gap ? s[t - gap] : 0;
    __syncthreads();
    s[t] += left;
  }
  if (i < n) y[i] = s[t];
}

extern "C" __global__ void scan_two_buffers(float* y, const float* x, int n) {
  __shared__ float s[2][128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t, now = 0;
  s[now][t] = i < n ? x[i] : 0;
  __syncthreads();
  for (int gap = 1; gap < blockDim.x; gap *= 2) {
    s[1 - now][t] = t >= gap ? s[now][t] + s[now][t - gap] : s[now][t];
    now = 1 - now;
    __syncthreads();
  }
  if (i < n) y[i] = s[now][t];
}

extern "C" __global__ void scan_brent_kung(float* y, const float* x, int n) {
  __shared__ float s[512];
  int t = threadIdx.x, i = blockIdx.x * 512 + t;
  s[t] = i < n ? x[i] : 0;
  s[t + 256] = i + 256 < n ? x[i + 256] : 0;
  for (int gap = 1; gap <= 256; gap *= 2) {
    __syncthreads();
    int at = (t + 1) * 2 * gap - 1;
    if (at < 512) s[at] += s[at - gap];
  }
  for (int gap = 128; gap > 0; gap /= 2) {
    __syncthreads();
    int at = (t + 1) * 2 * gap - 1;
    if (at + gap < 512) s[at + gap] += s[at];
  }
  __syncthreads();
  if (i < n) y[i] = s[t];
  if (i + 256 < n) y[i + 256] = s[t + 256];
}

template <typename T>
__device__ T warp_scan(T v) {
  for (int gap = 1; gap < 32; gap *= 2) {
    T left = __shfl_up_sync(0xffffffff, v, gap);
    if (threadIdx.x % 32 >= gap) v += left;
  }
  return v;
}
extern "C" __global__ void scan_shuffle(float* y, const float* x, int n) {
  __shared__ float totals[8];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  float v = warp_scan(i < n ? x[i] : 0.0f);
  if (t % 32 == 31) totals[t / 32] = v;
  __syncthreads();
  if (t < 32) {
    float total = warp_scan(t < 8 ? totals[t] : 0.0f);
    if (t < 8) totals[t] = total;
  }
  __syncthreads();
  if (i < n) y[i] = t < 32 ? v : v + totals[t / 32 - 1];
}

extern "C" __global__ void sort_bitonic(float* y, const float* x, int n) {
  __shared__ float s[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  s[t] = i < n ? x[i] : 1e30f;
  __syncthreads();
  for (int run = 2; run <= 256; run *= 2) {
    for (int gap = run / 2; gap > 0; gap /= 2) {
      int other = t ^ gap;
      if (other > t) {
        float a = s[t], b = s[other];
        if ((a > b) == ((t & run) == 0)) s[t] = b, s[other] = a;
      }
      __syncthreads();
    }
  }
  if (i < n) y[i] = s[t];
}
