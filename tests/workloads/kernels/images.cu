// Convolutions, stencils and transposes. What lies outside an image counts as zero.

__global__ void filter_global(float* y, const float* x, const float* taps, int r, int h, int w) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= h || col >= w) return;
  float sum = 0;
  for (int i = -r; i <= r; i++)
    for (int j = -r; j <= r; j++)
      if (row + i >= 0 && row + i < h && col + j >= 0 && col + j < w)
        sum += taps[(i + r) * (2 * r + 1) + j + r] * x[(row + i) * w + col + j];
  y[row * w + col] = sum;
}

__constant__ float TAPS[7][7];
__global__ void filter_constant(float* y, const float* x, int h, int w) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= h || col >= w) return;
  float sum = 0;
  for (int i = 0; i < 7; i++)
    for (int j = 0; j < 7; j++) {
      int r = row + i - 3, c = col + j - 3;
      if (r >= 0 && r < h && c >= 0 && c < w) sum += TAPS[i][j] * x[r * w + c];
    }
  y[row * w + col] = sum;
}

__constant__ float TAPS[7][7];
__global__ void filter_tiled(float* y, const float* x, int h, int w) {
  __shared__ float tile[22][22];
  int top = blockIdx.y * 16, left = blockIdx.x * 16, tx = threadIdx.x, ty = threadIdx.y;
  for (int e = ty * 16 + tx; e < 22 * 22; e += 256) {
    int r = top + e / 22 - 3, c = left + e % 22 - 3;
    tile[e / 22][e % 22] = r >= 0 && r < h && c >= 0 && c < w ? x[r * w + c] : 0;
  }
  __syncthreads();
  float sum = 0;
  for (int i = 0; i < 7; i++)
    for (int j = 0; j < 7; j++) sum += TAPS[i][j] * tile[ty + i][tx + j];
  if (top + ty < h && left + tx < w) y[(top + ty) * w + left + tx] = sum;
}

__global__ void conv_direct(float* y, const float* x, const float* w, int C, int S, int total) {
  int id = blockIdx.x * blockDim.x + threadIdx.x;
  if (id >= total) return;
  int col = id % S, row = id / S % S, out = id / (S * S) % C, image = id / (S * S * C);
  float sum = 0;
  for (int in = 0; in < C; in++)
    for (int i = 0; i < 3; i++)
      for (int j = 0; j < 3; j++) {
        int r = row + i - 1, c = col + j - 1;
        if (r < 0 || r >= S || c < 0 || c >= S) continue;
        sum += x[((image * C + in) * S + r) * S + c] * w[((out * C + in) * 3 + i) * 3 + j];
      }
  y[id] = sum;
}

__global__ void conv_eight_channels(float* y, const float* x, const float* w, int C, int S) {
  extern __shared__ float weights[];
  int first = blockIdx.y * 8, pixel = blockIdx.x * blockDim.x + threadIdx.x;
  for (int e = threadIdx.x; e < C * 9 * 8; e += blockDim.x)
    weights[e] = w[(first + e % 8) * C * 9 + e / 8];
  __syncthreads();
  if (pixel >= S * S) return;
  float sums[8] = {};
  for (int in = 0; in < C; in++)
#pragma unroll
    for (int tap = 0; tap < 9; tap++) {
      int r = pixel / S + tap / 3 - 1, c = pixel % S + tap % 3 - 1;
      float v = r >= 0 && r < S && c >= 0 && c < S ? x[((blockIdx.z * C + in) * S + r) * S + c] : 0;
      for (int o = 0; o < 8; o++) sums[o] += v * weights[(in * 9 + tap) * 8 + o];
    }
  for (int o = 0; o < 8; o++) y[(blockIdx.z * C + first + o) * S * S + pixel] = sums[o];
}

__global__ void blur_box(unsigned char* y, const unsigned char* x, int h, int w) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= h || col >= w) return;
  for (int colour = 0; colour < 3; colour++) {
    int sum = 0;
    for (int r = row - 4; r <= row + 4; r++)
      for (int c = col - 4; c <= col + 4; c++)
        if (r >= 0 && r < h && c >= 0 && c < w) sum += x[(r * w + c) * 3 + colour];
    y[(row * w + col) * 3 + colour] = sum / 81;
  }
}

__global__ void blur_across(short* sums, const unsigned char* x, int h, int w) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= h || col >= w) return;
  int sum[3] = {};
  for (int c = max(col - 4, 0); c <= min(col + 4, w - 1); c++)
    for (int colour = 0; colour < 3; colour++) sum[colour] += x[(row * w + c) * 3 + colour];
  for (int colour = 0; colour < 3; colour++) sums[(row * w + col) * 3 + colour] = sum[colour];
}

__global__ void blur_down(unsigned char* y, const short* sums, int h, int w) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= h || col >= w) return;
  int sum[3] = {};
  for (int r = max(row - 4, 0); r <= min(row + 4, h - 1); r++)
    for (int colour = 0; colour < 3; colour++) sum[colour] += sums[(r * w + col) * 3 + colour];
  for (int colour = 0; colour < 3; colour++) y[(row * w + col) * 3 + colour] = sum[colour] / 81;
}

__global__ void jacobi(float* next, const float* u, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  int i = y * n + x;
  if (x > 0 && y > 0 && x < n - 1 && y < n - 1)
    next[i] = 0.25 * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n]);
}

__global__ void heat_cubes(float* next, const float* u, int n) {
  int x = blockIdx.x * 8 + threadIdx.x, y = blockIdx.y * 8 + threadIdx.y;
  int z = blockIdx.z * 8 + threadIdx.z, i = (z * n + y) * n + x;
  if (x < 1 || y < 1 || z < 1 || x > n - 2 || y > n - 2 || z > n - 2) return;
  next[i] = 0.4f * u[i] +
            0.1f * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + u[i - n * n] + u[i + n * n]);
}

__global__ void heat_marching(float* __restrict__ next, const float* __restrict__ u, int n) {
  int x = blockIdx.x * blockDim.x + threadIdx.x, y = blockIdx.y * blockDim.y + threadIdx.y;
  if (x < 1 || y < 1 || x > n - 2 || y > n - 2) return;
  float below = u[y * n + x], here = u[(n + y) * n + x];
  for (int z = 1; z < n - 1; z++) {
    int i = (z * n + y) * n + x;
    float above = u[i + n * n];
    next[i] = 0.4f * here + 0.1f * (u[i - 1] + u[i + 1] + u[i - n] + u[i + n] + below + above);
    below = here, here = above;
  }
}

__global__ void transpose_direct(float* y, const float* x, int h, int w) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < h && col < w) y[col * h + row] = x[row * w + col];
}

template <int PITCH>
__global__ void transpose_tile(float* y, const float* x, int h, int w) {
  __shared__ float tile[32][PITCH];
  int top = blockIdx.y * 32, left = blockIdx.x * 32, t = threadIdx.x;
  for (int r = threadIdx.y; r < 32; r += blockDim.y)
    if (top + r < h && left + t < w) tile[r][t] = x[(top + r) * w + left + t];
  __syncthreads();
  for (int c = threadIdx.y; c < 32; c += blockDim.y)
    if (left + c < w && top + t < h) y[(left + c) * h + top + t] = tile[t][c];
}
