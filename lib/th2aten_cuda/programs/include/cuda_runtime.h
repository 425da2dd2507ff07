// What nvcc gives the host code of every .cu file.
#pragma once
#include <assert.h>
#include <float.h>
#include <limits.h>
#include <math.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#include <new>
#include <utility>

#include "cuda_runtime_api.h"

// Templates, so that a program's own function of the same name wins.
template <class A, class B> constexpr auto min(A a, B b) -> decltype(+a + b) { return b < a || a != a ? b : a; }
template <class A, class B> constexpr auto max(A a, B b) -> decltype(+a + b) { return b > a || a != a ? b : a; }
template <class = void> float rsqrtf(float x) { return 1 / sqrtf(x); }
template <class T> auto rsqrt(T x) { return 1 / sqrt(x); }
template <class T> auto normcdf(T x) { return erfc(-x / sqrt(decltype(sqrt(x))(2))) / 2; }
template <class = void> float normcdff(float x) { return normcdf(x); }

// A `__host__ __device__` function may name these. Device code has the real ones.
constexpr uint3 threadIdx = {}, blockIdx = {};
constexpr int warpSize = 32;
namespace cooperative_groups {}
namespace cub {}
namespace nvcuda::wmma {}
