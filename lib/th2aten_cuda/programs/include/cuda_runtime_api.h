// CUDA's runtime API for the CPU. Work is done at once, so streams order nothing.
#pragma once
#define __CUDA_RUNTIME_H__
#define __DRIVER_TYPES_H__
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#define CUDART_CB
#define CUDARTAPI

#include "bridge.h"
#include "properties.h"
#include "../../cpu/include/vectors.h"

enum cudaMemcpyKind {
  cudaMemcpyHostToHost, cudaMemcpyHostToDevice, cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice, cudaMemcpyDefault,
};
enum cudaMemoryType { cudaMemoryTypeUnregistered, cudaMemoryTypeHost, cudaMemoryTypeDevice, cudaMemoryTypeManaged };
enum cudaFuncAttribute {
  cudaFuncAttributeMaxDynamicSharedMemorySize = 8, cudaFuncAttributePreferredSharedMemoryCarveout,
};
enum cudaFuncCache {
  cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1, cudaFuncCachePreferEqual,
};
enum cudaSharedMemConfig {
  cudaSharedMemBankSizeDefault, cudaSharedMemBankSizeFourByte, cudaSharedMemBankSizeEightByte,
};
enum cudaLimit { cudaLimitStackSize, cudaLimitPrintfFifoSize, cudaLimitMallocHeapSize };
enum cudaMemoryAdvise {
  cudaMemAdviseSetReadMostly = 1, cudaMemAdviseUnsetReadMostly, cudaMemAdviseSetPreferredLocation,
  cudaMemAdviseUnsetPreferredLocation, cudaMemAdviseSetAccessedBy, cudaMemAdviseUnsetAccessedBy,
};
enum cudaMemLocationType { cudaMemLocationTypeInvalid, cudaMemLocationTypeDevice, cudaMemLocationTypeHost };
constexpr unsigned
    cudaHostAllocDefault = 0, cudaHostAllocPortable = 1, cudaHostAllocMapped = 2, cudaHostAllocWriteCombined = 4,
    cudaHostRegisterDefault = 0, cudaHostRegisterPortable = 1, cudaHostRegisterMapped = 2,
    cudaStreamDefault = 0, cudaStreamNonBlocking = 1,
    cudaEventDefault = 0, cudaEventBlockingSync = 1, cudaEventDisableTiming = 2, cudaEventWaitDefault = 0,
    cudaDeviceScheduleAuto = 0, cudaDeviceScheduleSpin = 1, cudaDeviceScheduleYield = 2,
    cudaDeviceScheduleBlockingSync = 4, cudaDeviceBlockingSync = 4, cudaDeviceMapHost = 8,
    cudaMemAttachGlobal = 1, cudaMemAttachHost = 2, cudaMemAttachSingle = 4;
constexpr int cudaCpuDeviceId = -1, cudaSharedmemCarveoutDefault = -1;
constexpr int cudaSharedmemCarveoutMaxShared = 100, cudaSharedmemCarveoutMaxL1 = 0;
#define cudaStreamLegacy ((cudaStream_t)1)
#define cudaStreamPerThread ((cudaStream_t)2)

struct cudaMemLocation { cudaMemLocationType type; int id; };
struct cudaPointerAttributes { cudaMemoryType type; int device; void *devicePointer, *hostPointer; };
typedef void (*cudaHostFn_t)(void*);
typedef void (*cudaStreamCallback_t)(cudaStream_t, cudaError_t, void*);

#define HOST_API inline cudaError_t
#define HOST_TYPED template <class T> cudaError_t
#define HOST_CALL(...) { return host::call(__func__, {__VA_ARGS__}); }
#define HOST_AS(...) { return __VA_ARGS__; }
#define HOST_HINT(name) template <class... T> cudaError_t name(T...) HOST_AS(host::call("status"))

