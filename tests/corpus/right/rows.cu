// One result, or one normalisation, for each row of a matrix.

__device__ float sum_to_all(float v) {
  for (int mask = 16; mask > 0; mask /= 2) v += __shfl_xor_sync(0xffffffff, v, mask);
  return v;
}

extern "C" __global__ void matvec_thread_per_row(float* y, const float* a, const float* x, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int col = 0; col < cols; col++) sum += a[row * cols + col] * x[col];
  y[row] = sum;
}

extern "C" __global__ void matvec_warp_per_row(float* y, const float* a, const float* x, int rows, int cols) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  float sum = 0;
  for (int col = lane; col < cols; col += 32) sum += a[row * cols + col] * x[col];
  sum = sum_to_all(sum);
  if (lane == 0) y[row] = sum;
}

extern "C" __global__ void softmax_thread_per_row(float* y, const float* x, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  x += row * cols, y += row * cols;
  float top = x[0], sum = 0;
  for (int col = 1; col < cols; col++) top = fmaxf(top, x[col]);
  for (int col = 0; col < cols; col++) sum += expf(x[col] - top);
  for (int col = 0; col < cols; col++) y[col] = expf(x[col] - top) / sum;
}

extern "C" __global__ void softmax_block_per_row(float* y, const float* x, int rows, int cols) {
  __shared__ float s[128];
  int t = threadIdx.x;
  x += blockIdx.x * cols, y += blockIdx.x * cols;
  float top = -1e30f, sum = 0;
  for (int col = t; col < cols; col += blockDim.x) top = fmaxf(top, x[col]);
  s[t] = top;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) s[t] = fmaxf(s[t], s[t + half]);
    __syncthreads();
  }
  top = s[0];
  __syncthreads();
  for (int col = t; col < cols; col += blockDim.x) sum += expf(x[col] - top);
  s[t] = sum;
  __syncthreads();
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half) s[t] += s[t + half];
    __syncthreads();
  }
  sum = s[0];
  for (int col = t; col < cols; col += blockDim.x) y[col] = expf(x[col] - top) / sum;
}

extern "C" __global__ void layer_norm(float* y, const float* x, const float* weight, int rows, int cols) {
  int row = (blockIdx.x * blockDim.x + threadIdx.x) / 32, lane = threadIdx.x % 32;
  if (row >= rows) return;
  x += row * cols, y += row * cols;
  float sum = 0, squares = 0;
  for (int col = lane; col < cols; col += 32) sum += x[col];
  float mean = sum_to_all(sum) / cols;
  for (int col = lane; col < cols; col += 32) squares += (x[col] - mean) * (x[col] - mean);
  float scale = rsqrtf(sum_to_all(squares) / cols + 1e-5f);
  for (int col = lane; col < cols; col += 32) y[col] = (x[col] - mean) * scale * weight[col];
}
