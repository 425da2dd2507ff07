// C = A B, for square row-major matrices whose side is a multiple of the tile. And y = A x.

__global__ void matmul_uncoalesced(const float* A, const float* B, float* C, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  int col = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < n && col < n) {
    float sum = 0;
    for (int k = 0; k < n; k++) sum += A[row * n + k] * B[k * n + col];
    C[row * n + col] = sum;
  }
}

__global__ void matmul_coalesced(const float* A, const float* B, float* C, int n) {
  int row = blockIdx.y * blockDim.y + threadIdx.y;
  int col = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= n || col >= n) return;
  float sum = 0;
  for (int k = 0; k < n; k++) sum += A[row * n + k] * B[k * n + col];
  C[row * n + col] = sum;
}

template <class T, int TILE>
__global__ void matmul_shared(const T* A, const T* B, T* C, int n) {
  __shared__ T a[TILE][TILE], b[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int row = blockIdx.y * TILE + ty, col = blockIdx.x * TILE + tx;
  T sum = 0;
  for (int t = 0; t < n; t += TILE) {
    a[ty][tx] = row < n && t + tx < n ? A[row * n + t + tx] : 0;
    b[ty][tx] = col < n && t + ty < n ? B[(t + ty) * n + col] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += a[ty][k] * b[k][tx];
    __syncthreads();
  }
  if (row < n && col < n) C[row * n + col] = sum;
}

__global__ void matmul_column_tiles(const float* A, const float* B, float* C, int n) {
  __shared__ float a[64 * 8], b[8 * 64];
  int col = threadIdx.x % 64, group = threadIdx.x / 64;
  A += blockIdx.y * 64 * n;
  B += blockIdx.x * 64;
  C += blockIdx.y * 64 * n + blockIdx.x * 64;
  float sums[8] = {};
  for (int t = 0; t < n; t += 8, A += 8, B += 8 * n) {
    a[threadIdx.x] = A[threadIdx.x / 8 * n + threadIdx.x % 8];
    b[threadIdx.x] = B[group * n + col];
    __syncthreads();
    for (int k = 0; k < 8; k++) {
      float right = b[k * 64 + col];
      for (int i = 0; i < 8; i++) sums[i] += a[(group * 8 + i) * 8 + k] * right;
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; i++) C[(group * 8 + i) * n + col] = sums[i];
}

template <class T, int R>
__global__ void matmul_register_tiles(const T* A, const T* B, T* C, int n) {
  const int SIDE = 16 * R;
  __shared__ T a[SIDE][8], b[8][SIDE];
  int top = blockIdx.y * SIDE, left = blockIdx.x * SIDE;
  int row = threadIdx.x / 16 * R, col = threadIdx.x % 16 * R;
  T sums[R][R] = {}, x[R], y[R];
  for (int t = 0; t < n; t += 8) {
    for (int i = threadIdx.x; i < SIDE * 8; i += 256) {
      a[i / 8][i % 8] = A[(top + i / 8) * n + t + i % 8];
      b[i / SIDE][i % SIDE] = B[(t + i / SIDE) * n + left + i % SIDE];
    }
    __syncthreads();
    for (int k = 0; k < 8; k++) {
      for (int i = 0; i < R; i++) x[i] = a[row + i][k];
      for (int j = 0; j < R; j++) y[j] = b[k][col + j];
      for (int i = 0; i < R; i++)
        for (int j = 0; j < R; j++) sums[i][j] += x[i] * y[j];
    }
    __syncthreads();
  }
  for (int i = 0; i < R; i++)
    for (int j = 0; j < R; j++) C[(top + row + i) * n + left + col + j] = sums[i][j];
}

__global__ void matmul_vectorised(const float* A, const float* B, float* C, int n) {
  __shared__ __align__(16) float a[8][128], b[8][128];
  int id = threadIdx.x, top = blockIdx.y * 128, left = blockIdx.x * 128;
  int row = id / 16 * 8, col = id % 16 * 8;
  float sums[8][8] = {}, x[8], y[8];
  for (int t = 0; t < n; t += 8) {
    int r = id / 2, c = id % 2 * 4;
    float4 v = *(const float4*)&A[(top + r) * n + t + c];
    a[c][r] = v.x, a[c + 1][r] = v.y, a[c + 2][r] = v.z, a[c + 3][r] = v.w;
    *(float4*)&b[id / 32][id % 32 * 4] = *(const float4*)&B[(t + id / 32) * n + left + id % 32 * 4];
    __syncthreads();
    for (int k = 0; k < 8; k++) {
      for (int i = 0; i < 8; i++) x[i] = a[k][row + i], y[i] = b[k][col + i];
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < 8; j++) sums[i][j] += x[i] * y[j];
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 8; j += 4)
      *(float4*)&C[(top + row + i) * n + left + col + j] =
          make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}

// Each of four warps has 64 by 64 results, and each thread 8 by 16 of them.
__global__ void __launch_bounds__(128)
matmul_warp_tiles(const float* A, const float* B, float* C, int n) {
  __shared__ __align__(16) float a[16][128], b[16][128];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32;
  int top = blockIdx.y * 128, left = blockIdx.x * 128;
  int row = warp / 2 * 64 + lane / 4 * 8, col = warp % 2 * 64 + lane % 4 * 4;
  float sums[8][16] = {}, x[8], y[16];
  for (int t = 0; t < n; t += 16) {
    for (int part = 0; part < 4; part++) {
      int r = part * 32 + threadIdx.x / 4, c = threadIdx.x % 4 * 4;
      float4 v = *(const float4*)&A[(top + r) * n + t + c];
      a[c][r] = v.x, a[c + 1][r] = v.y, a[c + 2][r] = v.z, a[c + 3][r] = v.w;
      r = part * 4 + warp;
      *(float4*)&b[r][lane * 4] = *(const float4*)&B[(t + r) * n + left + lane * 4];
    }
    __syncthreads();
    for (int k = 0; k < 16; k++) {
      for (int i = 0; i < 8; i++) x[i] = a[k][row + i];
      for (int j = 0; j < 16; j++) y[j] = b[k][col + j / 4 * 16 + j % 4];
      for (int i = 0; i < 8; i++)
        for (int j = 0; j < 16; j++) sums[i][j] += x[i] * y[j];
    }
    __syncthreads();
  }
  for (int i = 0; i < 8; i++)
    for (int j = 0; j < 16; j += 4)
      *(float4*)&C[(top + row + i) * n + left + col + j * 4] =
          make_float4(sums[i][j], sums[i][j + 1], sums[i][j + 2], sums[i][j + 3]);
}

#include <cuda_fp16.h>
__global__ void matmul_half2(const __half2* A, const __half2* B, float2* C, int n) {
  __shared__ __half2 a[32][16], b[32][16];
  int tx = threadIdx.x, ty = threadIdx.y, pairs = n / 2;
  int row = blockIdx.y * 32 + ty, col = blockIdx.x * 16 + tx;
  float2 sum = make_float2(0, 0);
  for (int t = 0; t < n; t += 32) {
    a[ty][tx] = A[row * pairs + t / 2 + tx];
    b[ty][tx] = B[(t + ty) * pairs + col];
    __syncthreads();
    for (int k = 0; k < 16; k++) {
      float2 x = __half22float2(a[ty][k]);
      float2 even = __half22float2(b[2 * k][tx]), odd = __half22float2(b[2 * k + 1][tx]);
      sum.x += x.x * even.x + x.y * odd.x;
      sum.y += x.x * even.y + x.y * odd.y;
    }
    __syncthreads();
  }
  C[row * pairs + col] = sum;
}

#include <mma.h>
using namespace nvcuda;
__global__ void wmma_from_global(const half* A, const half* B, float* C, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32 * 16;
  int col = (blockIdx.y * blockDim.y + threadIdx.y) * 16;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> a;
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> b;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sum;
  wmma::fill_fragment(sum, 0.0f);
  for (int k = 0; k < n; k += 16) {
    wmma::load_matrix_sync(a, A + row * n + k, n);
    wmma::load_matrix_sync(b, B + k * n + col, n);
    wmma::mma_sync(sum, a, b, sum);
  }
  wmma::store_matrix_sync(C + row * n + col, sum, n, wmma::mem_row_major);
}

#include <mma.h>
using namespace nvcuda;
__global__ void wmma_from_shared(const half* A, const half* B, float* C, int n) {
  __shared__ __align__(32) half a[128][40], b[32][136];
  int warp = threadIdx.x / 32, top = blockIdx.y * 128, left = blockIdx.x * 128;
  int row = warp / 2 * 32, col = warp % 2 * 64;
  wmma::fragment<wmma::matrix_a, 16, 16, 16, half, wmma::row_major> x[2];
  wmma::fragment<wmma::matrix_b, 16, 16, 16, half, wmma::row_major> y;
  wmma::fragment<wmma::accumulator, 16, 16, 16, float> sums[2][4];
  for (int i = 0; i < 8; i++) wmma::fill_fragment(sums[i / 4][i % 4], 0.0f);
  for (int t = 0; t < n; t += 32) {
    for (int i = threadIdx.x; i < 512; i += 256) {
      *(int4*)&a[i / 4][i % 4 * 8] = *(const int4*)&A[(top + i / 4) * n + t + i % 4 * 8];
      *(int4*)&b[i / 16][i % 16 * 8] = *(const int4*)&B[(t + i / 16) * n + left + i % 16 * 8];
    }
    __syncthreads();
    for (int k = 0; k < 32; k += 16) {
      for (int i = 0; i < 2; i++) wmma::load_matrix_sync(x[i], &a[row + 16 * i][k], 40);
      for (int j = 0; j < 4; j++) {
        wmma::load_matrix_sync(y, &b[k][col + 16 * j], 136);
        for (int i = 0; i < 2; i++) wmma::mma_sync(sums[i][j], x[i], y, sums[i][j]);
      }
    }
    __syncthreads();
  }
  for (int i = 0; i < 2; i++)
    for (int j = 0; j < 4; j++)
      wmma::store_matrix_sync(C + (top + row + 16 * i) * n + left + col + 16 * j, sums[i][j], n,
                              wmma::mem_row_major);
}

__global__ void gemv_thread_per_row(const float* A, const float* x, float* y, int m, int n) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= m) return;
  float sum = 0;
  for (int j = 0; j < n; j++) sum += A[row * n + j] * x[j];
  y[row] = sum;
}

__global__ void gemv_warp_per_row(const float* A, const float* x, float* y, int m, int n) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= m) return;
  float sum = 0;
  for (int j = lane; j < n; j += 32) sum += A[row * n + j] * x[j];
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (lane == 0) y[row] = sum;
}

__global__ void gemv_float4(const float4* __restrict__ A, const float4* __restrict__ x, float* y,
                            int m, int n) {
  __shared__ float parts[4];
  float sum = 0;
  for (int j = threadIdx.x; j < n / 4; j += blockDim.x) {
    float4 a = A[blockIdx.x * (n / 4) + j], b = x[j];
    sum += a.x * b.x + a.y * b.y + a.z * b.z + a.w * b.w;
  }
  for (int d = 16; d > 0; d /= 2) sum += __shfl_down_sync(~0u, sum, d);
  if (threadIdx.x % 32 == 0) parts[threadIdx.x / 32] = sum;
  __syncthreads();
  if (threadIdx.x == 0) y[blockIdx.x] = parts[0] + parts[1] + parts[2] + parts[3];
}
