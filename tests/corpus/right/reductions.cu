// Sums, from one atomic for each element to shuffles.

__device__ float warp_sum(float v) {
  for (int offset = 16; offset > 0; offset /= 2) v += __shfl_down_sync(0xffffffff, v, offset);
  return v;
}

// Thread 0 gets the sum.
__device__ float block_sum(float v) {
  __shared__ float of_warp[32];
  int lane = threadIdx.x % warpSize, warp = threadIdx.x / warpSize;
  v = warp_sum(v);
  if (lane == 0) of_warp[warp] = v;
  __syncthreads();
  v = threadIdx.x < blockDim.x / warpSize ? of_warp[lane] : 0.0f;
  return warp == 0 ? warp_sum(v) : v;
}

extern "C" __global__ void sum_atomic(float* total, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(total, x[i]);
}

extern "C" __global__ void sum_shared_atomic(float* sums, const float* x, int n) {
  __shared__ float sum;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) sum = 0;
  __syncthreads();
  if (i < n) atomicAdd(&sum, x[i]);
  __syncthreads();
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

extern "C" __global__ void sum_divergent(float* sums, const float* x, int n) {
  extern __shared__ float s[];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  s[t] = i < n ? x[i] : 0;
  __syncthreads();
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    if (t % (2 * gap) == 0) s[t] += s[t + gap];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = s[0];
}

extern "C" __global__ void sum_interleaved(float* sums, const float* x, int n) {
  __shared__ float s[256];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  s[t] = i < n ? x[i] : 0;
  __syncthreads();
  for (unsigned gap = 1; gap < blockDim.x; gap *= 2) {
    unsigned at = 2 * gap * t;
    if (at < blockDim.x) s[at] += s[at + gap];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = s[0];
}

extern "C" __global__ void sum_sequential(float* sums, const float* x, int n) {
  extern __shared__ float s[];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  s[t] = i < n ? x[i] : 0;
  __syncthreads();
  for (unsigned half = blockDim.x / 2; half > 0; half >>= 1) {
    if (t < half) s[t] += s[t + half];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = s[0];
}

extern "C" __global__ void sum_last_warp(float* sums, const float* x, int n) {
  __shared__ float s[256];
  int t = threadIdx.x, i = blockIdx.x * 512 + t;
  s[t] = (i < n ? x[i] : 0) + (i + 256 < n ? x[i + 256] : 0);
  __syncthreads();
  for (int half = 128; half >= 32; half /= 2) {
    if (t < half) s[t] += s[t + half];
    __syncthreads();
  }
  if (t >= 32) return;
  for (int half = 16; half > 0; half /= 2) {
    if (t < half) s[t] += s[t + half];
    __syncwarp();
  }
  if (t == 0) sums[blockIdx.x] = s[0];
}

extern "C" __global__ void sum_warp_atomic(float* total, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = warp_sum(i < n ? x[i] : 0.0f);
  if (threadIdx.x % 32 == 0) atomicAdd(total, sum);
}

extern "C" __global__ void sum_shuffle(float* sums, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = block_sum(i < n ? x[i] : 0.0f);
  if (threadIdx.x == 0) sums[blockIdx.x] = sum;
}

extern "C" __global__ void dot_grid_stride(float* total, const float* a, const float* b, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    sum += a[i] * b[i];
  sum = block_sum(sum);
  if (threadIdx.x == 0) atomicAdd(total, sum);
}

// The block that finishes last adds up the sums of all.
__device__ unsigned finished = 0;
extern "C" __global__ void sum_last_block(float* total, volatile float* sums, const float* x, int n) {
  __shared__ bool last;
  float sum = 0;
  for (int k = 0; k < 16; k++) {
    int i = (blockIdx.x * 16 + k) * blockDim.x + threadIdx.x;
    if (i < n) sum += x[i];
  }
  sum = block_sum(sum);
  if (threadIdx.x == 0) {
    sums[blockIdx.x] = sum;
    __threadfence();
    last = atomicInc(&finished, gridDim.x - 1) == gridDim.x - 1;
  }
  __syncthreads();
  if (!last) return;
  sum = 0;
  for (int block = threadIdx.x; block < gridDim.x; block += blockDim.x) sum += sums[block];
  sum = block_sum(sum);
  if (threadIdx.x == 0) *total = sum;
}

extern "C" __global__ void count_by_ballot(int* counts, const float* x, int n) {
  __shared__ int count;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (threadIdx.x == 0) count = 0;
  __syncthreads();
  unsigned positive = __ballot_sync(0xffffffff, i < n && x[i] > 0);
  if (threadIdx.x % 32 == 0) atomicAdd(&count, __popc(positive));
  __syncthreads();
  if (threadIdx.x == 0) counts[blockIdx.x] = count;
}

extern "C" __global__ void count_atomic(int* count, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && x[i] > 0) atomicAdd(count, 1);
}
