// float16 and bfloat16 as storage types: they convert as CuPy's do, and nothing more.
// The GPU has an instruction for most of these conversions; elsewhere they are integer work.
#pragma once

// `when ? a : b` with no branch, so that a loop of conversions vectorises.
__device__ inline unsigned half_select(bool when, unsigned a, unsigned b) {
  return b ^ ((a ^ b) & -unsigned(when));
}

__device__ inline unsigned short float_to_half(float x) {
#ifdef __CUDACC__
  unsigned short bits;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  unsigned sign = __float_as_uint(x) >> 16 & 0x8000, size = __float_as_uint(fabsf(x));
  unsigned bits = (size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13;  // ties go to even
  // Below 2^-14 a half is a multiple of 2^-24, and so is a float near 0.5: let the sum round.
  bits = half_select(size < 0x38800000, __float_as_uint(fabsf(x) + 0.5f) & 0x7ff, bits);
  bits = half_select(size >= 0x47800000, 0x7c00, bits);        // 65,536 and up
  return sign | half_select(size > 0x7f800000, 0x7e00, bits);  // NaN
#endif
}

__device__ inline float half_to_float(unsigned short bits) {
#ifdef __CUDACC__
  float x;
  asm("cvt.f32.f16 %0, %1;" : "=f"(x) : "h"(bits));
  return x;
#else
  unsigned size = bits & 0x7fff;
  unsigned normal = (size << 13) + (half_select(size < 0x7c00, 112, 224) << 23);
  unsigned x = half_select(size < 0x400, __float_as_uint(int(size) * 0x1p-24f), normal);
  return __uint_as_float(x | unsigned(bits >> 15) << 31);
#endif
}

__device__ inline unsigned short float_to_bfloat(float x) {
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
  unsigned short bits;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(x));
  return bits;
#else
  unsigned bits = __float_as_uint(x);
  return half_select(x != x, 0x7fc0, (bits + 0x7fff + (bits >> 16 & 1)) >> 16);  // ties go to even
#endif
}

// Rounding twice goes wrong near a tie, unless the first rounding is to an odd last bit.
__device__ inline unsigned short double_to_half(double x) {
  float near = x;
  unsigned toward_zero = __float_as_uint(near) - (fabsf(near) > fabs(x));
  return float_to_half(__uint_as_float(toward_zero | (near != x)));
}

template <class T> struct half_if_double {};
template <> struct half_if_double<double> { using type = void; };

class float16 {
  unsigned short bits;
 public:
  float16() = default;
  __device__ float16(float x) : bits(float_to_half(x)) {}
  template <class T, class = typename half_if_double<T>::type>
  __device__ explicit float16(T x) : bits(double_to_half(x)) {}
  template <class T, class = typename half_if_double<T>::type>
  __device__ float16& operator=(T x) { return *this = float16(x); }
  __device__ operator float() const { return half_to_float(bits); }
};

class bfloat16 {
  unsigned short bits;
 public:
  bfloat16() = default;
  __device__ bfloat16(float x) : bits(float_to_bfloat(x)) {}
  __device__ operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};

#define IN_PLACE(T, op) \
  template <class U> __device__ T& operator op##=(T& x, U y) { return x = float(x) op y; }
IN_PLACE(float16, +) IN_PLACE(float16, -) IN_PLACE(float16, *) IN_PLACE(float16, /)
IN_PLACE(bfloat16, +) IN_PLACE(bfloat16, -) IN_PLACE(bfloat16, *) IN_PLACE(bfloat16, /)
#undef IN_PLACE
