// Much arithmetic for each element.

template <class T> __device__ T normal_cdf(T x) { return erfc(-x * T(0.7071067811865476)) / 2; }
template <class T>
__global__ void black_scholes(T* price, const T* spot, const T* strike, const T* years, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  const T rate = 0.02, volatility = 0.3;
  T s = spot[i], k = strike[i], t = years[i], spread = volatility * sqrt(t);
  T d = (log(s / k) + (rate + volatility * volatility / 2) * t) / spread;
  price[i] = s * normal_cdf(d) - k * exp(-rate * t) * normal_cdf(d - spread);
}

__global__ void adam(float* p, float* m, float* v, const float* g, float rate, float beta1,
                     float beta2, int t, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    float mean = beta1 * m[i] + (1 - beta1) * g[i];
    float square = beta2 * v[i] + (1 - beta2) * g[i] * g[i];
    m[i] = mean, v[i] = square;
    mean /= 1 - powf(beta1, t);
    square /= 1 - powf(beta2, t);
    p[i] -= rate * mean / (sqrtf(square) + 1e-8f);
  }
}

#include <cuda_fp16.h>
__global__ void gelu_half(__half* y, const __half* x) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float v = __half2float(x[i]);
  y[i] = __float2half(0.5f * v * (1 + tanhf(0.7978846f * (v + 0.044715f * v * v * v))));
}

template <class T>
__global__ void gravity_direct(T* pull, const T* bodies, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  T x = 0, y = 0, z = 0;
  for (int j = 0; j < n; j++) {
    T dx = bodies[4 * j] - bodies[4 * i], dy = bodies[4 * j + 1] - bodies[4 * i + 1];
    T dz = bodies[4 * j + 2] - bodies[4 * i + 2];
    T r = sqrt(dx * dx + dy * dy + dz * dz + T(0.01)), s = bodies[4 * j + 3] / (r * r * r);
    x += dx * s, y += dy * s, z += dz * s;
  }
  pull[3 * i] = x, pull[3 * i + 1] = y, pull[3 * i + 2] = z;
}

__global__ void gravity_tiled(float3* pull, const float4* bodies, int n) {
  __shared__ float4 tile[256];
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float4 own = bodies[i];
  float3 sum = make_float3(0, 0, 0);
  for (int start = 0; start < n; start += 256) {
    tile[threadIdx.x] = bodies[start + threadIdx.x];
    __syncthreads();
#pragma unroll 8
    for (int j = 0; j < 256; j++) {
      float dx = tile[j].x - own.x, dy = tile[j].y - own.y, dz = tile[j].z - own.z;
      float r = rsqrtf(dx * dx + dy * dy + dz * dz + 0.01f), s = tile[j].w * r * r * r;
      sum.x += dx * s, sum.y += dy * s, sum.z += dz * s;
    }
    __syncthreads();
  }
  pull[i] = sum;
}

template <class T>
__global__ void mandelbrot(int* turns, int n, int most) {
  int col = blockIdx.x * blockDim.x + threadIdx.x, row = blockIdx.y * blockDim.y + threadIdx.y;
  T cx = T(3) * col / n - 2, cy = T(3) * row / n - T(1.5), x = 0, y = 0;
  int turn = 0;
  while (turn < most && x * x + y * y <= 4) {
    T next = x * x - y * y + cx;
    y = 2 * x * y + cy, x = next;
    turn++;
  }
  turns[row * n + col] = turn;
}

__global__ void collatz(int* steps, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x, count = 0;
  if (i >= n) return;
  for (long long x = i + 1; x != 1; count++) {
    if (x % 2 == 0) x /= 2;
    else x = 3 * x + 1;
  }
  steps[i] = count;
}

// Blocks of 1,024 leave a thread 64 registers, which is too few for two matrices.
template <int THREADS>
__global__ void __launch_bounds__(THREADS) matrix_power(float* y, const float* x, int power, int n) {
  int id = blockIdx.x * THREADS + threadIdx.x;
  if (id >= n) return;
  float a[6][6], p[6][6];
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 6; j++) p[i][j] = a[i][j] = x[(i * 6 + j) * n + id];
  for (int turn = 1; turn < power; turn++)
#pragma unroll
    for (int i = 0; i < 6; i++) {
      float row[6] = {};
      for (int k = 0; k < 6; k++)
        for (int j = 0; j < 6; j++) row[j] += p[i][k] * a[k][j];
      for (int j = 0; j < 6; j++) p[i][j] = row[j];
    }
  for (int i = 0; i < 6; i++)
    for (int j = 0; j < 6; j++) y[(i * 6 + j) * n + id] = p[i][j];
}
