// The body of both cuda_fp16.h and cuda_bf16.h, which each define these and then include it:
//   HALF, HALF2          the type, and the type of a pair
//   WORD                 what the functions' names call it, as in __float2half
//   TO_BITS, FROM_BITS   its conversions from and to float, from half.cuh

#define PASTE_(a, b, c) a##b##c
#define PASTE(a, b, c) PASTE_(a, b, c)
#define NAMED(before, after) PASTE(before, WORD, after)

struct PASTE(HALF, _raw, ) { unsigned short x; };

struct HALF {
  unsigned short __x;
  HALF() = default;
  HALF(PASTE(HALF, _raw, ) raw) : __x(raw.x) {}
  HALF(float x) : __x(x != x ? 0x7fff : TO_BITS(x)) {}
  template <class T, class = decltype(double(T()))> HALF(T value) {
    double x = host::as_double(value);
    float near = x;
    __x = x != x ? 0x7fff : TO_BITS(host::rounded_to_odd(near, x - near));
  }
  template <class = void> HOST_INLINE void operator=(HALF other) volatile { __x = other.__x; }
  HOST_INLINE operator float() const { return FROM_BITS(__x); }
  HOST_INLINE operator float() const volatile { return FROM_BITS(__x); }
  template <class T, class = decltype(T() % 2)> HOST_INLINE operator T() const {  // an integer
    if constexpr (T(2) == 1) return FROM_BITS(__x) != 0;
    else return host::saturated<T>(FROM_BITS(__x));
  }
  explicit operator PASTE(HALF, _raw, )() const { return {__x}; }
};

struct alignas(4) HALF2 {
  HALF x, y;
  HALF2() = default;
  HALF2(HALF x, HALF y) : x(x), y(y) {}
};

// Conversions.
inline float NAMED(__, 2float)(HALF x) { return x; }
inline HALF NAMED(__float2, )(float x) { return x; }
inline HALF NAMED(__double2, )(double x) { return x; }
inline short NAMED(__, _as_short)(HALF x) { return x.__x; }
inline unsigned short NAMED(__, _as_ushort)(HALF x) { return x.__x; }
inline HALF NAMED(__ushort_as_, )(unsigned short bits) { return PASTE(HALF, _raw, ){bits}; }
inline HALF NAMED(__short_as_, )(short bits) { return NAMED(__ushort_as_, )(bits); }

