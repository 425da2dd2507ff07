// What nvcc gives a kernel and NVRTC does not. It comes before a user's code, and must compile as C++11.
// A name that the kernel defines too is taken out by prelude.py, so each has a line to itself.
// CuPy first compiles it alone, and then a function must say that it is `__device__`.
// A template's parameters end in `_`, since options such as -DN=16 apply here too.
#ifndef TH2ATEN_PRELUDE_H
#define TH2ATEN_PRELUDE_H

// With the types that CUDA's own <cuda/std/cstdint> gives them under NVRTC.
using int8_t = signed char;
using int16_t = short;
using int32_t = int;
using int64_t = long long;
using intptr_t = long long;
using uint8_t = unsigned char;
using uint16_t = unsigned short;
using uint32_t = unsigned;
using uint64_t = unsigned long long;
using uintptr_t = unsigned long long;
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;
using ssize_t = ptrdiff_t;

#define INT8_MIN (-128)
#define INT8_MAX 127
#define UINT8_MAX 255
#define INT16_MIN (-32768)
#define INT16_MAX 32767
#define UINT16_MAX 65535
#define INT32_MIN (-2147483647 - 1)
#define INT32_MAX 2147483647
#define UINT32_MAX 4294967295u
#define INT64_MIN (-9223372036854775807ll - 1)
#define INT64_MAX 9223372036854775807ll
#define UINT64_MAX 18446744073709551615ull
#define SIZE_MAX (~size_t(0))
#define INT32_C(n) n
#define UINT32_C(n) n##u
#define INT64_C(n) n##ll
#define UINT64_C(n) n##ull

#define CHAR_BIT 8
#define CHAR_MIN (-128)
#define CHAR_MAX 127
#define SCHAR_MIN (-128)
#define SCHAR_MAX 127
#define UCHAR_MAX 255
#define SHRT_MIN (-32768)
#define SHRT_MAX 32767
#define USHRT_MAX 65535
#define INT_MIN (-2147483647 - 1)
#define INT_MAX 2147483647
#define UINT_MAX 4294967295u
#define LONG_MIN (-long(~0ul >> 1) - 1)
#define LONG_MAX long(~0ul >> 1)
#define ULONG_MAX (~0ul)
#define LLONG_MIN (-9223372036854775807ll - 1)
#define LLONG_MAX 9223372036854775807ll
#define ULLONG_MAX 18446744073709551615ull

#define FLT_MAX 3.40282347e+38f
#define FLT_MIN 1.17549435e-38f
#define FLT_EPSILON 1.19209290e-7f
#define FLT_MANT_DIG 24
#define DBL_MAX 1.7976931348623157e+308
#define DBL_MIN 2.2250738585072014e-308
#define DBL_EPSILON 2.2204460492503131e-16
#define DBL_MANT_DIG 53

// What the C library's macros expand to, in text that g++ has preprocessed.
#define __null 0
#define __builtin_inff() __builtin_bit_cast(float, 0x7f800000)
#define __builtin_inf() __builtin_bit_cast(double, 0x7ffll << 52)
#define __builtin_huge_valf() __builtin_inff()
#define __builtin_huge_val() __builtin_inf()
#define __builtin_nanf(payload) __builtin_bit_cast(float, 0x7fc00000)
#define __builtin_nan(payload) __builtin_bit_cast(double, 0xfffll << 51)
#define __builtin_offsetof(T, member) ((size_t)__INTADDR__(&((T*)0)->member))

#define offsetof(T, member) __builtin_offsetof(T, member)
#define INFINITY __builtin_inff()
#define NAN __builtin_nanf("")
#define HUGE_VALF __builtin_inff()
#define HUGE_VAL __builtin_inf()
#define M_E 2.718281828459045
#define M_LOG2E 1.4426950408889634
#define M_LOG10E 0.4342944819032518
#define M_LN2 0.6931471805599453
#define M_LN10 2.302585092994046
#define M_PI 3.141592653589793
#define M_PI_2 1.5707963267948966
#define M_PI_4 0.7853981633974483
#define M_1_PI 0.3183098861837907
#define M_2_PI 0.6366197723675814
#define M_2_SQRTPI 1.1283791670955126
#define M_SQRT2 1.4142135623730951
#define M_SQRT1_2 0.7071067811865476
#define RAND_MAX 2147483647
#define CUDA_VERSION CUDART_VERSION

