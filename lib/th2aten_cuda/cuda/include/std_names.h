// The C library's names under std::, which nvcc gives every kernel. It must compile as C++11.
// They come by way of a namespace of their own, so that a kernel's own std::exp wins.
// In this folder a template's parameters end in `_`, since kernels make macros of T and N.
#pragma once

namespace th2aten_std {
#define TH2ATEN_BOTH(name) using ::name; using ::name##f;
#define TH2ATEN_FOUR(a, b, c, d) TH2ATEN_BOTH(a) TH2ATEN_BOTH(b) TH2ATEN_BOTH(c) TH2ATEN_BOTH(d)
TH2ATEN_FOUR(exp, exp2, expm1, pow) TH2ATEN_FOUR(log, log2, log10, log1p)
TH2ATEN_FOUR(sqrt, cbrt, hypot, fabs) TH2ATEN_FOUR(sin, cos, tan, atan2)
TH2ATEN_FOUR(asin, acos, atan, sinh) TH2ATEN_FOUR(cosh, tanh, asinh, acosh)
TH2ATEN_FOUR(atanh, erf, erfc, lgamma) TH2ATEN_FOUR(tgamma, logb, floor, ceil)
TH2ATEN_FOUR(trunc, round, rint, nearbyint) TH2ATEN_FOUR(fmin, fmax, fmod, fdim)
TH2ATEN_FOUR(copysign, nextafter, remainder, fma) TH2ATEN_BOTH(ldexp) TH2ATEN_BOTH(scalbn)
#undef TH2ATEN_BOTH
#undef TH2ATEN_FOUR
using ::ilogb; using ::lrint; using ::llrint; using ::lround; using ::llround;
using ::frexp; using ::modf; using ::remquo; using ::abs; using ::labs; using ::llabs;
using ::isnan; using ::isinf; using ::isfinite; using ::signbit;
using ::printf; using ::memcpy; using ::memset; using ::clock;
using ::size_t; using ::ptrdiff_t; using ::clock_t;
using nullptr_t = decltype(nullptr);
}  // namespace th2aten_std

namespace std {
using namespace th2aten_std;
}
