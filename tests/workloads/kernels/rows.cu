// Softmax, norms, a loss and rotary embeddings, on rows of n.

__device__ float warp_sum(float v) {
  for (int d = 16; d > 0; d >>= 1) v += __shfl_xor_sync(0xffffffff, v, d);
  return v;
}

__device__ float warp_max(float v) {
  for (int d = 16; d > 0; d >>= 1) v = fmaxf(v, __shfl_xor_sync(0xffffffff, v, d));
  return v;
}

__device__ float block_sum(float v) {
  __shared__ float sums[32];
  int lane = threadIdx.x % 32;
  v = warp_sum(v);
  if (lane == 0) sums[threadIdx.x / 32] = v;
  __syncthreads();
  return warp_sum(lane < blockDim.x / 32 ? sums[lane] : 0.0f);
}

__global__ void softmax_thread_per_row(float* y, const float* x, int rows, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float top = -INFINITY, sum = 0;
  for (int j = 0; j < n; j++) top = fmaxf(top, x[row * n + j]);
  for (int j = 0; j < n; j++) sum += expf(x[row * n + j] - top);
  for (int j = 0; j < n; j++) y[row * n + j] = expf(x[row * n + j] - top) / sum;
}

__global__ void softmax_tree(float* y, const float* x, int rows, int n) {
  __shared__ float tree[256];
  int t = threadIdx.x;
  x += blockIdx.x * n, y += blockIdx.x * n;
  float top = -INFINITY, sum = 0;
  for (int j = t; j < n; j += blockDim.x) top = fmaxf(top, x[j]);
  tree[t] = top;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s /= 2) {
    if (t < s) tree[t] = fmaxf(tree[t], tree[t + s]);
    __syncthreads();
  }
  top = tree[0];
  __syncthreads();
  for (int j = t; j < n; j += blockDim.x) sum += y[j] = expf(x[j] - top);
  tree[t] = sum;
  __syncthreads();
  for (int s = blockDim.x / 2; s > 0; s /= 2) {
    if (t < s) tree[t] += tree[t + s];
    __syncthreads();
  }
  for (int j = t; j < n; j += blockDim.x) y[j] /= tree[0];
}

__global__ void softmax_online(float* __restrict__ y, const float* __restrict__ x, int rows, int n) {
  int row = blockIdx.x * 4 + threadIdx.x / 32, lane = threadIdx.x % 32;
  float top = -INFINITY, sum = 0;
  for (int j = lane; j < n; j += 32) {
    float v = x[row * n + j], new_top = fmaxf(top, v);
    sum = sum * __expf(top - new_top) + __expf(v - new_top), top = new_top;
  }
  float row_top = warp_max(top), scale = 1 / warp_sum(sum * __expf(top - row_top));
  for (int j = lane; j < n; j += 32) y[row * n + j] = __expf(x[row * n + j] - row_top) * scale;
}

__global__ void layer_norm_thread_per_row(float* y, const float* x, const float* w, const float* b,
                                          int rows, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  x += row * n, y += row * n;
  float mean = 0, variance = 0;
  for (int j = 0; j < n; j++) mean += x[j];
  mean /= n;
  for (int j = 0; j < n; j++) variance += (x[j] - mean) * (x[j] - mean);
  float scale = 1.0f / sqrtf(variance / n + 1e-5f);
  for (int j = 0; j < n; j++) y[j] = (x[j] - mean) * scale * w[j] + b[j];
}

__global__ void layer_norm_warp(float* y, const float* x, const float* w, const float* b, int rows,
                                int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  x += row * n, y += row * n;
  float sum = 0, squares = 0;
  for (int j = lane; j < n; j += 32) sum += x[j], squares += x[j] * x[j];
  float mean = warp_sum(sum) / n, scale = rsqrtf(warp_sum(squares) / n - mean * mean + 1e-5f);
  for (int j = lane; j < n; j += 32) y[j] = (x[j] - mean) * scale * w[j] + b[j];
}

__global__ void rms_norm_block(float* y, const float* x, const float* w, int rows, int n) {
  x += blockIdx.x * n, y += blockIdx.x * n;
  float squares = 0;
  for (int j = threadIdx.x; j < n; j += blockDim.x) squares += x[j] * x[j];
  float scale = rsqrtf(block_sum(squares) / n + 1e-5f);
  for (int j = threadIdx.x; j < n; j += blockDim.x) y[j] = x[j] * scale * w[j];
}

