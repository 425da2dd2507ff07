// Half precision, one and two at a time.
#include <cuda_fp16.h>

extern "C" __global__ void add_half(__half* c, const __half* a, const __half* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) c[i] = __float2half(__half2float(a[i]) + __half2float(b[i]));
}

extern "C" __global__ void add_half2(__half* c, const __half* a, const __half* b, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n / 2) ((__half2*)c)[i] = __hadd2(((const __half2*)a)[i], ((const __half2*)b)[i]);
  if (i == 0 && n % 2) c[n - 1] = __hadd(a[n - 1], b[n - 1]);
}
