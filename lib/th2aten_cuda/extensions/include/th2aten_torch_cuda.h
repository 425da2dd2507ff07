// Stands in for torch's CUDA headers in host code, where every tensor is on the CPU.
#pragma once
#include <cuda_runtime_api.h>

#undef C10_HOST_DEVICE
#undef C10_DEVICE
#undef C10_HOST
#undef CUDA_KERNEL_ASSERT
#define C10_HOST_DEVICE __host__ __device__
#define C10_DEVICE __device__
#define C10_HOST __host__
#define CUDA_KERNEL_ASSERT(...) assert((__VA_ARGS__))
#define C10_LAUNCH_BOUNDS_0
#define C10_LAUNCH_BOUNDS_1(threads) __launch_bounds__(threads)
#define C10_LAUNCH_BOUNDS_2(threads, blocks) __launch_bounds__(threads, blocks)
#define C10_CUDA_CHECK(...) host::check(__VA_ARGS__)
#define AT_CUDA_CHECK C10_CUDA_CHECK
#define C10_CUDA_KERNEL_LAUNCH_CHECK() C10_CUDA_CHECK(cudaGetLastError())
#define CUDA_KERNEL_LOOP_TYPE(i, n, Index) \
  for (int64_t _at = int64_t(blockIdx.x) * blockDim.x + threadIdx.x, _in = 1; _in; _in = 0) \
    for (Index i = _at; _at < (n); _at += int64_t(blockDim.x) * gridDim.x, i = _at)
#define CUDA_KERNEL_LOOP(i, n) CUDA_KERNEL_LOOP_TYPE(i, n, int)

namespace host {

void check(cudaError_t);
// tensors.cpp keeps a list, from which a kernel's pointers get their bounds.
void note(const at::TensorBase&);
template <class T> T&& noted(T&& x) {
  if constexpr (std::is_convertible_v<T, const at::TensorBase&>) note(x);
  return (T&&)x;
}
template <class T> T&& noted_through(T&& x) { return noted(*x), (T&&)x; }

[[noreturn]] void raise(const std::string&);

}  // namespace host

// In place of the C library's, which would end Python.
[[noreturn]] inline void host_exit(int status = 1) { host::raise("the extension called exit(" + std::to_string(status) + ") or abort()"); }
[[noreturn]] inline void host_assert_fail(const char* test, const char* file, int line, const char*) {
  host::raise(std::string(file) + ", line " + std::to_string(line) + ": assert(" + test + ") failed");
}
[[noreturn]] inline void host_assert_rtn(const char* function, const char* file, int line, const char* test) {
  host_assert_fail(test, file, line, function);
}
namespace std { using ::host_exit; }

namespace c10::cuda {

struct CUDAStream {
  operator cudaStream_t() const { return nullptr; }
  cudaStream_t stream() const { return nullptr; }
  void synchronize() const {}
  bool query() const { return true; }
  DeviceIndex device_index() const { return 0; }
};
inline CUDAStream getCurrentCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getDefaultCUDAStream(DeviceIndex = -1) { return {}; }
inline CUDAStream getStreamFromPool(bool = false, DeviceIndex = -1) { return {}; }
inline void setCurrentCUDAStream(CUDAStream) {}
inline DeviceIndex current_device() { return 0; }
inline DeviceIndex device_count() { return 1; }
inline void set_device(DeviceIndex) {}
inline void device_synchronize() {}

struct CUDAGuard {
  template <class... T> CUDAGuard(T...) {}
  template <class T> void set_device(T) {}
  void set_index(DeviceIndex) {}
};
using OptionalCUDAGuard = CUDAGuard;
using CUDAStreamGuard = CUDAGuard;
using OptionalCUDAStreamGuard = CUDAGuard;
namespace compat {}

}  // namespace c10::cuda

namespace at {
template <class T> struct RestrictPtrTraits { typedef T* __restrict__ PtrType; };

namespace cuda {
using namespace c10::cuda;
inline cudaDeviceProp* getDeviceProperties(DeviceIndex) {
  static cudaDeviceProp properties;
  return cudaGetDeviceProperties(&properties, 0), &properties;
}
inline cudaDeviceProp* getCurrentDeviceProperties() { return getDeviceProperties(0); }
inline int warp_size() { return 32; }
template <class T> T ATenCeilDiv(T a, T b) { return (a + b - 1) / b; }
namespace detail {
constexpr int CUDA_NUM_THREADS = 1024;
inline int GET_BLOCKS(int64_t n, int64_t threads = CUDA_NUM_THREADS) { return (n + threads - 1) / threads; }
}  // namespace detail
}  // namespace cuda
}  // namespace at

namespace torch::cuda { using namespace at::cuda; }