__global__ void rms_norm_warp(float* y, const float* x, const float* w, int rows, int n) {
  int first = blockIdx.x * n;
  float squares = 0;
  for (int j = threadIdx.x; j < n; j += 32) squares += x[first + j] * x[first + j];
  float rms = sqrtf(warp_sum(squares) / n + 1e-5f);
  for (int j = threadIdx.x; j < n; j += 32) y[first + j] = x[first + j] / rms * w[j];
}

#include <cuda_bf16.h>
__global__ void rms_norm_bfloat16(__nv_bfloat16* y, const __nv_bfloat16* x, const __nv_bfloat16* w,
                                  int rows, int n) {
  x += blockIdx.x * n, y += blockIdx.x * n;
  float squares = 0;
  for (int j = threadIdx.x; j < n; j += blockDim.x) {
    float v = __bfloat162float(x[j]);
    squares += v * v;
  }
  float scale = rsqrtf(block_sum(squares) / n + 1e-5f);
  for (int j = threadIdx.x; j < n; j += blockDim.x)
    y[j] = __float2bfloat16(__bfloat162float(x[j]) * scale * __bfloat162float(w[j]));
}

#include <cuda_bf16.h>
struct alignas(16) Pack { __nv_bfloat16 v[8]; };
__global__ void rms_norm_packed(Pack* y, const Pack* x, const Pack* w, int rows, int n) {
  x += blockIdx.x * (n / 8), y += blockIdx.x * (n / 8);
  float squares = 0;
  for (int j = threadIdx.x; j < n / 8; j += blockDim.x) {
    Pack in = x[j];
    for (int e = 0; e < 8; e++) squares += (float)in.v[e] * (float)in.v[e];
  }
  float scale = rsqrtf(block_sum(squares) / n + 1e-5f);
  for (int j = threadIdx.x; j < n / 8; j += blockDim.x) {
    Pack in = x[j], weight = w[j], out;
    for (int e = 0; e < 8; e++) out.v[e] = __float2bfloat16((float)in.v[e] * scale * (float)weight.v[e]);
    y[j] = out;
  }
}

__global__ void cross_entropy_block(float* loss, const float* x, const long long* target, int rows,
                                    int n) {
  __shared__ float tops[32];
  x += (size_t)blockIdx.x * n;
  float top = -INFINITY, sum = 0;
  for (int j = threadIdx.x; j < n; j += blockDim.x) top = fmaxf(top, x[j]);
  top = warp_max(top);
  if (threadIdx.x % 32 == 0) tops[threadIdx.x / 32] = top;
  __syncthreads();
  top = warp_max(tops[threadIdx.x % 32]);
  for (int j = threadIdx.x; j < n; j += blockDim.x) sum += expf(x[j] - top);
  sum = block_sum(sum);
  if (threadIdx.x == 0) loss[blockIdx.x] = logf(sum) + top - x[target[blockIdx.x]];
}

__global__ void cross_entropy_warp(float* loss, const float* x, const long long* target, int rows,
                                   int n) {
  int row = blockIdx.x * 4 + threadIdx.x / 32;
  x += (size_t)row * n;
  float top = -INFINITY, sum = 0;
  for (int j = threadIdx.x % 32; j < n; j += 32) {
    if (x[j] > top) sum *= expf(top - x[j]), top = x[j];
    sum += expf(x[j] - top);
  }
  float row_top = warp_max(top);
  sum = warp_sum(sum * expf(top - row_top));
  if (threadIdx.x % 32 == 0) loss[row] = logf(sum) + row_top - x[target[row]];
}

__global__ void rope_computed(float* y, const float* x, int heads, int pairs) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= pairs) return;
  float angle = i / (64 * heads) * powf(10000.0f, -(i % 64) / 64.0f);
  float c = cosf(angle), s = sinf(angle), a = x[2 * i], b = x[2 * i + 1];
  y[2 * i] = a * c - b * s;
  y[2 * i + 1] = a * s + b * c;
}

__global__ void rope_from_table(float2* y, const float2* x, const float2* turns) {
  int i = (blockIdx.y * gridDim.x + blockIdx.x) * 64 + threadIdx.x;
  float2 v = x[i], t = turns[blockIdx.y * 64 + threadIdx.x];
  y[i] = make_float2(v.x * t.x - v.y * t.y, v.x * t.y + v.y * t.x);
}
