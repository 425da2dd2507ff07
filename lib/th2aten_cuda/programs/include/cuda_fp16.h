// __half for host code: the device's own header, and what that needs of the device's library.
#pragma once
#include "cuda_runtime.h"
#include "../../cpu/include/rounding.h"

template <class = void> unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
template <class = void> float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
template <class = void> float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
template <class = void> float exp10f(float x) { return powf(10, x); }

namespace host {
#pragma push_macro("__CUDACC__")
#undef __CUDACC__
#pragma push_macro("__device__")
#define __device__
#include <th2aten_half.cuh>
#pragma pop_macro("__device__")
#pragma pop_macro("__CUDACC__")
#undef IN_PLACE
template <class T, class Update> T atomically(T*, Update) { device_function_was_called(); }
}  // namespace host
using host::float_to_bfloat, host::float_to_half, host::half_to_float;

#define HOST_INLINE inline
#include "../../cpu/include/cuda_fp16.h"
