// exp for the CPU, within 1 ulp. A call of the C library's would keep a loop from vectorising.
#pragma once

namespace host {

// a b + c, in one step where the processor has one. Elsewhere the C library's fma is very slow.
template <class T>
HOST_INLINE T multiply_add(T a, T b, T c) {
#if defined(__FMA__) || defined(__ARM_FEATURE_FMA)
  if constexpr (sizeof(T) == 4) return __builtin_fmaf(a, b, c);
  else return __builtin_fma(a, b, c);
#else
  return a * b + c;
#endif
}

#if defined(HOST_FAST) && defined(__AVX512F__)
#define HOST_VECTORS
#define EACH_PART _Pragma("GCC unroll 4") for (int k = 0; k < host::Floats::PARTS; k++)

// Several vectors that take each step in turns. Every step of exp waits for the one before, and a
// processor does not look far enough ahead to fill that wait with the next vector by itself.
struct Floats {
  static constexpr int PARTS = 4, LANES = 16;
  typedef float Vector __attribute__((vector_size(4 * LANES)));
  Vector part[PARTS];

  Floats() = default;
  HOST_INLINE Floats(float x) { EACH_PART part[k] = x - Vector{}; }
};

// In assembly, as immintrin.h is slow to compile. The result takes the place of b.
HOST_INLINE Floats multiply_add(Floats a, Floats b, Floats c) {
  EACH_PART asm("vfmadd213ps %2, %1, %0" : "+v"(b.part[k]) : "v"(a.part[k]), "v"(c.part[k]));
  return b;
}
#endif

// 1/K! + r/(K + 1)! + ... + r^(LAST - K)/LAST!, by Horner's rule.
template <int K, int LAST, long long FACTORIAL, class T>
HOST_INLINE T series(T r) {
  if constexpr (K == LAST) return T(1.0 / FACTORIAL);
  else return multiply_add(r, series<K + 1, LAST, FACTORIAL * (K + 1)>(r), T(1.0 / FACTORIAL));
}

// (e^r - 1 - r) / r^2, for r within ln(2) / 2 of 0. The float's coefficients are a minimax fit.
HOST_INLINE double curve(double r) { return series<2, 13, 2>(r); }
template <class T>
HOST_INLINE T curve(T r) {
  T tail = multiply_add(r, T(0x1.6a23f2p-10f), T(0x1.123a0ap-7f));
  tail = multiply_add(r, multiply_add(r, tail, T(0x1.5558f2p-5f)), T(0x1.555492p-3f));
  return multiply_add(r, tail, T(0x1.fffffcp-2f));
}

// e^r, for r = x - n ln 2. That is taken in two parts, so that the first product is exact.
template <class Number, class T>
HOST_INLINE T exp_of_rest(T x, T n) {
  constexpr Number LN2 = 0x1.62e6p-1, LN2_REST = -0x1.d0105c610ca87p-17;
  T r = multiply_add(n, T(-LN2_REST), multiply_add(n, T(-LN2), x));
  return multiply_add(r, multiply_add(r, curve(r), T(1)), T(1));
}

// e^x = 2^n e^r, where n is the whole number nearest x / ln 2, and r is what that leaves.
// T has DIGITS bits of fraction and the exponent bias BIAS. Bits is an unsigned type as wide.
template <class Bits, int DIGITS, int BIAS, class T>
HOST_INLINE T exponential(T x) {
  // Adding ROUND leaves n + 2 BIAS in the low bits.
  constexpr T ROUND = (Bits(3) << (DIGITS - 1)) + 2 * BIAS;
  constexpr T LIMIT = (BIAS + DIGITS + 3) * 0.7;  // beyond it the result is 0 or infinite
  if constexpr (DIGITS == 23) x = __builtin_fabsf(x) > LIMIT ? __builtin_copysignf(LIMIT, x) : x;
  else x = __builtin_fabs(x) > LIMIT ? __builtin_copysign(LIMIT, x) : x;
  T rounded = multiply_add(x, T(1.4426950408889634), ROUND);
  T power = exp_of_rest<T>(x, rounded - ROUND);

  // 2^n in two factors, as it may be too large or too small for one.
  Bits both = __builtin_bit_cast(Bits, rounded), half = both / 2 << DIGITS;
  return power * __builtin_bit_cast(T, half) * __builtin_bit_cast(T, (both << DIGITS) - half);
}

}  // namespace host

// Every mode has the same values. Outside fast mode it is one call, with nothing in it to check.
#ifdef HOST_FAST
#define EXP HOST_INLINE
#else
#define EXP __attribute__((noinline)) inline
#endif
EXP float host_expf(float x) { return host::exponential<unsigned, 23, 127>(x); }
EXP double host_exp(double x) { return host::exponential<unsigned long long, 52, 1023>(x); }
#undef EXP

#ifdef HOST_VECTORS
// The same values in 11 instructions for 20. vscalefps multiplies by any 2^n, and x needs no limit:
// n is rounded at a scale where it overflows before the polynomial can. The two parts of ln 2
// differ in sign, so r is then NaN, and vscalefps makes that 0 for n = -inf and inf for n = inf.
HOST_INLINE host::Floats host_exp(host::Floats x) {
  constexpr float SCALE = 0x1p104f, ROUND = 0x1.8p23f;
  host::Floats rounded = host::multiply_add(x, 1.4426950408889634f * SCALE, ROUND * SCALE);
  host::Floats n = host::multiply_add(1 / SCALE, rounded, -ROUND);
  host::Floats y = host::exp_of_rest<float>(x, n);
  EACH_PART asm("vscalefps %1, %0, %0" : "+v"(y.part[k]) : "v"(n.part[k]));
  return y;
}
#endif
#define expf host_expf
#define exp host_exp
