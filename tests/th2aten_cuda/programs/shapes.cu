// The shapes that host and device code take in one file. It prints the same on the CPU and a GPU.
#include <cooperative_groups.h>
#include <cuda/atomic>
#include <mma.h>  // which brings __half

#include <iostream>
#include <memory>
#include <numeric>
#include <string>
#include <vector>

#include "reduce.cuh"  // the engine has a file of this name too

using namespace std;
using namespace cooperative_groups;

#define LAUNCH(kernel, n, ...) kernel<<<((n) + 31) / 32, 32>>>(__VA_ARGS__)

const string label = "for the host alone";  // a kernel has a variable of this name
float host[4] = {1, 2, 3, 4};
enum class Mode { add, multiply };

__constant__ float weights[4];
__device__ int counter = 40;
static __device__ float* table;
__device__ int seen;

struct Matrix {
  int rows, columns;
  float* data;
  Matrix(int rows, int columns) : rows{rows}, columns(columns) { cudaMalloc(&data, sizeof(float) * rows * columns); }
  __device__ float& operator()(int row, int column) { return data[row * columns + column]; }
  __host__ __device__ int size() const;
  friend ostream& operator<<(ostream& out, const Matrix& m) { return out << m.rows << " x " << m.columns; }
};
__host__ __device__ int Matrix::size() const { return rows * columns; }

__host__ __device__ inline int side() {
#ifdef __CUDA_ARCH__
  return 1;
#else
  return 0;
#endif
}

template <class T> struct HasSize {
  template <class U> static char test(decltype(&U::size));
  template <class U> static long test(...);
  static constexpr bool value = sizeof(test<T>(0)) == 1;
};

__device__ float twice(float x) { return (1 + HasSize<Matrix>::value) * x; }
__device__ int rank_in(thread_group group) { return group.thread_rank(); }
__device__ int lane(int width = warpSize) { return threadIdx.x % width; }

namespace ops {
template <class T, Mode MODE = Mode::add>
__global__ void __launch_bounds__(64) combine(T* __restrict__ x, T by, int n, int = 0) {
  int label = blockIdx.x * blockDim.x + threadIdx.x;
  assert(n > 0);
  if (label < n) x[label] = MODE == Mode::add ? x[label] + by : x[label] * by;
}
}  // namespace ops

template <float (*f)(float)> __global__ void mapped(float* x) { x[threadIdx.x] = f(x[threadIdx.x]); }

namespace {
__global__ void fill(Matrix m) { m(threadIdx.y, threadIdx.x) = weights[threadIdx.x] * m.size() + side(); }
__global__ void fill(float** rows, __half by) { rows[blockIdx.x][threadIdx.x] += __half2float(by) + table[0]; }
}  // namespace

extern "C" __global__ void count_up(void) {
  atomicAdd(&counter, rank_in(this_thread_block()));
  if (threadIdx.x == 1) seen += 5, printf("thread %d\n", threadIdx.x);
}

__global__ void allocate(int** slot) { *slot = new int(7); }
__global__ void release(int** slot) { seen = **slot, delete *slot; }

struct Tally {
  cuda::atomic<int, cuda::thread_scope_device> count;
  float grid[2][2][2];
};
__global__ void max(Tally& of, cudaPitchedPtr block) {
  of.count += scaled_elsewhere(1);
  ((float*)((char*)block.ptr + 3 * block.pitch))[lane()] *= 10;
}

int min(int, int);  // only declared

static void with_a_reference() {
  Tally* it;
  cudaMallocHost(&it, sizeof *it);
  it->count = min(5, 6);
  iota((float*)it->grid, (float*)(it->grid + 2), 0);
  int three = 3;
  cudaMemcpyToSymbol(factor, &three, sizeof three);
  cudaMemcpy3DParms copy = {};
  copy.extent = make_cudaExtent(8, 2, 2), copy.kind = cudaMemcpyDefault;
  copy.srcPtr = make_cudaPitchedPtr(it->grid, 8, 2, 2);
  cudaMalloc3D(&copy.dstPtr, copy.extent);
  cudaMemcpy3D(&copy);
  max<<<1, 2>>>(*it, copy.dstPtr);
  swap(copy.srcPtr, copy.dstPtr);
  cudaMemcpy3D(&copy);
  cudaDeviceSynchronize();
  cout << it->count.load() << " " << it->grid[1][0][1] << " " << it->grid[1][1][1] << endl;
}

static void show(const char* name, const float* on_device, int n) {
  vector<float> values(n);
  cudaMemcpy(values.data(), on_device, n * sizeof(float), cudaMemcpyDeviceToHost);
  cout << name << ":";
  for (float x : values) cout << " " << x;
  cout << endl;
}

int main(int argc, char** argv) {
  cout << label << " " << side() << " " << SCALE << " " << argv[argc - 1] << endl;
  float* x;
  cudaMalloc((void**)&x, sizeof host);
  unique_ptr<void, decltype(&cudaFree)> owner(x, cudaFree);
  cudaMemcpy(x, host, sizeof host, cudaMemcpyHostToDevice);
  LAUNCH(ops::combine, 4, x, 0.5f, 4);
  if (argc) ops::combine<float, Mode::multiply> << <dim3(1), 4 >> > (x, SCALE, 4);
  mapped<twice><<<1, 2>>>(x + 1);
  show("x", x, 4);

  Matrix m(2, 4);
  cudaMemcpyToSymbol(weights, host, sizeof host);
  cudaMemcpyToSymbol(table, &x, sizeof x);
  fill<<<1, dim3(4, 2)>>>(m);
  float *rows[] = {m.data + 4}, **on_device;
  cudaMalloc(&on_device, sizeof rows);
  cudaMemcpy(on_device, rows, sizeof rows, cudaMemcpyDefault);
  fill<<<1, 4>>>(on_device, __float2half(0.5f));
  cout << m << endl;
  show("m", m.data, m.size());

  void (*kernel)() = count_up;
  kernel<<<1, 2>>>();
  cudaLaunchKernel((void*)count_up, 1, 2, nullptr);
  auto value = [](int& symbol) {
    int copy;
    return cudaMemcpyFromSymbol(&copy, symbol, sizeof copy), copy;
  };
  cout << value(counter) << " " << value(seen) << endl;
  allocate<<<1, 1>>>((int**)on_device);
  release<<<1, 1>>>((int**)on_device);
  cout << value(seen) << " " << total(host, 4) << " " << elsewhere(3) << endl;
  with_a_reference();
  return 3;
}
