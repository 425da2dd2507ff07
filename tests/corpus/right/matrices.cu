// Transposes and products of square matrices.

extern "C" __global__ void transpose_naive(float* y, const float* x, int side) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < side && col < side) y[col * side + row] = x[row * side + col];
}

extern "C" __global__ void transpose_by_reading(float* y, const float* x, int side) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < side && col < side) y[row * side + col] = x[col * side + row];
}

template <int PAD>
__device__ void through_a_tile(float* y, const float* x, int side) {
  __shared__ float tile[32][32 + PAD];
  int col = blockIdx.x * 32 + threadIdx.x, row = blockIdx.y * 32;
  for (int r = threadIdx.y; r < 32; r += blockDim.y)
    if (row + r < side && col < side) tile[r][threadIdx.x] = x[(row + r) * side + col];
  __syncthreads();
  col = blockIdx.y * 32 + threadIdx.x, row = blockIdx.x * 32;
  for (int r = threadIdx.y; r < 32; r += blockDim.y)
    if (row + r < side && col < side) y[(row + r) * side + col] = tile[threadIdx.x][r];
}

extern "C" __global__ void transpose_tiled(float* y, const float* x, int side) {
  through_a_tile<0>(y, x, side);
}

extern "C" __global__ void transpose_padded(float* y, const float* x, int side) {
  through_a_tile<1>(y, x, side);
}

extern "C" __global__ void transpose_double(double* y, const double* x, int side) {
  __shared__ double tile[16][16];
  int tx = threadIdx.x, ty = threadIdx.y, left = blockIdx.x * 16, top = blockIdx.y * 16;
  if (top + ty < side && left + tx < side) tile[ty][tx] = x[(top + ty) * side + left + tx];
  __syncthreads();
  if (left + ty < side && top + tx < side) y[(left + ty) * side + top + tx] = tile[tx][ty];
}

extern "C" __global__ void matmul_naive(float* c, const float* a, const float* b, int side) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= side || col >= side) return;
  float sum = 0;
  for (int k = 0; k < side; k++) sum += a[row * side + k] * b[k * side + col];
  c[row * side + col] = sum;
}

#define TILE 16
extern "C" __global__ void matmul_tiled(float* c, const float* a, const float* b, int side) {
  __shared__ float of_a[TILE][TILE], of_b[TILE][TILE];
  int tx = threadIdx.x, ty = threadIdx.y;
  int col = blockIdx.x * TILE + tx, row = blockIdx.y * TILE + ty;
  float sum = 0;
  for (int first = 0; first < side; first += TILE) {
    of_a[ty][tx] = row < side && first + tx < side ? a[row * side + first + tx] : 0;
    of_b[ty][tx] = col < side && first + ty < side ? b[(first + ty) * side + col] : 0;
    __syncthreads();
    for (int k = 0; k < TILE; k++) sum += of_a[ty][k] * of_b[k][tx];
    __syncthreads();
  }
  if (row < side && col < side) c[row * side + col] = sum;
}
