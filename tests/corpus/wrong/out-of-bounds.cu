// An access outside every argument, or outside its shared array.

extern "C" __global__ void writes_one_past_the_end(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  y[i + 1] = x[i];
}

extern "C" __global__ void reads_before_the_start(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  y[i] = x[i] - x[i - 1];
}

extern "C" __global__ void strays_far(float* y, const float* x, int n) {
  size_t i = blockIdx.x * 128 + threadIdx.x;
  y[i * n * n] = x[i];
}

extern "C" __global__ void overruns_into_the_next_array(float* y, const float* x, int n) {
  __shared__ float first[128], second[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  first[t] = x[i];
  second[t] = 2 * x[i];
  __syncthreads();
  y[i] = first[t + 1] + second[127 - t];
}

// It is launched with room for 128 floats.
extern "C" __global__ void outgrows_extern_shared(float* y, const float* x, int n) {
  extern __shared__ double wide[];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  wide[t] = x[i];
  __syncthreads();
  y[i] = wide[127 - t];
}
