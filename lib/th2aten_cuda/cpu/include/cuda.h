// What a C++ compiler needs to read CUDA C. Every kernel that runs on the CPU begins with this.
#pragma once
#define _USE_MATH_DEFINES  // M_PI, on Windows
// The C library declares these, and CUDA leaves them to the kernel.
#define gamma libc_gamma
#define index libc_index
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#undef gamma
#undef index

#define TH2ATEN_CPU
#define __CUDA_ARCH__ 900  // all that runs here is device code, as for an H100
#define __CUDACC_VER_MAJOR__ 13
#define __CUDACC_VER_MINOR__ 0
#define CUDART_VERSION 13000
#define CUDA_VERSION 13000
#ifndef RAND_MAX
#define RAND_MAX 2147483647
#endif
#define __global__
#define __device__
#define __host__
#define __managed__
#define __grid_constant__
#define __forceinline__ inline
#undef __noinline__
#define __noinline__ __attribute__((noinline))
#define __launch_bounds__(...)
#define __maxnreg__(n)
#define __align__(n) __attribute__((aligned(n)))
#define __builtin_assume(fact) ((void)0)

// For helpers whose faults should point at the line that calls them. The simulator, which does
// not optimise, keeps track of the calls instead.
#if defined(__OPTIMIZE__) && defined(__clang__)
#define HOST_INLINE __attribute__((always_inline, nodebug)) inline
#elif defined(__OPTIMIZE__)
#define HOST_INLINE __attribute__((always_inline)) inline
#else
#define HOST_INLINE inline
#endif

#include "dim3.h"
constexpr int warpSize = 32;

#ifdef HOST_FAST
#include "fast.h"
#else
#include "checked.h"
#endif

#include "maths.h"
#include "bits.h"
#include "vectors.h"
#include "threads.h"
#include "atomics.h"
#include <std_names.h>

namespace th2aten_std {
using ::int8_t, ::int16_t, ::int32_t, ::int64_t, ::intptr_t;
using ::uint8_t, ::uint16_t, ::uint32_t, ::uint64_t, ::uintptr_t;
namespace host = ::host;  // `std::printf` expands to `std::host::print`
}

namespace host {

constexpr int SLOT = 1024;  // bytes: each argument starts on a new one, as in launch.py

template <int... K> struct Numbers {};
template <int N, int... K> struct UpTo : UpTo<N - 1, N - 1, K...> {};
template <int... K> struct UpTo<0, K...> : Numbers<K...> {};

// A reference is passed as a pointer.
template <class T> struct Passed {
  static constexpr int bytes = sizeof(T);
  static HOST_INLINE const T& at(const char* slot) { return *(const T*)slot; }
};
template <class T> struct Passed<T&> {
  static constexpr int bytes = sizeof(T*);
  static HOST_INLINE T& at(const char* slot) { return **(T* const*)slot; }
};

template <int K, class... Parameters>
constexpr int offset_of = [] {
  int slots = 0, k = 0;
  ((slots += k++ < K ? (Passed<Parameters>::bytes + SLOT - 1) / SLOT : 0), ...);
  return slots * SLOT;
}();

template <class... Parameters, int... K>
HOST_INLINE void call(void (*kernel)(Parameters...), const char* arguments, Numbers<K...>) {
  kernel(Passed<Parameters>::at(arguments + offset_of<K, Parameters...>)...);
}

template <class... Parameters>
HOST_INLINE void call(void (*kernel)(Parameters...), const char* arguments) {
  call(kernel, arguments, UpTo<sizeof...(Parameters)>());
}

}  // namespace host