// Maths on mixed types. Only a call that NVRTC would refuse gets here, so no other changes its
// meaning. These templates are variadic, so that any of the kernel's own is a better match.
namespace th2aten_mixed {

template <class T_> __device__ T_ value();
template <bool> struct If {};
template <> struct If<true> { using type = void; };

// A type after C's promotions, if it is a number. CuPy's 16-bit floats are classes that become floats.
template <class T_, class Promoted = decltype(+value<T_>()), class = decltype(value<Promoted>() * 1.0),
          class = typename If<(!__is_class(T_) || sizeof(T_) == 2) && !__is_class(Promoted)>::type>
__device__ Promoted number(T_);
template <class T_> __device__ auto common(T_ x) -> decltype(number(x));
template <class A_, class B_> __device__ auto common(A_ a, B_ b) -> decltype(number(a) + number(b));

// As in C++'s <cmath>, an integer counts as a double.
template <class T_> struct Real { using type = double; };
template <> struct Real<float> { using type = float; };
template <class T_> __device__ auto real(T_ x) -> typename Real<decltype(number(x))>::type;
template <class A_, class B_> __device__ auto real(A_ a, B_ b) -> decltype(real(a) + real(b));
template <class A_, class B_, class C_> __device__ auto real(A_ a, B_ b, C_ c) -> decltype(real(a, b) + real(c));

}  // namespace th2aten_mixed

#define TH2ATEN_MIXED(name, rule) \
  namespace th2aten_mixed { \
  template <class... T_> __device__ auto name##_takes(int) -> decltype(::name(value<T_>()...), char()); \
  template <class... T_> __device__ int name##_takes(long); \
  } \
  template <class... T_, class Type = decltype(th2aten_mixed::rule(th2aten_mixed::value<T_>()...)), \
            class = typename th2aten_mixed::If<sizeof(th2aten_mixed::name##_takes<T_...>(0)) != 1>::type> \
  __device__ auto name(T_... x) -> decltype(::name(Type(x)...)) { return ::name(Type(x)...); }
#define TH2ATEN_REAL(a, b, c, d) \
  TH2ATEN_MIXED(a, real) TH2ATEN_MIXED(b, real) TH2ATEN_MIXED(c, real) TH2ATEN_MIXED(d, real)
TH2ATEN_MIXED(min, common) TH2ATEN_MIXED(max, common)
TH2ATEN_REAL(exp, exp2, expm1, pow) TH2ATEN_REAL(log, log2, log10, log1p)
TH2ATEN_REAL(sqrt, cbrt, hypot, fabs) TH2ATEN_REAL(sin, cos, tan, atan2)
TH2ATEN_REAL(asin, acos, atan, sinh) TH2ATEN_REAL(cosh, tanh, asinh, acosh)
TH2ATEN_REAL(atanh, erf, erfc, lgamma) TH2ATEN_REAL(tgamma, logb, floor, ceil)
TH2ATEN_REAL(trunc, round, rint, nearbyint) TH2ATEN_REAL(fmin, fmax, fmod, fdim)
TH2ATEN_REAL(copysign, nextafter, remainder, fma) TH2ATEN_REAL(isnan, isinf, isfinite, signbit)
TH2ATEN_REAL(lrint, llrint, lround, llround)
#undef TH2ATEN_MIXED
#undef TH2ATEN_REAL

namespace th2aten_std {
using int8_t = signed char; using int16_t = short; using int32_t = int; using int64_t = long long;
using uint8_t = unsigned char; using uint16_t = unsigned short; using uint32_t = unsigned;
using uint64_t = unsigned long long; using intptr_t = int64_t; using uintptr_t = uint64_t;
}
#include "../../cuda/include/std_names.h"
#include "../../cuda/include/cub_operators.h"

#endif