// Errors and devices.
HOST_API cudaGetLastError() HOST_CALL()
HOST_API cudaPeekAtLastError() HOST_CALL()
HOST_API cudaDeviceSynchronize() HOST_CALL()
HOST_API cudaThreadSynchronize() HOST_AS(cudaDeviceSynchronize())
HOST_API cudaDeviceReset() HOST_CALL()
HOST_API cudaThreadExit() HOST_AS(cudaDeviceReset())
HOST_API cudaSetDevice(int device) HOST_CALL(device)
HOST_API cudaGetDevice(int* device) HOST_AS(*device = 0, cudaSuccess)
HOST_API cudaChooseDevice(int* device, const cudaDeviceProp*) HOST_AS(cudaGetDevice(device))
HOST_API cudaGetDeviceCount(int* count) HOST_AS(*count = 1, cudaSuccess)
HOST_API cudaDeviceCanAccessPeer(int* can, int, int) HOST_AS(*can = 0, cudaSuccess)
HOST_API cudaRuntimeGetVersion(int* version) HOST_AS(*version = CUDART_VERSION, cudaSuccess)
HOST_API cudaDriverGetVersion(int* version) HOST_AS(cudaRuntimeGetVersion(version))
HOST_API cudaMemGetInfo(size_t* free, size_t* total) HOST_CALL(free, total)
HOST_API cudaDeviceGetLimit(size_t* value, cudaLimit of)
    HOST_AS(*value = of == cudaLimitStackSize ? 128 << 10 : of == cudaLimitPrintfFifoSize ? 1 << 20 : 1 << 28, cudaSuccess)
HOST_API cudaDeviceGetSharedMemConfig(cudaSharedMemConfig* is) HOST_AS(*is = cudaSharedMemBankSizeFourByte, cudaSuccess)
HOST_API cudaDeviceGetCacheConfig(cudaFuncCache* is) HOST_AS(*is = cudaFuncCachePreferNone, cudaSuccess)
cudaError_t cudaGetDeviceProperties(cudaDeviceProp*, int device);
cudaError_t cudaDeviceGetAttribute(int* value, cudaDeviceAttr, int device);

// Memory.
HOST_TYPED cudaMalloc(T** pointer, size_t bytes) HOST_CALL(pointer, bytes)
HOST_TYPED cudaMallocAsync(T** pointer, size_t bytes, cudaStream_t) HOST_AS(cudaMalloc(pointer, bytes))
HOST_TYPED cudaMallocManaged(T** pointer, size_t bytes, unsigned = cudaMemAttachGlobal) HOST_CALL(pointer, bytes)
HOST_TYPED cudaMallocHost(T** pointer, size_t bytes, unsigned = 0) HOST_CALL(pointer, bytes)
HOST_TYPED cudaHostAlloc(T** pointer, size_t bytes, unsigned) HOST_AS(cudaMallocHost(pointer, bytes))
HOST_TYPED cudaMallocPitch(T** pointer, size_t* pitch, size_t width, size_t height)
    HOST_AS(cudaMalloc(pointer, (*pitch = (width + 511) / 512 * 512) * height))
HOST_TYPED cudaHostGetDevicePointer(T** pointer, void* pinned, unsigned) HOST_CALL(pointer, pinned)
HOST_API cudaHostRegister(void* pointer, size_t bytes, unsigned) HOST_CALL(pointer, bytes)
HOST_API cudaHostUnregister(void* pointer) HOST_CALL(pointer)
HOST_API cudaFree(void* pointer) HOST_CALL(pointer)
HOST_API cudaFreeAsync(void* pointer, cudaStream_t) HOST_AS(cudaFree(pointer))
HOST_API cudaFreeHost(void* pointer) HOST_CALL(pointer)
HOST_API cudaPointerGetAttributes(cudaPointerAttributes* is, const void* pointer) HOST_CALL(is, pointer)

HOST_API cudaMemcpy(void* to, const void* from, size_t bytes, cudaMemcpyKind kind)
    HOST_AS(host::call("copy", {__func__, false, kind, to, from, bytes}))
HOST_API cudaMemcpyAsync(void* to, const void* from, size_t bytes, cudaMemcpyKind kind, cudaStream_t = nullptr)
    HOST_AS(host::call("copy", {__func__, true, kind, to, from, bytes}))
