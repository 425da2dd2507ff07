// CUDA's maths functions, on top of C's.
//
// What is added here is a template, so that a plain function of the same name wins over it: the
// kernel's own, or one that only some C libraries have (exp10f, j0f).
#pragma once
#include <fenv.h>
#include <math.h>

#include "exp.h"
#include "rounding.h"

// zig's math.h declares these even where the C library is too old to have them.
#define rsqrt cuda_rsqrt
#define rsqrtf cuda_rsqrtf
#define sinpi cuda_sinpi
#define sinpif cuda_sinpif
#define cospi cuda_cospi
#define cospif cuda_cospif

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")
#define CUDART_INF __builtin_inf()
#define CUDART_NAN __builtin_nan("")

// C's own conversions are CUDA's rules: int against unsigned compares as unsigned. A NaN loses.
template <class A, class B> auto min(A a, B b) { return b < a || a != a ? +b : +a; }
template <class A, class B> auto max(A a, B b) { return b > a || a != a ? +b : +a; }
// These are a better match than std::min and std::max, as CUDA's are.
template <class = void> float min(float a, float b) { return min<float, float>(a, b); }
template <class = void> float max(float a, float b) { return max<float, float>(a, b); }
template <class = void> double min(double a, double b) { return min<double, double>(a, b); }
template <class = void> double max(double a, double b) { return max<double, double>(a, b); }
template <class T> auto abs(T x) { return x <= 0 ? 0 - x : +x; }

// CUDA overloads C's functions for float.
#define ONE(name) template <class = void> auto name(float x) { return name##f(x); }
#define TWO(name) template <class = void> float name(float x, float y) { return name##f(x, y); } \
  template <class A, class B, class T = host::Real<decltype(A() + B())>> T name(A x, B y) { \
    return name(T(x), T(y)); \
  }
ONE(exp) ONE(exp2) ONE(expm1) ONE(log) ONE(log2) ONE(log10) ONE(log1p) ONE(sqrt) ONE(cbrt)
ONE(sin) ONE(cos) ONE(tan) ONE(asin) ONE(acos) ONE(atan) ONE(sinh) ONE(cosh) ONE(tanh)
ONE(asinh) ONE(acosh) ONE(atanh) ONE(erf) ONE(erfc) ONE(lgamma) ONE(tgamma) ONE(logb)
ONE(fabs) ONE(floor) ONE(ceil) ONE(trunc) ONE(round) ONE(rint) ONE(nearbyint)
namespace host {
// The type of a function of T...: float for floats of up to 32 bits, else double.
template <class... T> using Real = decltype((::sqrt(T()) + ...));
}
TWO(pow) TWO(fmin) TWO(fmax) TWO(fmod) TWO(atan2) TWO(hypot) TWO(copysign)
TWO(fdim) TWO(nextafter) TWO(remainder)
#undef ONE
#undef TWO
template <class = void> float fma(float x, float y, float z) { return fmaf(x, y, z); }
template <class A, class B, class C, class T = host::Real<decltype(A() + B() + C())>>
T fma(A x, B y, C z) { return fma(T(x), T(y), T(z)); }
// An exponent that no int holds makes the power a double.
#define POWER(T) template <class = void> double pow(float x, T n) { return pow(double(x), double(n)); }
POWER(unsigned) POWER(long) POWER(unsigned long) POWER(long long) POWER(unsigned long long)
#undef POWER
template <class = void> float ldexp(float x, int n) { return ldexpf(x, n); }
template <class = void> float scalbn(float x, int n) { return scalbnf(x, n); }
template <class = void> float scalbln(float x, long n) { return scalblnf(x, n); }

#undef isnan
#undef isinf
#undef isfinite
#undef signbit
template <class T> bool isnan(T x) { return __builtin_isnan(x * 1.0f); }
template <class T> bool isinf(T x) { return __builtin_isinf(x * 1.0f); }
template <class T> bool isfinite(T x) { return __builtin_isfinite(x * 1.0f); }
template <class T> bool signbit(T x) { return __builtin_signbit(x * 1.0f); }

