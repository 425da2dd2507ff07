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

int host_corrections;

#if defined(__x86_64__) && !defined(__clang__)
// g++ on x86-64 checks the casts of an expression, and then converts. So each check that fails
// leaves a correction, and assembly.py has each conversion look for its own. clang has an option
// to saturate, and Arm always does.
static struct Correction {
  Word source, mask, wrong, right;  // the mask has the bits of the source's type
  int passed_over;  // the conversion may have been dropped, if its result is not used
} corrections[8];
Word host_cast_source;

__attribute__((sysv_abi, no_caller_saved_registers, target("general-regs-only")))
void host_correct(Word* result) {
  int left = 0;
  bool found = false;
  for (int k = 0; k < host_corrections; k++) {
    volatile Correction &each = corrections[k], &kept = corrections[left];
    if (!found && each.wrong == *result && each.source == (host_cast_source & each.mask)) {
      *result = each.right, found = true;
    } else if (each.passed_over < 8) {
      kept.source = each.source, kept.mask = each.mask;  // with no call of memcpy
      kept.wrong = each.wrong, kept.right = each.right, kept.passed_over = each.passed_over + 1;
      left++;
    }
  }
  host_corrections = left;
}
#endif

void __ubsan_handle_float_cast_overflow(Binary* of, Word raw) {
  bool from_double = of->first->bits() == 64, is_signed = of->second->is_signed();
  int bits = of->second->bits();
  if (!job || of->first->bits() > 64 || bits > 64) return;
  double x = from_double ? __builtin_bit_cast(double, raw) : __builtin_bit_cast(float, uint32_t(raw));
  Word right = cast_on_gpu(x, from_double, bits, is_signed);
#if defined(__x86_64__) && !defined(__clang__)
  double limit = bits == 64 || (bits == 32 && !is_signed) ? 0x1p63 : 0x1p31;
  Word mask = limit == 0x1p63 ? ~0ull : ~0u;  // of the instruction's result
  Word wrong = (x >= -limit && x < limit ? Word((long long)x) : Word(limit)) & mask;
  if (bits == 64 && !is_signed && x >= limit) {  // the code takes off 2⁶³, and flips that bit back
    raw = from_double ? __builtin_bit_cast(Word, x - limit) : __builtin_bit_cast(uint32_t, float(x - limit));
    right ^= 1ull << 63;
  }
  Word of_source = from_double ? ~0ull : ~0u;
  if (host_corrections < 8)
    corrections[host_corrections++] = {raw & of_source, of_source, wrong, right & mask};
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
