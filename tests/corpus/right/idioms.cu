// Code in which the GPU's compiler makes other accesses than those written: fewer, or wider.

extern "C" __global__ void cube(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * x[i] * x[i];
}

extern "C" __global__ void clamp_in_steps(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  y[i] = x[i];
  y[i] *= 2;
  if (y[i] > 1) y[i] = 1;
}

extern "C" __global__ void even_and_odd(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  if (i % 2 == 0) {
    y[i] = x[i] + 1;
  } else {
    y[i] = x[i] * 2;
  }
}

extern "C" __global__ void sum_of_members(float* y, const float4* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i].x + x[i].y + x[i].z + x[i].w;
}

extern "C" __global__ void sum_of_four(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[4 * i] + x[4 * i + 1] + x[4 * i + 2] + x[4 * i + 3];
}

extern "C" __global__ void sum_of_float3(float* y, const float3* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float3 p = x[i];
  y[i] = p.x + p.y + p.z;
}

struct Box {
  float left, top, right, bottom;
};
extern "C" __global__ void sum_of_a_struct(float* y, const Box* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  Box box = x[i];
  y[i] = box.left + box.top + box.right + box.bottom;
}

extern "C" __global__ void matvec_into_memory(float* y, const float* a, const float* x, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  y[row] = 0;
  for (int col = 0; col < cols; col++) y[row] += a[row * cols + col] * x[col];
}

extern "C" __global__ void scaled_row_sums(float* y, const float* a, const float* x, int rows, int cols) {
  int row = blockIdx.x * blockDim.x + threadIdx.x;
  if (row >= rows) return;
  float sum = 0;
  for (int col = 0; col < cols; col++) sum += a[row * cols + col] * x[0];
  y[row] = sum;
}

extern "C" __global__ void sum_by_one_thread(float* sums, const float* x, int n) {
  __shared__ float s[256];
  int i = blockIdx.x * 256 + threadIdx.x;
  s[threadIdx.x] = i < n ? x[i] : 0;
  __syncthreads();
  if (threadIdx.x > 0) return;
  float sum = 0;
  for (int k = 0; k < blockDim.x; k++) sum += s[k];
  sums[blockIdx.x] = sum;
}

extern "C" __global__ void sum_in_global(float* sums, float* x, int n) {
  int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;
  for (int half = blockDim.x / 2; half > 0; half /= 2) {
    if (t < half && i + half < n) x[i] += x[i + half];
    __syncthreads();
  }
  if (t == 0) sums[blockIdx.x] = x[i];
}

extern "C" __global__ void max_by_comparing(float* tops, const float* x, int n) {
  __shared__ float s[256];
  int t = threadIdx.x, i = blockIdx.x * 256 + t;
  s[t] = i < n ? x[i] : -2.0f;
  __syncthreads();
  for (int half = 128; half > 0; half /= 2) {
    if (t < half && s[t + half] > s[t]) s[t] = s[t + half];
    __syncthreads();
  }
  if (t == 0) tops[blockIdx.x] = s[0];
}

extern "C" __global__ void scan_blelloch(float* y, const float* x, int n) {
  extern __shared__ float s[];
  int t = threadIdx.x, size = 2 * blockDim.x, i = blockIdx.x * size + 2 * t, gap = 1;
  s[2 * t] = i < n ? x[i] : 0;
  s[2 * t + 1] = i + 1 < n ? x[i + 1] : 0;
  for (int active = size / 2; active > 0; active /= 2, gap *= 2) {
    __syncthreads();
    if (t < active) s[gap * (2 * t + 2) - 1] += s[gap * (2 * t + 1) - 1];
  }
  if (t == 0) s[size - 1] = 0;
  for (int active = 1; active < size; active *= 2) {
    gap /= 2;
    __syncthreads();
    if (t < active) {
      int left = gap * (2 * t + 1) - 1, right = left + gap;
      float held = s[left];
      s[left] = s[right];
      s[right] += held;
    }
  }
  __syncthreads();
  if (i < n) y[i] = s[2 * t];
  if (i + 1 < n) y[i + 1] = s[2 * t + 1];
}

extern "C" __global__ void copy_through_one_bank(float* y, const float* x, int n) {
  __shared__ float s[256 * 32];
  int i = blockIdx.x * 256 + threadIdx.x;
  s[threadIdx.x * 32] = i < n ? x[i] : 0;
  __syncthreads();
  if (i < n) y[i] = s[threadIdx.x * 32];
}

extern "C" __global__ void copy_through_float4(float* y, const float* x, int n) {
  __shared__ float4 s[256];
  int t = threadIdx.x, first = blockIdx.x * 1024;
  for (int k = t; k < 1024; k += 256) ((float*)s)[k] = first + k < n ? x[first + k] : 0;
  __syncthreads();
  int i = first + 4 * t;
  if (i + 3 < n) *(float4*)(y + i) = s[t];
  else for (; i < n; i++) y[i] = ((float*)s)[i - first];
}

extern "C" __global__ void blur_naive(float* y, const float* x, int side) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  if (row >= side || col >= side) return;
  float sum = 0;
  for (int r = row - 1; r <= row + 1; r++)
    for (int c = col - 1; c <= col + 1; c++)
      if (r >= 0 && r < side && c >= 0 && c < side) sum += x[r * side + c];
  y[row * side + col] = sum;
}

extern "C" __global__ void copy_by_columns(float* y, const float* x, int side) {
  int row = blockIdx.x * blockDim.x + threadIdx.x, col = blockIdx.y * blockDim.y + threadIdx.y;
  if (row < side && col < side) y[row * side + col] = x[row * side + col];
}

extern "C" __global__ void transpose_flat(float* y, const float* x, int side) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < side * side) y[i % side * side + i / side] = x[i];
}

extern "C" __global__ void gelu(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float v = x[i];
  y[i] = 0.5f * v * (1 + tanhf(0.7978846f * (v + 0.044715f * v * v * v)));
}

extern "C" __global__ void waves_in_double(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  double v = x[i];
  y[i] = pow(2 + sin(v), cos(v)) + log(3 + tan(v));
}