namespace host {

// f(x, y, z) under another rounding mode. `volatile` keeps the work between the two switches.
template <class To, class From>
To rounded(int mode, To f(From, From, From), From x, From y, From z) {
  if (mode == FE_TONEAREST) return f(x, y, z);
  volatile From in[] = {x, y, z};
  fesetround(mode);
  volatile To out = f(in[0], in[1], in[2]);
  fesetround(FE_TONEAREST);
  return out;
}

// The functions that C lacks, in double. Their float versions round these.
namespace doubles {
constexpr double PI = 3.14159265358979324, HALF_ROOT_PI = 0.88622692545275801;
constexpr double ROOT_2 = 1.41421356237309505;

inline double exp10(double x) { return pow(10.0, x); }
inline double rcbrt(double x) { return 1 / cbrt(x); }
inline double rhypot(double x, double y) { return 1 / hypot(x, y); }
inline double norm3d(double x, double y, double z) { return hypot(hypot(x, y), z); }
inline double norm4d(double x, double y, double z, double w) { return hypot(norm3d(x, y, z), w); }
inline double rnorm3d(double x, double y, double z) { return 1 / norm3d(x, y, z); }
inline double rnorm4d(double x, double y, double z, double w) { return 1 / norm4d(x, y, z, w); }
inline double cospi(double x) { return sin(PI * (0.5 - fabs(remainder(x, 2.0)))); }
inline double sinpi(double x) {
  double turn = remainder(x, 2.0), size = fmin(fabs(turn), 1 - fabs(turn));
  return copysign(sin(PI * size), size == 0 ? x : turn);
}

inline double erfcx(double x) {
  if (x < -27) return CUDART_INF;
  if (x < 25) return exp(x * x) * erfc(x) * (1 + fma(x, x, -(x * x)));  // what x * x rounded off
  double fraction = x;  // Laplace's continued fraction
  for (int k = 8; k > 0; k--) fraction = x + 0.5 * k / fraction;
  return 0.5 / HALF_ROOT_PI / fraction;
}

// The inverses take Newton's steps: on erf in the middle, on the log of erfc in the tails.
inline double erfcinv(double y);
inline double erfinv(double y) {
  if (fabs(y) > 0.5) return copysign(erfcinv(1 - fabs(y)), y);
  double x = y * HALF_ROOT_PI;
  for (int k = 0; k < 4; k++) x -= (erf(x) - y) * HALF_ROOT_PI * exp(x * x);
  return x;
}
inline double erfcinv(double y) {
  if (y > 1.5) return -erfcinv(2 - y);
  if (y >= 0.5) return erfinv(1 - y);
  double target = log(y), x = sqrt(-target);
  for (int k = 0; k < 5 && y > 0; k++) {
    double scaled = erfcx(x);
    x += (log(scaled) - x * x - target) * HALF_ROOT_PI * scaled;
  }
  return x;
}
inline double normcdf(double x) { return erfc(x * (-ROOT_2 / 2)) / 2; }
inline double normcdfinv(double p) { return 0 - ROOT_2 * erfcinv(2 * p); }

inline double bessel_i(int order, double x) {  // the power series: no term cancels another
  double term = order ? x / 2 : 1, sum = term;
  for (int k = 1; fabs(term) > fabs(sum) * 1e-17; k++)
    sum += term *= x / 2 / k * (x / 2 / (k + order));
  return x != x ? x : sum;
}
inline double cyl_bessel_i0(double x) { return bessel_i(0, x); }
inline double cyl_bessel_i1(double x) { return bessel_i(1, x); }

// Every C library has these, but not every math.h declares them.
#if defined(_WIN32) || defined(__APPLE__)
#define FROM_C(name, ...) double name(__VA_ARGS__) asm("_" #name);
#else
#define FROM_C(name, ...) double name(__VA_ARGS__) asm(#name);
#endif
FROM_C(j0, double) FROM_C(j1, double) FROM_C(jn, int, double)
FROM_C(y0, double) FROM_C(y1, double) FROM_C(yn, int, double)
#undef FROM_C
}  // namespace doubles

// A namespace of their own leaves these names free for a kernel.
namespace maths {

#define OURS(name) \
  template <class... T> auto name(T... x) -> decltype(Real<T...>(doubles::name(x...))) { \
    return doubles::name(x...); \
  } \
  template <class... T> auto name##f(T... x) -> decltype(float(doubles::name(x...))) { \
    return doubles::name(double(float(x))...); \
  }
OURS(exp10) OURS(rcbrt) OURS(rhypot) OURS(norm3d) OURS(norm4d) OURS(rnorm3d) OURS(rnorm4d)
OURS(sinpi) OURS(cospi) OURS(erfcx) OURS(erfinv) OURS(erfcinv) OURS(normcdf) OURS(normcdfinv)
OURS(cyl_bessel_i0) OURS(cyl_bessel_i1) OURS(j0) OURS(j1) OURS(y0) OURS(y1)
#undef OURS

#define FUNCTION template <class = void>
#define ORDER(name, is_nan) \
  template <class T> Real<T> cuda_##name(int n, T x) { \
    return is_nan ? CUDART_NAN : doubles::name(n, x); \
  } \
  FUNCTION float cuda_##name##f(int n, float x) { return cuda_##name(n, x); }
