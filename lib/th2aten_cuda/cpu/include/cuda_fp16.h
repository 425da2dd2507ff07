// CUDA's __half and __half2.
#pragma once
#define __CUDA_FP16_TYPES_EXIST__

#define HALF __half
#define HALF2 __half2
#define WORD half
#define TO_BITS float_to_half
#define FROM_BITS half_to_float
#include "sixteen_bits.h"

using half = __half;
using half2 = __half2;
using __nv_half = __half;
using __nv_half2 = __half2;
#define CUDART_ZERO_FP16 __ushort_as_half(0)
#define CUDART_ONE_FP16 __ushort_as_half(0x3c00)
#define CUDART_MAX_NORMAL_FP16 __ushort_as_half(0x7bff)
#define CUDART_INF_FP16 __ushort_as_half(0x7c00)
#define CUDART_NAN_FP16 __ushort_as_half(0x7fff)
