// CUDA's integer intrinsics, its casts that keep the bits, and its loads and stores with hints.
// As in maths.h they are templates, so that a kernel's own function of the same name wins.
#pragma once

namespace host {

template <class To, class From> To same_bits(From x) {
  To y;
  __builtin_memcpy(&y, &x, sizeof y);
  return y;
}

template <class T> struct Itself { using type = T; };  // keeps a parameter out of deduction

// f on each pair of lanes of two words. A Lane is a byte or a short, signed or not.
template <class Lane, class F> unsigned lanewise(unsigned a, unsigned b, F f) {
  unsigned word = 0, width = 8 * sizeof(Lane);
  for (unsigned at = 0; at < 32; at += width)
    word |= (unsigned(f(Lane(a >> at), Lane(b >> at))) & ((1 << width) - 1)) << at;
  return word;
}

template <class Lane> int clamped(int x) {
  int count = 1 << 8 * sizeof(Lane), least = Lane(-1) < 0 ? -count / 2 : 0;
  return x < least ? least : x < least + count ? x : least + count - 1;
}

namespace bits {
#define FUNCTION template <class = void>
#define U32 unsigned
#define I64 long long
#define U64 unsigned long long

#define BITS(name, From, To) FUNCTION To name(From x) { return same_bits<To>(x); }
BITS(__float_as_uint, float, U32) BITS(__uint_as_float, U32, float)
BITS(__float_as_int, float, int) BITS(__int_as_float, int, float)
BITS(__double_as_longlong, double, I64) BITS(__longlong_as_double, I64, double)
FUNCTION int __double2hiint(double x) { return same_bits<U64>(x) >> 32; }
FUNCTION int __double2loint(double x) { return same_bits<U64>(x); }
FUNCTION U64 joined_words(U32 lo, U32 hi) { return (U64)hi << 32 | lo; }
FUNCTION double __hiloint2double(int hi, int lo) { return same_bits<double>(joined_words(lo, hi)); }

FUNCTION int __popc(U32 x) { return __builtin_popcount(x); }
FUNCTION int __popcll(U64 x) { return __builtin_popcountll(x); }
FUNCTION int __clz(int x) { return x ? __builtin_clz(x) : 32; }
FUNCTION int __clzll(I64 x) { return x ? __builtin_clzll(x) : 64; }
FUNCTION int __ffs(int x) { return __builtin_ffs(x); }
FUNCTION int __ffsll(I64 x) { return __builtin_ffsll(x); }
FUNCTION U64 __brevll(U64 x) {
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  return __builtin_bswap64((x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f));
}
FUNCTION U32 __brev(U32 x) { return __brevll(x) >> 32; }
FUNCTION U32 __fns(U32 mask, U32 base, int offset) {  // the offset-th set bit, counted from base
  if (offset == 0) return mask >> base & 1 ? base : ~0u;
  for (int step = offset > 0 ? 1 : -1; base < 32; base += step)
    if (mask >> base & 1 && (offset -= step) == 0) return base;
  return ~0u;
}
FUNCTION U32 __byte_perm(U32 x, U32 y, U32 selector) {
  U32 word = 0;
  for (int k = 0; k < 4; k++)
    word |= (joined_words(x, y) >> 8 * (selector >> 4 * k & 7) & 0xff) << 8 * k;
  return word;
}
#define FUNNEL(name, shift) \
  FUNCTION U32 name(U32 lo, U32 hi, U32 n) { return joined_words(lo, hi) shift; }
FUNNEL(__funnelshift_l, << n % 32 >> 32) FUNNEL(__funnelshift_lc, << min(n, 32u) >> 32)
FUNNEL(__funnelshift_r, >> n % 32) FUNNEL(__funnelshift_rc, >> min(n, 32u))

FUNCTION int __mul24(U32 x, U32 y) { return (I64)(int(x << 8) >> 8) * (int(y << 8) >> 8); }
FUNCTION U32 __umul24(U32 x, U32 y) { return (x & 0xffffff) * (y & 0xffffff); }
FUNCTION int __mulhi(int x, int y) { return (I64)x * y >> 32; }
FUNCTION U32 __umulhi(U32 x, U32 y) { return (U64)x * y >> 32; }
FUNCTION I64 __mul64hi(I64 x, I64 y) { return (__int128)x * y >> 64; }
FUNCTION U64 __umul64hi(U64 x, U64 y) { return (unsigned __int128)x * y >> 64; }
#define SUMS(u, T, Byte, Short) \
  FUNCTION T __##u##hadd(T x, T y) { return ((I64)x + y) >> 1; } \
  FUNCTION T __##u##rhadd(T x, T y) { return ((I64)x + y + 1) >> 1; } \
  FUNCTION U32 __##u##sad(T x, T y, U32 sum) { return ::abs((I64)x - y) + sum; } \
  FUNCTION T __dp4a(T x, T y, T sum) { \
    for (int at = 0; at < 32; at += 8) sum += U32((Byte)(x >> at) * (Byte)(y >> at)); \
    return sum; \
  } \
  FUNCTION T __dp2a_lo(T x, T y, T sum) { \
    return U32(sum) + (Short)x * (Byte)y + (Short)(x >> 16) * (Byte)(y >> 8); \
  } \
  FUNCTION T __dp2a_hi(T x, T y, T sum) { return __dp2a_lo(x, y >> 16, sum); }
SUMS(, int, signed char, short) SUMS(u, U32, unsigned char, unsigned short)

// Two shorts (__vadd2) or four bytes (__vadd4) in a word. An s or a u says how lanes are signed.
#define LANES(name, Lane, value) \
  FUNCTION U32 name(U32 x, U32 y = 0) { \
    using L = Lane; \
    return lanewise<L>(x, y, [](int a, int b) { return value; }); \
  }
#define SIMD(name, sign, value) \
  LANES(__v##name##2, sign short, value) LANES(__v##name##4, sign char, value)
#define EITHER(name, value) SIMD(name##s, signed, value) SIMD(name##u, unsigned, value)
SIMD(add, signed, a + b) SIMD(addss, signed, clamped<L>(a + b))
SIMD(sub, signed, a - b) SIMD(subss, signed, clamped<L>(a - b))
SIMD(addus, unsigned, clamped<L>(a + b)) SIMD(subus, unsigned, clamped<L>(a - b))
SIMD(abs, signed, ::abs(a)) SIMD(neg, signed, -a) SIMD(avgu, unsigned, (a + b + 1) / 2)
SIMD(cmpeq, signed, -(a == b)) SIMD(cmpne, signed, -(a != b))
EITHER(cmplt, -(a < b)) EITHER(cmple, -(a <= b)) EITHER(cmpgt, -(a > b)) EITHER(cmpge, -(a >= b))
EITHER(min, min(a, b)) EITHER(max, max(a, b)) EITHER(absdiff, ::abs(a - b))
FUNCTION U32 __vsadu4(U32 x, U32 y) { return __dp4a(__vabsdiffu4(x, y), 0x01010101u, 0u); }
FUNCTION U32 __vsadu2(U32 x, U32 y) { return __dp2a_lo(__vabsdiffu2(x, y), 0x0101u, 0u); }

// The hints choose a cache, and change no value.
#define LOAD(name) template <class T> HOST_INLINE T name(const T* at) { return *at; }
#define STORE(name) \
  template <class T> HOST_INLINE void name(T* at, typename Itself<T>::type x) { *at = x; }
LOAD(__ldg) LOAD(__ldca) LOAD(__ldcg) LOAD(__ldcs) LOAD(__ldlu) LOAD(__ldcv)
STORE(__stwb) STORE(__stcg) STORE(__stcs) STORE(__stwt)

#undef FUNCTION
#undef U32
#undef I64
#undef U64
#undef BITS
#undef FUNNEL
#undef SUMS
#undef LANES
#undef SIMD
#undef EITHER
#undef LOAD
#undef STORE
}  // namespace bits
}  // namespace host
using namespace host::bits;
