// Checked mode and the simulator, as a kernel sees them.
#pragma once
#pragma GCC visibility push(hidden)
#include "runtime.h"
extern "C" const host::LaunchState<uint3> host_launch;
#pragma GCC visibility pop

// One block runs at a time, so a static variable is the block's. The alignments are tags,
// by which assembly.py tells these variables from others.
#define __shared__ static __attribute__((aligned(1024), used))
#define __constant__ __attribute__((aligned(512), used))

static constexpr const uint3 &threadIdx = host_launch.thread, &blockIdx = host_launch.block;
static constexpr const uint3 &blockDim = host_launch.threads, &gridDim = host_launch.blocks;

#define printf(...) host::print(__activemask(), __VA_ARGS__)  // lanes print in step, as on a GPU
#define memcpy host::copy
#define memset host::fill
#define assert(...) ((__VA_ARGS__) ? (void)0 : host::failed_assertion())
#define __trap() host::failed_assertion()

// CUDA has these with no #include. They end up in runtime/heap.h.
template <class = void> HOST_INLINE void* malloc(size_t bytes) { return __builtin_malloc(bytes); }
template <class = void> HOST_INLINE void free(void* block) { __builtin_free(block); }
template <class = void> HOST_INLINE void* operator new(size_t, void* place) noexcept { return place; }
template <class = void> HOST_INLINE void* operator new[](size_t, void* place) noexcept { return place; }

namespace host {

template <class T> decltype(nullptr) declared_unset(T& variable, int number) {
  if constexpr (__is_trivially_constructible(T)) mark_unset((void*)&variable, sizeof variable, number);
  return nullptr;
}

template <class T> HOST_INLINE T&& unchanged(T&& value) { return (T&&)value; }  // see conditionals.py

// In assembly, so that the store is not checked as one of the kernel's own.
HOST_INLINE void now_at(long long element) {
#ifdef __x86_64__
  asm volatile("movq %1, %0" : "=m"(host_element) : "r"(element));
#else
  asm volatile("str %1, %0" : "=m"(host_element) : "r"(element));
#endif
}

}  // namespace host
