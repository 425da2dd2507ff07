// An access whose address is not a multiple of its size.

extern "C" __global__ void float4_from_an_offset(float* y, const float* x, int n) {
  int i = blockIdx.x * 128 + threadIdx.x;
  if (i < n / 4 - 1) ((float4*)y)[i] = ((const float4*)(x + 1))[i];
}

extern "C" __global__ void float2_in_a_padded_tile(float* y, const float* x, int n) {
  __shared__ __align__(16) float tile[128][3];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  *(float2*)tile[t] = make_float2(x[i], 1.0f);
  __syncthreads();
  y[i] = tile[127 - t][t % 2];
}