ORDER(jn, n < 0 || (n > 1 && x == 0)) ORDER(yn, n < 0)
#undef ORDER
#define jn cuda_jn
#define jnf cuda_jnf
#define yn cuda_yn
#define ynf cuda_ynf

// C leaves these open where the result does not fit its type.
#define WHOLE(name, To, value) \
  template <class T> To cuda_##name(T x) { return value; } \
  FUNCTION To cuda_##name##f(float x) { return cuda_##name(x); }
WHOLE(lrint, long, saturated<long>(rint(x))) WHOLE(llrint, long long, saturated<long long>(rint(x)))
WHOLE(lround, long, saturated<long>(round(x)))
WHOLE(llround, long long, saturated<long long>(round(x)))
WHOLE(ilogb, int, saturated<int>(logb(double(x))))
#undef WHOLE
#define lrint cuda_lrint
#define lrintf cuda_lrintf
#define llrint cuda_llrint
#define llrintf cuda_llrintf
#define lround cuda_lround
#define lroundf cuda_lroundf
#define llround cuda_llround
#define llroundf cuda_llroundf
#define ilogb cuda_ilogb
#define ilogbf cuda_ilogbf

FUNCTION float rsqrtf(float x) { return 1 / sqrtf(x); }
template <class T> Real<T> rsqrt(T x) { return 1 / sqrt(x); }
FUNCTION float fdividef(float x, float y) { return x / y; }

template <class T> HOST_INLINE Real<T> norm(int n, const T* x) {
  double length = 0;
  for (int k = 0; k < n; k++) length = hypot(length, double(x[k]));
  return length;
}
template <class T> HOST_INLINE Real<T> rnorm(int n, const T* x) { return 1 / norm(n, x); }
FUNCTION HOST_INLINE float normf(int n, const float* x) { return norm(n, x); }
FUNCTION HOST_INLINE float rnormf(int n, const float* x) { return rnorm(n, x); }

#define EXTREMES(prefix, T) \
  FUNCTION T prefix##min(T a, T b) { return min(a, b); } \
  FUNCTION T prefix##max(T a, T b) { return max(a, b); }
EXTREMES(u, unsigned) EXTREMES(ll, long long) EXTREMES(ull, unsigned long long)
#undef EXTREMES
FUNCTION long labs(long x) { return ::abs(x); }
FUNCTION long long llabs(long long x) { return ::abs(x); }

// Results through pointers are stored here, where a stray one is caught, and not by the C library.
#define THROUGH_POINTERS(T, f) \
  FUNCTION HOST_INLINE void cuda_sincos##f(T x, T* s, T* c) { *s = sin(x), *c = cos(x); } \
  FUNCTION HOST_INLINE void sincospi##f(T x, T* s, T* c) { *s = sinpi(x), *c = cospi(x); } \
  FUNCTION HOST_INLINE T cuda_frexp##f(T x, int* power) { STORING(int, power, frexp(x, &own)); } \
  FUNCTION HOST_INLINE T cuda_modf##f(T x, T* whole) { STORING(double, whole, modf(x, &own)); } \
  FUNCTION HOST_INLINE T cuda_remquo##f(T x, T y, int* n) { STORING(int, n, remquo(x, y, &own)); }
