// An integer division by zero.

extern "C" __global__ void divides_by_its_index(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  y[i] = x[i] * (n / i);
}

extern "C" __global__ void remainder_by_a_count(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  unsigned count = x[i] > 0 ? 3 : 0;
  y[i] = i % count;
}
