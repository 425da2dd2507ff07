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

// 1/K! + r/(K + 1)! + ... + r^(LAST - K)/LAST!, by Horner's rule.
template <int K, int LAST, long long FACTORIAL, class T>
HOST_INLINE T series(T r) {
  if constexpr (K == LAST) return T(1.0 / FACTORIAL);
  else return multiply_add(r, series<K + 1, LAST, FACTORIAL * (K + 1)>(r), T(1.0 / FACTORIAL));
}

// e^x = 2^n e^r, where n is the whole number nearest x / ln 2, and r is what that leaves.
// T has DIGITS bits of fraction and the exponent bias BIAS. Bits is an unsigned type as wide.
template <class Bits, int DIGITS, int BIAS, int DEGREE, class T>
HOST_INLINE T exponential(T x) {
  constexpr T LIMIT = (BIAS + DIGITS + 3) * 0.7;  // beyond it the result is 0 or infinite
  constexpr T ROUND = Bits(3) << (DIGITS - 1);    // adding it leaves a whole number in the low bits
  constexpr T LN2 = 0x1.62e4p-1, LN2_REST = 0x1.7f7d1cf79abcap-20;  // so that n * LN2 is exact
  // Clamped with a mask: a branch would be copied through all that follows, and not vectorise.
  Bits bits = __builtin_bit_cast(Bits, x), size = bits << 1 >> 1;
  Bits beyond = -Bits((x > LIMIT) | (x < -LIMIT));
  x = __builtin_bit_cast(T, bits ^ (beyond & (size ^ __builtin_bit_cast(Bits, LIMIT))));
  T rounded = multiply_add(x, T(1.4426950408889634), ROUND), n = rounded - ROUND;
  T most = multiply_add(n, -LN2, x), rest = n * -LN2_REST, r = most + rest;
  T power = 1 + (most + multiply_add(r * r, series<2, DEGREE, 2>(r), rest));

  // 2^n in two factors, as it may be too large or too small for one.
  Bits biased = __builtin_bit_cast(Bits, rounded) + 2 * BIAS, half = biased / 2;
  return power * __builtin_bit_cast(T, half << DIGITS) *
         __builtin_bit_cast(T, (biased - half) << DIGITS);
}

}  // namespace host

// Every mode has the same values. Outside fast mode it is one call, with nothing in it to check.
#ifdef HOST_FAST
#define EXP HOST_INLINE
#else
#define EXP __attribute__((noinline)) inline
#endif
EXP float host_expf(float x) { return host::exponential<unsigned, 23, 127, 7>(x); }
EXP double host_exp(double x) { return host::exponential<unsigned long long, 52, 1023, 13>(x); }
#undef EXP
#define expf host_expf
#define exp host_exp