HOST_API cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                      cudaMemcpyKind kind)
    HOST_AS(host::call("copy", {__func__, false, kind, to, from, width, height, to_pitch, from_pitch}))
HOST_API cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width, size_t height,
                           cudaMemcpyKind kind, cudaStream_t = nullptr)
    HOST_AS(host::call("copy", {__func__, true, kind, to, from, width, height, to_pitch, from_pitch}))
HOST_API cudaMemset(void* to, int byte, size_t bytes) HOST_CALL(to, byte, bytes)
HOST_API cudaMemsetAsync(void* to, int byte, size_t bytes, cudaStream_t = nullptr) HOST_AS(cudaMemset(to, byte, bytes))
HOST_API cudaMemset2D(void* to, size_t pitch, int byte, size_t width, size_t height)
    HOST_AS(host::call("cudaMemset", {to, byte, width, height, pitch}))

// Three dimensions, as one slice after another.
struct cudaExtent { size_t width, height, depth; };
struct cudaPos { size_t x, y, z; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
struct cudaMemcpy3DParms {
  void* srcArray; cudaPos srcPos; cudaPitchedPtr srcPtr;
  void* dstArray; cudaPos dstPos; cudaPitchedPtr dstPtr;
  cudaExtent extent; cudaMemcpyKind kind;
};
inline cudaExtent make_cudaExtent(size_t width, size_t height, size_t depth) { return {width, height, depth}; }
inline cudaPos make_cudaPos(size_t x, size_t y, size_t z) { return {x, y, z}; }
inline cudaPitchedPtr make_cudaPitchedPtr(void* at, size_t pitch, size_t x, size_t y) { return {at, pitch, x, y}; }
HOST_API cudaMalloc3D(cudaPitchedPtr* made, cudaExtent size) {
  made->xsize = size.width, made->ysize = size.height;
  return cudaMallocPitch(&made->ptr, &made->pitch, size.width, size.height * size.depth);
}
HOST_API cudaMemcpy3D(const cudaMemcpy3DParms* p) {
  cudaError_t error = cudaSuccess;
  for (size_t z = 0; z < p->extent.depth && !error; z++) {
    auto slice = [z](cudaPitchedPtr of, cudaPos at) { return (char*)of.ptr + ((at.z + z) * of.ysize + at.y) * of.pitch + at.x; };
    error = host::call("copy", {__func__, false, p->kind, slice(p->dstPtr, p->dstPos), slice(p->srcPtr, p->srcPos),
                                p->extent.width, p->extent.height, p->dstPtr.pitch, p->srcPtr.pitch});
  }
  return error;
}

// Symbols. Each is named by the address of its shadow, which is the variable as the host sees it.
namespace host {
template <class T> const volatile void* shadow(const T& symbol) { return __builtin_addressof(symbol); }
inline const volatile void* shadow(const void* const& symbol) { return symbol; }
}  // namespace host
HOST_TYPED cudaMemcpyToSymbol(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                              cudaMemcpyKind kind = cudaMemcpyHostToDevice)
    HOST_CALL(host::shadow(symbol), from, bytes, offset, kind)
HOST_TYPED cudaMemcpyFromSymbol(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                cudaMemcpyKind kind = cudaMemcpyDeviceToHost)
    HOST_CALL(host::shadow(symbol), to, bytes, offset, kind)
HOST_TYPED cudaMemcpyToSymbolAsync(const T& symbol, const void* from, size_t bytes, size_t offset = 0,
                                   cudaMemcpyKind kind = cudaMemcpyHostToDevice, cudaStream_t = nullptr)
    HOST_AS(cudaMemcpyToSymbol(symbol, from, bytes, offset, kind))
HOST_TYPED cudaMemcpyFromSymbolAsync(void* to, const T& symbol, size_t bytes, size_t offset = 0,
                                     cudaMemcpyKind kind = cudaMemcpyDeviceToHost, cudaStream_t = nullptr)
    HOST_AS(cudaMemcpyFromSymbol(to, symbol, bytes, offset, kind))
HOST_TYPED cudaGetSymbolAddress(void** pointer, const T& symbol) HOST_CALL(host::shadow(symbol), pointer)
HOST_TYPED cudaGetSymbolSize(size_t* bytes, const T& symbol) HOST_AS(*bytes = sizeof symbol, cudaSuccess)

// Streams and events.
HOST_API cudaStreamCreate(cudaStream_t* stream) HOST_CALL(stream)
HOST_API cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned) HOST_AS(cudaStreamCreate(stream))
HOST_API cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int) HOST_AS(cudaStreamCreate(stream))
HOST_API cudaDeviceGetStreamPriorityRange(int* least, int* most) HOST_AS(*least = 0, *most = -5, cudaSuccess)
HOST_API cudaStreamDestroy(cudaStream_t) HOST_AS(host::call("status"))
HOST_API cudaStreamSynchronize(cudaStream_t) HOST_AS(cudaDeviceSynchronize())
HOST_API cudaStreamQuery(cudaStream_t) HOST_AS(cudaDeviceSynchronize())
HOST_API cudaLaunchHostFunc(cudaStream_t, cudaHostFn_t function, void* data) {
  cudaError_t error = cudaDeviceSynchronize();
  return function(data), error;
}
HOST_API cudaStreamAddCallback(cudaStream_t stream, cudaStreamCallback_t function, void* data, unsigned)
    HOST_AS(function(stream, cudaDeviceSynchronize(), data), cudaSuccess)
