// Histograms of values from 0 to 255.

extern "C" __global__ void histogram_global(int* bins, const int* x, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&bins[x[i]], 1);
}

extern "C" __global__ void histogram_shared(int* bins, const int* x, int n) {
  __shared__ int own[256];
  own[threadIdx.x] = 0;
  __syncthreads();
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) atomicAdd(&own[x[i]], 1);
  __syncthreads();
  atomicAdd(&bins[threadIdx.x], own[threadIdx.x]);
}

extern "C" __global__ void histogram_coarse(int* bins, const int* x, int n) {
  __shared__ int own[256];
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x) own[bin] = 0;
  __syncthreads();
  int end = min(n, (int)(blockIdx.x + 1) * 8192);
  for (int i = blockIdx.x * 8192 + threadIdx.x; i < end; i += blockDim.x) atomicAdd(&own[x[i]], 1);
  __syncthreads();
  for (int bin = threadIdx.x; bin < 256; bin += blockDim.x)
    if (own[bin] > 0) atomicAdd(&bins[bin], own[bin]);
}