#define STORING(Own, pointer, call) Own own = 0; x = call; *pointer = own; return x
THROUGH_POINTERS(double, ) THROUGH_POINTERS(float, ) THROUGH_POINTERS(float, f)
#undef THROUGH_POINTERS
#undef STORING
template <class T> HOST_INLINE Real<T> cuda_frexp(T x, int* power) {
  return cuda_frexp(Real<T>(x), power);
}
template <class A, class B> HOST_INLINE double cuda_remquo(A x, B y, int* n) {
  return cuda_remquo(double(x), double(y), n);
}
#define sincos cuda_sincos
#define sincosf cuda_sincosf
#define frexp cuda_frexp
#define frexpf cuda_frexpf
#define modf cuda_modf
#define modff cuda_modff
#define remquo cuda_remquo
#define remquof cuda_remquof

// The fast intrinsics have the hardware's special values here, but not its rounding errors.
// Most are macros, because C libraries use the same names for their insides.
#define __expf expf
#define __exp10f exp10f
#define __logf logf
#define __log2f log2f
#define __log10f log10f
#define __sinf sinf
#define __cosf cosf
#define __tanf tanf
#define __tanhf tanhf
#define __sincosf sincosf
#define __powf cuda_fast_powf
FUNCTION float __powf(float x, float y) { return exp2(y * log2(double(x))); }  // NaN for x < 0
FUNCTION float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f ? x * (0 / y) : x / y; }
FUNCTION float __saturatef(float x) { return x > 1 ? 1 : x > 0 ? x : 0; }
FUNCTION float __frsqrt_rn(float x) { return 1 / sqrt(double(x)); }

// Each of these comes in four roundings: _rn to nearest, _rz to zero, _ru up and _rd down.
#define MODE(name, mode, To, From, f) \
  FUNCTION To name(From x, From y = 0, From z = 0) { return rounded<To, From>(mode, f, x, y, z); }
#define MODES(name, To, From, value) \
  FUNCTION To name##_(From x, From y, From z) { return value; } \
  MODE(name##_rn, FE_TONEAREST, To, From, name##_) MODE(name##_ru, FE_UPWARD, To, From, name##_) \
  MODE(name##_rz, FE_TOWARDZERO, To, From, name##_) MODE(name##_rd, FE_DOWNWARD, To, From, name##_)
#define ARITHMETIC(T, f) \
  MODES(__##f##add, T, T, x + y) MODES(__##f##sub, T, T, x - y) MODES(__##f##mul, T, T, x * y) \
  MODES(__##f##div, T, T, x / y) MODES(__##f##rcp, T, T, 1 / x) MODES(__##f##sqrt, T, T, sqrt(x))
ARITHMETIC(float, f) MODES(__fmaf, float, float, fma(x, y, z))
ARITHMETIC(double, d) MODES(__fma, double, double, fma(x, y, z))
MODES(__double2float, float, double, x)
MODES(__int2float, float, int, x) MODES(__uint2float, float, unsigned, x)
MODES(__ll2float, float, long long, x) MODES(__ull2float, float, unsigned long long, x)
MODES(__ll2double, double, long long, x)
MODES(__ull2double, double, unsigned long long, fabs(double(x)))  // clang rounds 0 down to -0
FUNCTION double __int2double_rn(int x) { return x; }
FUNCTION double __uint2double_rn(unsigned x) { return x; }

#define TO_INTEGER(name, To, From) \
  FUNCTION To name##_rn(From x) { return saturated<To>(rint(x)); } \
  FUNCTION To name##_rz(From x) { return saturated<To>(x); } \
  FUNCTION To name##_ru(From x) { return saturated<To>(ceil(x)); } \
  FUNCTION To name##_rd(From x) { return saturated<To>(floor(x)); }
#define TO_INTEGERS(T) \
  TO_INTEGER(__##T##2int, int, T) TO_INTEGER(__##T##2uint, unsigned, T) \
  TO_INTEGER(__##T##2ll, long long, T) TO_INTEGER(__##T##2ull, unsigned long long, T)
TO_INTEGERS(float) TO_INTEGERS(double)
#undef MODE
#undef MODES
#undef ARITHMETIC
#undef TO_INTEGER
#undef TO_INTEGERS
#undef FUNCTION

}  // namespace maths
}  // namespace host
using namespace host::maths;
