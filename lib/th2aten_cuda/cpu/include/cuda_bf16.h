// CUDA's __nv_bfloat16 and __nv_bfloat162.
#pragma once
#define __CUDA_BF16_TYPES_EXIST__
#include "cuda_fp16.h"  // as CUDA's does

#define HALF __nv_bfloat16
#define HALF2 __nv_bfloat162
#define WORD bfloat16
#define TO_BITS float_to_bfloat
#define FROM_BITS(bits) __uint_as_float(unsigned(bits) << 16)
#include "sixteen_bits.h"

using nv_bfloat16 = __nv_bfloat16;
using nv_bfloat162 = __nv_bfloat162;
#define CUDART_ZERO_BF16 __ushort_as_bfloat16(0)
#define CUDART_ONE_BF16 __ushort_as_bfloat16(0x3f80)
#define CUDART_MAX_NORMAL_BF16 __ushort_as_bfloat16(0x7f7f)
#define CUDART_INF_BF16 __ushort_as_bfloat16(0x7f80)
#define CUDART_NAN_BF16 __ushort_as_bfloat16(0x7fff)
