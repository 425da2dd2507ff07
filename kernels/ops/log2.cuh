// Logarithms: one that gives the same bits on every machine, and the makings of faster ones.
#pragma once
#include "types.cuh"

// log2 of a positive, normal x. Maths libraries differ in the last bit; +, * and fma do not.
// No plain product feeds a plain sum here, so no compiler has anything to fuse.
__device__ inline double portable_log2(double x) {
  // x = m * 2^e, with m between sqrt(1/2) and sqrt(2)
  i64 e = (__double_as_longlong(x) - 0x3FE6A09E667F3BCD) >> 52;
  double m = __longlong_as_double(__double_as_longlong(x) - e * (1LL << 52));

  // s = (m - 1) / (m + 1), by Newton's method for the reciprocal
  double r = fma(-0.25, m + 1, 1.0);
  for (int step = 0; step < 4; step++) r = fma(r, fma(-r, m + 1, 1.0), r);
  double s = (m - 1) * r;

  // ln m = 2 (s + s^3/3 + s^5/5 + ...)
  double series = 0;
#pragma unroll
  for (int k = 19; k > 0; k -= 2) series = fma(series, s * s, 1.0 / k);
  return fma(s * series, 2.8853900817779268, double(int(e)));  // 2 / ln 2
}

// 2^31 * 2^(k / 128), by the series of exp, worked out while compiling.
__device__ constexpr u32 table_power(int k) {
  double series = 1;
  for (int n = 20; n > 0; n--) series = 1 + series * (k * 0.6931471805599453 / 128) / n;
  return u32(series * 0x1p31 + 0.5);
}

// Spelt out as a list: NVRTC leaves a table at zero if a constexpr constructor fills it.
#define FOUR(k) table_power(k), table_power(k + 1), table_power(k + 2), table_power(k + 3)
#define MANY(k) FOUR(k), FOUR(k + 4), FOUR(k + 8), FOUR(k + 12)
__device__ constexpr u32 POWERS[128] = {MANY(0),  MANY(16), MANY(32), MANY(48),
                                        MANY(64), MANY(80), MANY(96), MANY(112)};
#undef FOUR
#undef MANY

// log2 of x: to within 2^-19 for x in [2^-16, 1], and 2^-17 up to 2^32.
__device__ inline float rough_log2(float x) {
#ifdef __CUDACC__
  float y;  // __log2f, less its care for subnormals: one instruction
  asm("lg2.approx.ftz.f32 %0, %1;" : "=f"(y) : "f"(x));
  return y;
#else
  int e = (__float_as_int(x) - 0x3F3504F3) >> 23;  // as above, cut short; log2f would not vectorise
  float m = __int_as_float(__float_as_int(x) - e * (1 << 23)), s = (m - 1) / (m + 1), z = s * s;
  return e + 2.88539008f * s * (1 + z * (1 / 3.f + z * (1 / 5.f + z * (1 / 7.f))));
#endif
}
