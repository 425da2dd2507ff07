// One mistake of host code for each first argument. A comment marks the line that must be quoted.
#include <stdio.h>

struct Span { float* data; int size; };
__device__ float symbol[8];

__global__ void scale(float* x, int n) {
  if (threadIdx.x < n) x[threadIdx.x] *= 2;  // host_pointer freed_in_kernel unset_in_kernel overrun
}
__global__ void add_up(Span span) { span.data[0] += threadIdx.x; }  // race_behind_a_struct
struct Padded { int a; double b; };
__global__ void pad(Padded* p) { p->a = p->b = 1; }
__global__ void greet() { printf("hello\n"); }

#define WHEN(name) if (!strcmp(argv[1], #name))

int main(int, char** argv) {
  float *x, *unset, *managed, *pinned, *heap = (float*)calloc(8, sizeof(float));
  cudaMalloc(&x, 64), cudaMalloc(&unset, 32), cudaMallocManaged(&managed, 32), cudaMallocHost(&pinned, 32);
  cudaMemset(x, 0, 64), managed[0] = 1;
  WHEN(device_pointer) printf("%f\n", x[0]);  // device_pointer
  WHEN(host_pointer) scale<<<1, 8>>>(heap, 8);
  WHEN(long_for_device) cudaMemcpy(x + 12, heap, 32, cudaMemcpyHostToDevice);  // long_for_device
  WHEN(long_for_host) cudaMemcpy(heap, x, 64, cudaMemcpyDeviceToHost);  // long_for_host
  float local[4] = {};
  WHEN(long_for_array) cudaMemcpy(x, local, 32, cudaMemcpyHostToDevice);  // long_for_array
  WHEN(pointers_address) cudaMemcpy((void*)&heap, x, 32, cudaMemcpyDeviceToHost);  // pointers_address
  WHEN(plain_free) free(x);  // plain_free
  WHEN(wrong_way) cudaMemcpy(x, heap, 32, cudaMemcpyDeviceToHost);  // wrong_way
  WHEN(symbol_as_pointer) cudaMemcpy(symbol, heap, 32, cudaMemcpyHostToDevice);  // symbol_as_pointer
  WHEN(freed_in_kernel) cudaFree(x), scale<<<1, 8>>>(x, 8);
  WHEN(freed_in_copy) cudaFree(x), cudaMemcpy(heap, x, 32, cudaMemcpyDeviceToHost);  // freed_in_copy
  WHEN(freed_on_host) cudaFree(managed), managed[0] = 2;  // freed_on_host
  WHEN(unchecked_launch) scale<<<1, 2048>>>(x, 8);  // unchecked_launch
  WHEN(unset_in_kernel) scale<<<1, 8>>>(unset, 8);
  WHEN(unset_in_copy) cudaMemcpy(heap, unset, 32, cudaMemcpyDeviceToHost);  // unset_in_copy
  WHEN(overrun) scale<<<1, 32>>>(x, 32);
  WHEN(race_behind_a_struct) add_up<<<1, 8>>>({x, 8});
  WHEN(no_wait_for_kernel) scale<<<1, 8>>>(managed, 8), printf("%g\n", managed[0]);  // no_wait_for_kernel
  WHEN(no_wait_after_all) {
    cudaMallocManaged(&managed, 1 << 20), managed[0] = 1;
    scale<<<1, 8>>>(managed, 8);
    managed[1 << 16] = 2;
    heap[0] = managed[0];  // no_wait_after_all
  }
  WHEN(no_wait_for_copy) cudaMemcpyAsync(pinned, x, 32, cudaMemcpyDeviceToHost), heap[0] = pinned[0];  // no_wait_for_copy
  WHEN(null_pointer) *(volatile float*)nullptr = 1;  // null_pointer
  WHEN(no_chevrons) scale(x, 8);  // no_chevrons
  WHEN(lost_output) return greet<<<1, 1>>>(), 0;
  WHEN(half_written) cudaMemset(unset, 0, 16), cudaMemcpy(heap, unset, 32, cudaMemcpyDeviceToHost);
  WHEN(checked_launch) scale<<<0, 8>>>(x, 8), cudaGetLastError();
  WHEN(timed) {
    cudaEvent_t start, end;
    cudaEventCreate(&start), cudaEventCreate(&end), cudaEventRecord(start), cudaEventRecord(end);
    for (int k = 0; k < 2; k++) cudaEventElapsedTime(heap, start, end);
  }
  Padded padded;
  float& first = local[0];
  WHEN(right) pad<<<1, 1>>>((Padded*)unset), cudaMemcpy(&padded, unset, sizeof padded, cudaMemcpyDeviceToHost);
  WHEN(right) cudaMemcpy(x, &first, sizeof local, cudaMemcpyHostToDevice);
  WHEN(right) cudaMemset(unset, 0, 16), scale<<<1, 8>>>(unset, 4), scale<<<1, 8>>>(managed, 1), heap[0] = managed[7];
  printf("%s\n", cudaGetErrorName(cudaDeviceSynchronize()));
}
