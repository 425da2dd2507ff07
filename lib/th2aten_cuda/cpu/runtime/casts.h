// A float that does not fit the integer type that it is cast to. C++ leaves the result open.
// A GPU saturates to 32 or 64 bits, and gives a narrower type the low bits of that.
#pragma once
#include "checks.h"

static Word saturated(double x, int bits, bool is_signed) {
  double limit = 2.0 * (1ull << (bits - 1 - is_signed));
  Word largest = ~0ull >> (64 - bits + is_signed);
  if (x != x) return 0;
  if (x >= limit) return largest;
  if (x < 0) return !is_signed ? 0 : x <= -limit ? ~largest : Word((long long)x);
  return Word(x);
}

static Word cast_on_gpu(double x, bool from_double, int bits, bool is_signed) {
  if (x != x && (from_double || bits == 64)) return bits == 64 ? 1ull << 63 : 1ull << 31;
  return saturated(x, bits < 32 ? 32 : bits, is_signed);
}

extern "C" {

// For g++ on x86-64, assembly.py follows each conversion with: if the result is
// host_cast_wrong, take host_cast_right. clang has an option to saturate, and Arm always does.
Word host_cast_wrong, host_cast_right;

void __ubsan_handle_float_cast_overflow(Binary* of, Word raw) {
  bool from_double = of->first->bits() == 64, is_signed = of->second->is_signed();
  int bits = of->second->bits();
  if (!job || of->first->bits() > 64 || bits > 64) return;
  double x = from_double ? __builtin_bit_cast(double, raw) : __builtin_bit_cast(float, uint32_t(raw));
  Word right = cast_on_gpu(x, from_double, bits, is_signed);
#if defined(__x86_64__) && !defined(__clang__)
  double limit = bits == 64 || (bits == 32 && !is_signed) ? 0x1p63 : 0x1p31;
  host_cast_wrong = x >= -limit && x < limit ? Word((long long)x) : Word(limit);
  host_cast_right = bits == 64 && !is_signed && x >= limit ? right ^ 1ull << 63 : right;
#else
#ifdef __clang__
  Word here = saturated(x, bits, is_signed);
#else
  Word here = saturated(x, bits < 32 ? 32 : bits, is_signed);
#endif
  if (of->second->value(here) != of->second->value(right))
    warn({CAST_OVERFLOW, bits / 8, 0, of->second->value(right), current_access(CALLER)});
#endif
}

}  // extern "C"
