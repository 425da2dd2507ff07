// Each result is made from its neighbours. Beyond the edge, the input counts as zero.

extern "C" __global__ void stencil_three(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float left = i > 0 ? x[i - 1] : 0, right = i < n - 1 ? x[i + 1] : 0;
  y[i] = left - 2 * x[i] + right;
}

#define RADIUS 3
extern "C" __global__ void stencil_halo(float* y, const float* x, int n) {
  __shared__ float s[256 + 2 * RADIUS];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  s[t + RADIUS] = i < n ? x[i] : 0;
  if (t < RADIUS) {
    s[t] = i >= RADIUS ? x[i - RADIUS] : 0;
    s[t + RADIUS + 256] = i + 256 < n ? x[i + 256] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int k = -RADIUS; k <= RADIUS; k++) sum += s[t + RADIUS + k];
  if (i < n) y[i] = sum;
}

__constant__ float taps[5] = {1, 4, 6, 4, 1};
extern "C" __global__ void convolve_constant(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float sum = 0;
  for (int k = 0; k < 5; k++) {
    int j = i + k - 2;
    if (j >= 0 && j < n) sum += taps[k] * x[j];
  }
  y[i] = sum;
}

extern "C" __global__ void laplace_five(float* y, const float* x, int side) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= side || col >= side) return;
  int i = row * side + col;
  float sum = -4 * x[i];
  if (col > 0) sum += x[i - 1];
  if (col < side - 1) sum += x[i + 1];
  if (row > 0) sum += x[i - side];
  if (row < side - 1) sum += x[i + side];
  y[i] = sum;
}

extern "C" __global__ void blur_tiled(float* y, const float* x, int side) {
  __shared__ float tile[18][18];
  int left = blockIdx.x * 16, top = blockIdx.y * 16;
  for (int k = threadIdx.y * 16 + threadIdx.x; k < 18 * 18; k += 256) {
    int row = top + k / 18 - 1, col = left + k % 18 - 1;
    bool inside = row >= 0 && row < side && col >= 0 && col < side;
    tile[k / 18][k % 18] = inside ? x[row * side + col] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int dy = 0; dy < 3; dy++)
    for (int dx = 0; dx < 3; dx++) sum += tile[threadIdx.y + dy][threadIdx.x + dx];
  int row = top + threadIdx.y, col = left + threadIdx.x;
  if (row < side && col < side) y[row * side + col] = sum;
}
