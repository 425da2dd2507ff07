// Copies and maps: how wide, how far apart, and by how many blocks.

extern "C" __global__ void copy_float(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i];
}

extern "C" __global__ void copy_byte(unsigned char* y, const unsigned char* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  y[i] = x[i];
}

extern "C" __global__ void copy_float2(float2* y, const float2* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 2) y[i] = x[i];
  if (i == 0 && n % 2) ((float*)y)[n - 1] = ((const float*)x)[n - 1];
}

extern "C" __global__ void relu_float4(float* y, const float* x, int n) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 3 < n) {
    float4 v = *reinterpret_cast<const float4*>(x + i);
    v = make_float4(fmaxf(v.x, 0.f), fmaxf(v.y, 0.f), fmaxf(v.z, 0.f), fmaxf(v.w, 0.f));
    *reinterpret_cast<float4*>(y + i) = v;
  } else {
    for (; i < n; i++) y[i] = fmaxf(x[i], 0.f);
  }
}

extern "C" __global__ void copy_grid_stride(float* y, const float* x, int n) {
  for (int i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x)
    y[i] = x[i];
}

extern "C" __global__ void copy_one_block(float* y, const float* x, int n) {
  for (int i = threadIdx.x; i < n; i += blockDim.x) y[i] = x[i];
}

// Each thread takes 16 neighbours, as a thread on a CPU would.
extern "C" __global__ void copy_chunks(float* y, const float* x, int n) {
  int first = 16 * (blockIdx.x * blockDim.x + threadIdx.x);
  for (int i = first; i < first + 16 && i < n; i++) y[i] = x[i];
}

extern "C" __global__ void copy_unrolled(float* __restrict__ y, const float* __restrict__ x, int n) {
  int first = 4 * blockIdx.x * blockDim.x + threadIdx.x;
  float held[4];
#pragma unroll
  for (int k = 0; k < 4; k++)
    if (first + k * blockDim.x < n) held[k] = __ldg(&x[first + k * blockDim.x]);
#pragma unroll
  for (int k = 0; k < 4; k++)
    if (first + k * blockDim.x < n) y[first + k * blockDim.x] = held[k];
}

extern "C" __global__ void read_strided(float* y, const float* x, int n, int stride, int offset) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i * stride + offset];
}

extern "C" __global__ void write_strided(float* y, const float* x, int n, int stride) {
  size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i * stride] = x[i];
}

extern "C" __global__ void fill(float* y, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = 3.0f;
}

extern "C" __global__ void add_double(double* c, const double* a, const double* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = a[i] + b[i];
}

extern "C" __global__ void saxpy(float* y, const float* x, float a, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}

extern "C" __global__ void leaky_relu(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] > 0 ? x[i] : 0.125f * x[i];
}

extern "C" __global__ void gather(float* y, const float* x, const int* index, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[index[i]];
}

extern "C" __global__ void scatter(float* y, const float* x, const int* index, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[index[i]] = x[i];
}

struct Particle {
  float x, y, z, mass, vx, vy, vz, charge;
};
extern "C" __global__ void momentum_of_structs(float* p, const float* data, int n) {
  const Particle* particles = (const Particle*)data;
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = particles[i].mass * particles[i].vx;
}

extern "C" __global__ void momentum_of_arrays(float* p, const float* mass, const float* vx, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) p[i] = mass[i] * vx[i];
}

extern "C" __global__ void rgb_to_grey(unsigned char* grey, const unsigned char* rgb, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) grey[i] = (77 * rgb[3 * i] + 150 * rgb[3 * i + 1] + 29 * rgb[3 * i + 2]) >> 8;
}

extern "C" __global__ void reverse_in_blocks(float* y, const float* x, int n) {
  extern __shared__ float staged[];
  int first = blockIdx.x * blockDim.x, t = threadIdx.x;
  int count = min((int)blockDim.x, n - first);
  if (t < count) staged[t] = x[first + t];
  __syncthreads();
  if (t < count) y[n - first - count + t] = staged[count - 1 - t];
}

// Many threads raise one flag, which is no race.
extern "C" __global__ void any_negative(int* flag, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n && x[i] < -0.99f) *flag = 1;
}

// Bound by arithmetic: 200 steps of Newton's method for each element.
extern "C" __global__ void newton_root(float* y, const float* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i >= n) return;
  float square = x[i] + 2.0f, root = 1.0f;
  for (int step = 0; step < 200; step++) root = 0.5f * (root + square / root);
  y[i] = root;
}