HOST_API cudaEventCreate(cudaEvent_t* event, unsigned flags = 0) HOST_CALL(event, flags)
HOST_API cudaEventCreateWithFlags(cudaEvent_t* event, unsigned flags) HOST_AS(cudaEventCreate(event, flags))
HOST_API cudaEventRecord(cudaEvent_t event, cudaStream_t = nullptr) HOST_CALL(event)
HOST_API cudaEventSynchronize(cudaEvent_t) HOST_AS(cudaDeviceSynchronize())
HOST_API cudaEventQuery(cudaEvent_t) HOST_AS(cudaDeviceSynchronize())
HOST_API cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) HOST_CALL(milliseconds, start, end)
HOST_API cudaEventDestroy(cudaEvent_t event) HOST_CALL(event)

// Kernels.
#define HOST_ABOUT(kernel, ...) { return host::call_about((const void*)kernel, __func__, {__VA_ARGS__}); }
HOST_TYPED cudaFuncSetAttribute(T* kernel, cudaFuncAttribute attribute, int value) HOST_ABOUT(kernel, attribute, value)
HOST_TYPED cudaFuncGetAttributes(cudaFuncAttributes* are, T* kernel) HOST_ABOUT(kernel, are)
HOST_TYPED cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, T* kernel, int threads, size_t shared_bytes)
    HOST_ABOUT(kernel, blocks, threads, shared_bytes)
HOST_TYPED cudaOccupancyMaxPotentialBlockSize(int* blocks, int* threads, T* kernel, size_t shared_bytes = 0, int most = 0)
    HOST_ABOUT(kernel, blocks, threads, shared_bytes, most)
HOST_TYPED cudaLaunchKernel(T* kernel, dim3 grid, dim3 block, void** arguments, size_t shared_bytes = 0,
                            cudaStream_t = nullptr)
    HOST_ABOUT(kernel, arguments, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes)

// These change only a GPU's speed.
HOST_HINT(cudaStreamWaitEvent) HOST_HINT(cudaStreamAttachMemAsync) HOST_HINT(cudaSetDeviceFlags)
HOST_HINT(cudaMemPrefetchAsync) HOST_HINT(cudaMemAdvise) HOST_HINT(cudaDeviceSetLimit)
HOST_HINT(cudaFuncSetCacheConfig) HOST_HINT(cudaDeviceSetCacheConfig)
HOST_HINT(cudaFuncSetSharedMemConfig) HOST_HINT(cudaDeviceSetSharedMemConfig)
HOST_HINT(cudaProfilerStart) HOST_HINT(cudaProfilerStop)

#undef HOST_API
#undef HOST_TYPED
#undef HOST_CALL
#undef HOST_AS
#undef HOST_HINT
#undef HOST_ABOUT
