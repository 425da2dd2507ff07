// Random numbers, made by hand.

__device__ uint4 philox(unsigned counter, unsigned seed) {
  uint4 c = make_uint4(counter, 0, 0, 0);
  unsigned k0 = seed, k1 = 0;
  for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85)
    c = make_uint4(__umulhi(0xCD9E8D57, c.z) ^ c.y ^ k0, 0xCD9E8D57 * c.z,
                   __umulhi(0xD2511F53, c.x) ^ c.w ^ k1, 0xD2511F53 * c.x);
  return c;
}

__device__ float uniform(unsigned word) { return ((word >> 8) + 1) * (1.0f / 16777216); }

__global__ void dropout_philox(float* y, const float* x, float p, unsigned seed, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = uniform(philox(i, seed).x) > p ? x[i] / (1 - p) : 0;
}

__global__ void dropout_philox4(float4* y, const float4* x, float p, unsigned seed, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n / 4) return;
  uint4 r = philox(i, seed);
  float4 v = x[i];
  float s = 1 / (1 - p);
  y[i] = make_float4(v.x * s * (uniform(r.x) > p), v.y * s * (uniform(r.y) > p),
                     v.z * s * (uniform(r.z) > p), v.w * s * (uniform(r.w) > p));
}

__global__ void dropout_xorshift(float* y, const float* x, float p, unsigned seed, int n) {
  int id = blockIdx.x * blockDim.x + threadIdx.x, step = blockDim.x * gridDim.x;
  unsigned long long state = (seed + id + 1ull) * 0x9E3779B97F4A7C15ull;
  for (int i = id; i < n; i += step) {
    state ^= state << 13, state ^= state >> 7, state ^= state << 17;
    y[i] = uniform(state >> 32) > p ? x[i] / (1 - p) : 0;
  }
}

__global__ void box_muller(float2* y, unsigned seed) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  uint4 r = philox(i, seed);
  float radius = sqrtf(-2 * logf(uniform(r.x))), angle = 6.2831853f * uniform(r.y);
  y[i] = make_float2(radius * cosf(angle), radius * sinf(angle));
}