namespace host {
inline HALF NAMED(directed_, )(double x, bool away_from_zero) {
  HALF near = x;
  double size = fabsf(near);
  near.__x += away_from_zero ? size < fabs(x) : -(size > fabs(x));
  return near;
}
}  // namespace host
#define DIRECTED(x, away) host::NAMED(directed_, )(host::as_double(x), away)
#define FROM(name, T) \
  inline HALF NAMED(__##name##2, _rn)(T x) { return x; } \
  inline HALF NAMED(__##name##2, _rz)(T x) { return DIRECTED(x, false); } \
  inline HALF NAMED(__##name##2, _ru)(T x) { return DIRECTED(x, x > 0); } \
  inline HALF NAMED(__##name##2, _rd)(T x) { return DIRECTED(x, x < 0); }
#define INTEGER(name, T) FROM(name, T) \
  inline T NAMED(__, 2##name##_rn)(HALF x) { return host::saturated<T>(rintf(x)); } \
  inline T NAMED(__, 2##name##_rz)(HALF x) { return host::saturated<T>(float(x)); } \
  inline T NAMED(__, 2##name##_ru)(HALF x) { return host::saturated<T>(ceilf(x)); } \
  inline T NAMED(__, 2##name##_rd)(HALF x) { return host::saturated<T>(floorf(x)); }
FROM(float, float) INTEGER(short, short) INTEGER(ushort, unsigned short) INTEGER(int, int)
INTEGER(uint, unsigned) INTEGER(ll, long long) INTEGER(ull, unsigned long long)

inline HALF2 NAMED(make_, 2)(HALF x, HALF y) { return {x, y}; }
inline HALF2 NAMED(__halves2, 2)(HALF x, HALF y) { return {x, y}; }
inline HALF2 NAMED(NAMED(__, 2), 2)(HALF x) { return {x, x}; }
inline HALF2 NAMED(__float2, 2_rn)(float x) { return {x, x}; }
inline HALF2 NAMED(__floats2, 2_rn)(float x, float y) { return {x, y}; }
inline HALF2 NAMED(__float22, 2_rn)(float2 pair) { return {pair.x, pair.y}; }
inline float2 NAMED(__, 22float2)(HALF2 pair) { return {pair.x, pair.y}; }
#define SIDE(side, member) \
  inline float __##side##2float(HALF2 a) { return a.member; } \
  inline HALF NAMED(__##side##2, )(HALF2 a) { return a.member; } \
  inline HALF2 NAMED(__##side##2, 2)(HALF2 a) { return {a.member, a.member}; } \
  inline HALF2 NAMED(__##side##s2, 2)(HALF2 a, HALF2 b) { return {a.member, b.member}; }
SIDE(low, x) SIDE(high, y)
inline HALF2 __lowhigh2highlow(HALF2 a) { return {a.y, a.x}; }

// Arithmetic. A float has enough bits that rounding its result again gives the nearest HALF.
#define UNARY(one, two, value) \
  inline HALF one(HALF h) { float a = h; return value; } \
  inline HALF2 two(HALF2 a) { return {one(a.x), one(a.y)}; }
#define BINARY(one, two, value) \
  inline HALF one(HALF g, HALF h) { float a = g, b = h; return value; } \
  inline HALF2 two(HALF2 a, HALF2 b) { return {one(a.x, b.x), one(a.y, b.y)}; }
#define FUSED(one, two, value) \
  inline HALF one(HALF a, HALF b, HALF c) { \
    double r = host::odd_sum(double(a) * double(b), double(c)); \
    return value; \
  } \
  inline HALF2 two(HALF2 a, HALF2 b, HALF2 c) { return {one(a.x, b.x, c.x), one(a.y, b.y, c.y)}; }
#define OPERATOR(op, name) \
  BINARY(operator op, operator op, a op b) BINARY(__h##name, __h##name##2, a op b) \
  BINARY(__h##name##_rn, __h##name##2_rn, a op b) \
  BINARY(__h##name##_sat, __h##name##2_sat, __saturatef(a op b)) \
  HOST_INLINE HALF& operator op##=(HALF& a, HALF b) { return a = a op b; } \
  HOST_INLINE HALF2& operator op##=(HALF2& a, HALF2 b) { return a = a op b; }
OPERATOR(+, add) OPERATOR(-, sub) OPERATOR(*, mul) OPERATOR(/, div)
inline HALF2 __h2div(HALF2 a, HALF2 b) { return a / b; }
HOST_INLINE HALF& operator++(HALF& a) { return a += 1.0f; }
HOST_INLINE HALF& operator--(HALF& a) { return a -= 1.0f; }
HOST_INLINE HALF operator++(HALF& a, int) { HALF old = a; return ++a, old; }
HOST_INLINE HALF operator--(HALF& a, int) { HALF old = a; return --a, old; }
UNARY(operator+, operator+, a) UNARY(operator-, operator-, -a)
UNARY(__hneg, __hneg2, -a) UNARY(__habs, __habs2, fabsf(a))
BINARY(__hmax, __hmax2, a == b ? (signbit(a) ? b : a) : max(a, b))  // +0 is above -0
BINARY(__hmin, __hmin2, a == b ? (signbit(a) ? a : b) : min(a, b))
BINARY(__hmax_nan, __hmax2_nan, a != a || b != b ? HALF(a + b) : __hmax(g, h))
BINARY(__hmin_nan, __hmin2_nan, a != a || b != b ? HALF(a + b) : __hmin(g, h))
FUSED(__hfma, __hfma2, r) FUSED(__hfma_relu, __hfma2_relu, r <= 0 ? 0 : r)
FUSED(__hfma_sat, __hfma2_sat, r > 1 ? 1 : r > 0 ? r : 0)

#define MATHS(name) UNARY(h##name, h2##name, name##f(a))
MATHS(exp) MATHS(exp2) MATHS(exp10) MATHS(log) MATHS(log2) MATHS(log10) MATHS(sqrt) MATHS(rsqrt)
MATHS(sin) MATHS(cos) MATHS(tanh) MATHS(floor) MATHS(ceil) MATHS(trunc) MATHS(rint)
UNARY(hrcp, h2rcp, 1 / a)

// Comparisons. On a pair, __hlt2 gives a pair of 1s and 0s, and __hblt2 whether both hold.
// With a u, as in __hltu, they also hold if either side is NaN.
#define TEST(name, holds) \
  inline bool __h##name(HALF g, HALF h) { float a = g, b = h; return holds; } \
  inline bool __hb##name##2(HALF2 a, HALF2 b) { \
    return __h##name(a.x, b.x) && __h##name(a.y, b.y); \
  } \
  inline HALF2 __h##name##2(HALF2 a, HALF2 b) { return {__h##name(a.x, b.x), __h##name(a.y, b.y)}; }
#define COMPARE(op, name, as_operator) \
  TEST(name, a op b && a == a && b == b) TEST(name##u, a op b || a != a || b != b) \
  inline bool operator op(HALF a, HALF b) { return __h##as_operator(a, b); } \
  inline bool operator op(HALF2 a, HALF2 b) { return __hb##as_operator##2(a, b); }
COMPARE(==, eq, eq) COMPARE(!=, ne, neu) COMPARE(<, lt, lt) COMPARE(<=, le, le)
COMPARE(>, gt, gt) COMPARE(>=, ge, ge)
inline bool __hisnan(HALF a) { return a != a; }
inline HALF2 __hisnan2(HALF2 a) { return __hneu2(a, a); }
inline int __hisinf(HALF a) { return isinf(float(a)) ? (a.__x >> 15 ? -1 : 1) : 0; }

HOST_INLINE HALF atomicAdd(HALF* at, HALF x) {
  return host::atomically(at, [=](HALF old) { return old + x; });
}
HOST_INLINE HALF2 atomicAdd(HALF2* at, HALF2 x) {
  return host::atomically(at, [=](HALF2 old) { return old + x; });
}

#undef HALF
#undef HALF2
#undef WORD
#undef TO_BITS
#undef FROM_BITS
#undef PASTE_
#undef PASTE
#undef NAMED
#undef DIRECTED
#undef FROM
#undef INTEGER
#undef SIDE
#undef UNARY
#undef BINARY
#undef FUSED
#undef OPERATOR
#undef MATHS
#undef TEST
#undef COMPARE
