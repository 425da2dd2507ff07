// Logarithms: one that gives the same bits on every machine, and two that are faster.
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

// log2(1 + k / 128), by the same series, worked out while compiling.
__device__ constexpr double table_log2(int k) {
  double s = k / (256.0 + k), series = 0;
  for (int n = 35; n > 0; n -= 2) series = series * s * s + 1.0 / n;
  return s * series * 2.8853900817779268;
}

// Spelt out as a list: NVRTC leaves a table at zero if a constexpr constructor fills it.
#define FOUR(k) table_log2(k), table_log2(k + 1), table_log2(k + 2), table_log2(k + 3)
#define MANY(k) FOUR(k), FOUR(k + 4), FOUR(k + 8), FOUR(k + 12)
__device__ constexpr double LOGARITHMS[128] = {MANY(0),  MANY(16), MANY(32), MANY(48),
                                               MANY(64), MANY(80), MANY(96), MANY(112)};
#undef FOUR
#undef MANY

// log2 of x in [2^-1, 2^32], to within 0.05 * 2^-32: log2(x c) - log2(c), for a c near 1 / x
// that has so few bits that a table holds its logarithm.
__device__ inline double fine_log2(double x) {
  double c;
#ifdef __CUDACC__
  asm("rcp.approx.ftz.f64 %0, %1;" : "=d"(c) : "d"(x));  // 20 bits, in one instruction
#else
  c = 1 / x;
#endif
  u32 top = u64(__double_as_longlong(c)) >> 45;  // the exponent, and 7 bits of the fraction
  double r = fma(x, __longlong_as_double(u64(top) << 45), -1.0);  // from -2^-7 to about 0
  const double L = 1.4426950408889634;                            // 1 / ln 2
  double series = fma(r, fma(r, fma(r, -L / 4, L / 3), -L / 2), L);
  return fma(r, series, (1023 - int(top >> 7)) - LOGARITHMS[top % 128]);
}

// log2 of x in [2^-16, 1], to within 2^-19.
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
