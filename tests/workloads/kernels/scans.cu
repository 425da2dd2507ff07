// Sums, prefix sums and sorting.

__global__ void sum_tree(float* sums, const float* x, int n) {
  __shared__ float tree[256];
  unsigned t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  tree[t] = i < n ? x[i] : 0;
  __syncthreads();
  for (unsigned s = 1; s < blockDim.x; s *= 2) {
    if (t % (2 * s) == 0) tree[t] += tree[t + s];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = tree[0];
}

__global__ void sum_grid_stride(float* total, const float* x, int n) {
  float sum = 0;
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i = i + blockDim.x * gridDim.x)
    sum += x[i];
  for (int d = warpSize / 2; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % warpSize == 0) atomicAdd(total, sum);
}

__global__ void scan_doubling(int* y, int* totals, const int* x, int n) {
  __shared__ int sums[512];
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  sums[t] = i < n ? x[i] : 0;
  for (int d = 1; d < blockDim.x; d *= 2) {
    __syncthreads();
    int before = t >= d ? sums[t - d] : 0;
    __syncthreads();
    sums[t] += before;
  }
  if (i < n) y[i] = sums[t];
  if (t == blockDim.x - 1) totals[blockIdx.x] = sums[t];
}

__device__ int warp_scan(int v) {
  for (int d = 1; d < 32; d *= 2) {
    int before = __shfl_up_sync(~0u, v, d);
    if (threadIdx.x % 32 >= d) v += before;
  }
  return v;
}
__global__ void scan_by_warps(int* y, int* totals, const int* x, int n) {
  __shared__ int warps[16];
  int t = threadIdx.x, first = 4 * (blockIdx.x * blockDim.x + t), own[4], sum = 0;
  for (int e = 0; e < 4; e++) own[e] = sum += first + e < n ? x[first + e] : 0;
  int upto = warp_scan(sum);
  if (t % 32 == 31) warps[t / 32] = upto;
  __syncthreads();
  if (t < 32) {
    int scanned = warp_scan(t < 16 ? warps[t] : 0);
    if (t < 16) warps[t] = scanned;
  }
  __syncthreads();
  int before = upto - sum + (t >= 32 ? warps[t / 32 - 1] : 0);
  for (int e = 0; e < 4; e++)
    if (first + e < n) y[first + e] = before + own[e];
  if (t == 0) totals[blockIdx.x] = warps[15];
}

__global__ void add_offsets(int* y, const int* offsets, int each, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= each && i < n) y[i] += offsets[i / each - 1];
}

__global__ void merge_step(int* y, const int* x, int gap) {
  int pair = blockIdx.x * blockDim.x + threadIdx.x, i = 2 * pair - (pair & (gap - 1));
  int a = x[i], b = x[i + gap];
  y[i] = min(a, b);
  y[i + gap] = max(a, b);
}

__global__ void merge_in_shared(int* y) {
  __shared__ int keys[1024];
  int t = threadIdx.x;
  y += blockIdx.x * 1024;
  keys[t] = y[t], keys[t + 512] = y[t + 512];
  for (int gap = 512; gap > 0; gap /= 2) {
    __syncthreads();
    int i = 2 * t - (t & (gap - 1)), a = keys[i], b = keys[i + gap];
    if (a > b) keys[i] = b, keys[i + gap] = a;
  }
  __syncthreads();
  y[t] = keys[t], y[t + 512] = keys[t + 512];
}

__global__ void sort_by_insertion(int* y, const int* x, int rows) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, sorted[64];
  if (row >= rows) return;
  for (int i = 0; i < 64; i++) {
    int key = x[row * 64 + i], j = i;
    for (; j > 0 && sorted[j - 1] > key; j--) sorted[j] = sorted[j - 1];
    sorted[j] = key;
  }
  for (int i = 0; i < 64; i++) y[row * 64 + i] = sorted[i];
}

__global__ void sort_by_rank(int* y, const int* x, int rows) {
  __shared__ int keys[64];
  int t = threadIdx.x, key = keys[t] = x[blockIdx.x * 64 + t], rank = 0;
  __syncthreads();
  for (int j = 0; j < 64; j++) rank += keys[j] < key || (keys[j] == key && j < t);
  y[blockIdx.x * 64 + rank] = key;
}
