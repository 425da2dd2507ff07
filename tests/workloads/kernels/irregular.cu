// Histograms, gathers, scatters and sparse products.

__device__ int bin_of(float x) { return min(max((int)(x * 128 + 512), 0), 1023); }

__global__ void histogram_atomic(int* counts, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&counts[bin_of(x[i])], 1);
}

__global__ void histogram_private(int* counts, const float* x, int n) {
  __shared__ int own[1024];
  for (int b = threadIdx.x; b < 1024; b += blockDim.x) own[b] = 0;
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += blockDim.x * gridDim.x)
    atomicAdd(&own[bin_of(x[i])], 1);
  __syncthreads();
  for (int b = threadIdx.x; b < 1024; b += blockDim.x)
    if (own[b] > 0) atomicAdd(&counts[b], own[b]);
}

__global__ void embed_per_token(float* y, const float* table, const int* ids, int tokens, int n) {
  int t = blockIdx.x * blockDim.x + threadIdx.x;
  if (t >= tokens) return;
  const float* row = table + ids[t] * n;
  for (int j = 0; j < n; j++) y[t * n + j] = row[j];
}

__global__ void embed_per_element(float* y, const float* table, const int* ids, int tokens, int n) {
  size_t i = (size_t)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < (size_t)tokens * n) y[i] = table[(size_t)ids[i / n] * n + i % n];
}

__global__ void embed_float4(float4* y, const float4* table, const int* ids, int tokens, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, width = n / 4;
  if (i < tokens * width) y[i] = table[ids[i / width] * width + i % width];
}

__global__ void scatter_add_per_edge(float* y, const float* x, const int* to, int edges, int n) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e >= edges) return;
  int node = to[e];
  for (int j = 0; j < n; j++) atomicAdd(&y[node * n + j], x[e * n + j]);
}

__global__ void scatter_add_per_element(float* y, const float* x, const int* to, int edges, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < edges * n) atomicAdd(&y[to[i / n] * n + i % n], x[i]);
}

__global__ void spmv_thread_per_row(float* y, const int* starts, const int* columns,
                                    const float* values, const float* x, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n) return;
  float sum = 0;
  for (int e = starts[row]; e < starts[row + 1]; e++) sum += values[e] * x[columns[e]];
  y[row] = sum;
}

__global__ void spmv_warp_per_row(float* y, const int* starts, const int* columns,
                                  const float* values, const float* x, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= n) return;
  float sum = 0;
  for (int e = starts[row] + lane; e < starts[row + 1]; e += 32) sum += values[e] * x[columns[e]];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (lane == 0) y[row] = sum;
}

__global__ void spmv_coordinates(float* y, const int* rows, const int* columns, const float* values,
                                 const float* x, int entries) {
  int e = blockIdx.x * blockDim.x + threadIdx.x;
  if (e < entries) atomicAdd(&y[rows[e]], values[e] * x[columns[e]]);
}

__global__ void lower_bound(int* places, const int* table, const int* keys, int m, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  int key = keys[i], low = 0, high = m;
  while (low < high) {
    int middle = (low + high) / 2;
    if (table[middle] < key) low = middle + 1;
    else high = middle;
  }
  places[i] = low;
}
