// What the runtime answers. It prints the same on the CPU and on an H100.
#include <cstdio>

#define SHOW(name, ...) printf("%s: %s\n", name, cudaGetErrorName((__VA_ARGS__))), cudaGetLastError()

__global__ void __launch_bounds__(512) set(float* x, long at) {
  __shared__ float tile[4096];
  tile[threadIdx.x] = 1;
  __syncthreads();
  if (threadIdx.x + blockIdx.x == 0) x[at] = tile[at & 1];
}

int main() {
  float *x, *y, on_host[64] = {};
  cudaMalloc(&x, 64), cudaMalloc(&y, 64);
  cudaMemset(y, 0, 64);
  SHOW("no blocks", set<<<0, 32>>>(x, 0), cudaGetLastError());
  SHOW("2,048 threads", set<<<1, 2048>>>(x, 0), cudaGetLastError());
  SHOW("past its bound", set<<<1, 1024>>>(x, 0), cudaGetLastError());
  SHOW("70,000 in y", set<<<dim3(1, 70000), 32>>>(x, 0), cudaGetLastError());
  SHOW("shared memory", set<<<1, 32, 40000>>>(x, 0), cudaPeekAtLastError());
  SHOW("a wait after that", set<<<0, 32>>>(x, 0), cudaDeviceSynchronize());
  SHOW("too long", cudaMemcpy(x, on_host, 128, cudaMemcpyHostToDevice));
  SHOW("wrong way in", cudaMemcpy(on_host, y, 64, cudaMemcpyHostToDevice));
  SHOW("wrong way out", cudaMemcpy(x, on_host, 64, cudaMemcpyDeviceToHost));
  SHOW("both on the device", cudaMemcpy(x, y, 64, cudaMemcpyHostToDevice));
  SHOW("likewise", cudaMemcpy(x, y, 64, cudaMemcpyDeviceToHost));
  SHOW("host to host", cudaMemcpy(x, on_host, 64, cudaMemcpyHostToHost));
  SHOW("one on the host", cudaMemcpy(x, on_host, 64, cudaMemcpyDeviceToDevice));
  SHOW("no symbol", cudaMemcpyToSymbol(on_host, on_host, 4));
  SHOW("host freed", cudaFree(on_host));
  SHOW("freed twice", cudaFree(y), cudaFree(y));
  SHOW("too much", cudaMalloc(&y, 1ull << 50));
  SHOW("device 99", cudaSetDevice(99));
  cudaEvent_t start, end;
  float time;
  cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start);
  SHOW("not recorded", cudaEventElapsedTime(&time, start, end));

  cudaDeviceProp is;
  cudaGetDeviceProperties(&is, 0);
  int blocks, threads, resident, width;
  cudaOccupancyMaxPotentialBlockSize(&blocks, &threads, set);
  cudaOccupancyMaxActiveBlocksPerMultiprocessor(&resident, set, 64, 1000);
  cudaDeviceGetAttribute(&width, cudaDevAttrWarpSize, 0);
  printf("%d.%d %d %zu %zu %d; %d of %d; %d\n", is.major, is.minor, is.multiProcessorCount, is.sharedMemPerBlockOptin,
         is.sharedMemPerMultiprocessor, width, blocks, threads, resident);

  SHOW("a wild write", set<<<1, 32>>>(x, 1l << 36), cudaDeviceSynchronize());
  SHOW("and ever after", cudaMalloc(&y, 64));
}
