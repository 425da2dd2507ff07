// CuPy's complex<T>: its names and its overloads, which never mix float with double.
// Infinities and NaN follow C's Annex G in exp, log, sqrt and abs, and the formulas elsewhere.
#pragma once

namespace thrust {

template <class T>
class alignas(2 * sizeof(T)) complex {
  T re, im;

 public:
  using value_type = T;
  complex() = default;
  HOST_INLINE complex(T re, T im = 0) : re(re), im(im) {}
  template <class U> HOST_INLINE complex(const complex<U>& z) : re(z.real()), im(z.imag()) {}

  HOST_INLINE T real() const { return re; }
  HOST_INLINE T imag() const { return im; }
  HOST_INLINE void real(T x) { re = x; }
  HOST_INLINE void imag(T y) { im = y; }
  HOST_INLINE complex& operator+=(complex z) { return *this = *this + z; }
  HOST_INLINE complex& operator-=(complex z) { return *this = *this - z; }
  HOST_INLINE complex& operator*=(complex z) { return *this = *this * z; }
  HOST_INLINE complex& operator/=(complex z) { return *this = *this / z; }
};

// Without these, the overloads below would hide the real functions.
using ::exp, ::log, ::sqrt, ::sin, ::cos, ::sinh, ::cosh, ::tanh, ::asinh, ::log1p, ::rint;
using ::isnan, ::isinf, ::isfinite;

#define Z complex<T>
#define FUNCTION template <class T> HOST_INLINE
FUNCTION T real(Z z) { return z.real(); }
FUNCTION T imag(Z z) { return z.imag(); }
FUNCTION T abs(Z z) { return hypot(real(z), imag(z)); }
FUNCTION T arg(Z z) { return atan2(imag(z), real(z)); }
FUNCTION T norm(Z z) { return real(z) * real(z) + imag(z) * imag(z); }
FUNCTION Z conj(Z z) { return {real(z), -imag(z)}; }
FUNCTION Z polar(T size, T angle = 0) { return {size * cos(angle), size * sin(angle)}; }
FUNCTION Z rint(Z z) { return {rint(real(z)), rint(imag(z))}; }
FUNCTION bool isnan(Z z) { return isnan(real(z)) || isnan(imag(z)); }
FUNCTION bool isinf(Z z) { return isinf(real(z)) || isinf(imag(z)); }
FUNCTION bool isfinite(Z z) { return isfinite(real(z)) && isfinite(imag(z)); }

FUNCTION Z operator+(Z z) { return z; }
FUNCTION Z operator-(Z z) { return {-real(z), -imag(z)}; }
FUNCTION Z operator+(Z a, Z b) { return {real(a) + real(b), imag(a) + imag(b)}; }
FUNCTION Z operator+(Z a, T b) { return {real(a) + b, imag(a)}; }
FUNCTION Z operator+(T a, Z b) { return b + a; }
FUNCTION Z operator-(Z a, Z b) { return a + -b; }
FUNCTION Z operator-(Z a, T b) { return a + -b; }
FUNCTION Z operator-(T a, Z b) { return a + -b; }
FUNCTION Z operator*(Z a, Z b) {
  return {real(a) * real(b) - imag(a) * imag(b), real(a) * imag(b) + imag(a) * real(b)};
}
FUNCTION Z operator*(Z a, T b) { return {real(a) * b, imag(a) * b}; }
FUNCTION Z operator*(T a, Z b) { return b * a; }
FUNCTION Z operator/(Z a, T b) { return {real(a) / b, imag(a) / b}; }
FUNCTION Z operator/(Z a, Z b) {
  T size = fmax(fabs(real(b)), fabs(imag(b)));  // taken out first, so that no square overflows
  return size == 0 ? a / size : a / size * conj(b / size) / norm(b / size);
}
FUNCTION Z operator/(T a, Z b) { return Z(a) / b; }
FUNCTION bool operator==(Z a, Z b) { return (real(a) == real(b)) & (imag(a) == imag(b)); }
FUNCTION bool operator==(Z a, T b) { return a == Z(b); }
FUNCTION bool operator==(T a, Z b) { return b == a; }
FUNCTION bool operator!=(Z a, Z b) { return !(a == b); }
FUNCTION bool operator!=(Z a, T b) { return !(a == b); }
FUNCTION bool operator!=(T a, Z b) { return !(a == b); }

// Ordered as in NumPy: by the real part, and then by the imaginary one.
#define ORDER(op, strictly) \
  FUNCTION bool operator op(Z a, Z b) { \
    if (real(a) == real(b)) return imag(a) op imag(b); \
    return real(a) strictly real(b) && !isnan(a) && !isnan(b); \
  } \
  FUNCTION bool operator op(Z a, T b) { return a op Z(b); } \
  FUNCTION bool operator op(T a, Z b) { return Z(a) op b; }
ORDER(<, <) ORDER(<=, <) ORDER(>, >) ORDER(>=, >)
#undef ORDER
FUNCTION Z min(Z a, Z b) { return isnan(a) || b < a ? b : a; }
FUNCTION Z max(Z a, Z b) { return isnan(a) || b > a ? b : a; }

FUNCTION Z exp(Z z) {
  T x = real(z), y = imag(z), size = exp(x);
  if (y == 0) return {size, y};
  if (isinf(x) && !isfinite(y)) return {size, x < 0 ? 0 : y - y};
  if (!isinf(size)) return polar(size, y);
  T root = exp(x / 4);  // a small cosine can bring the product back into range
  return polar(root, y) * root * root * root;
}
FUNCTION Z log(Z z) {
  double x = real(z), y = imag(z), size = hypot(x, y);
  return Z(size > 0.7 && size < 1.4 ? log1p((x - 1) * (x + 1) + y * y) / 2 : log(size), arg(z));
}
FUNCTION Z sqrt(Z z) {
  double x = real(z), y = imag(z), large = sqrt(fabs(x) / 2 + hypot(x / 2, y / 2));
  if (isinf(y) || large == 0) return Z(fabs(y), y);
  double small = fabs(y) / 2 / large;
  return x < 0 ? Z(small, copysign(large, y)) : Z(large, copysign(small, y));
}
FUNCTION Z log10(Z z) { return log(z) / T(M_LN10); }
FUNCTION Z log2(Z z) { return log(z) / T(M_LN2); }
FUNCTION Z log1p(Z z) { return log(z + T(1)); }
FUNCTION Z expm1(Z z) { return exp(z) - T(1); }
template <class T, class U> HOST_INLINE auto pow(Z a, complex<U> b) {
  using Wide = complex<decltype(T() * U())>;
  return a == T(0) ? Wide(b == U(0)) : exp(log(Wide(a)) * Wide(b));
}
template <class T, class U, class = decltype(T(U()))> HOST_INLINE auto pow(Z a, U b) {
  return pow(a, complex<decltype(T() * b)>(b));
}
template <class T, class U, class = decltype(T(U()))> HOST_INLINE auto pow(U a, Z b) {
  return pow(complex<decltype(T() * a)>(a), b);
}

FUNCTION Z times_i(Z z) { return {-imag(z), real(z)}; }
FUNCTION Z sinh(Z z) { return {sinh(real(z)) * cos(imag(z)), cosh(real(z)) * sin(imag(z))}; }
FUNCTION Z cosh(Z z) { return {cosh(real(z)) * cos(imag(z)), sinh(real(z)) * sin(imag(z))}; }
FUNCTION Z tanh(Z z) { return fabs(real(z)) > 40 ? Z(tanh(real(z))) : sinh(z) / cosh(z); }
FUNCTION Z sin(Z z) { return -times_i(sinh(times_i(z))); }
FUNCTION Z cos(Z z) { return cosh(times_i(z)); }
FUNCTION Z tan(Z z) { return -times_i(tanh(times_i(z))); }

// The inverses, as in Kahan's "Branch cuts for complex elementary functions" (1987).
FUNCTION Z asin(Z z) {
  Z a = sqrt(T(1) - z), b = sqrt(T(1) + z);
  return {atan2(real(z), real(a * b)), asinh(imag(conj(a) * b))};
}
FUNCTION Z acos(Z z) {
  Z a = sqrt(T(1) - z), b = sqrt(T(1) + z);
  return {2 * atan2(real(a), real(b)), asinh(imag(conj(b) * a))};
}
FUNCTION Z acosh(Z z) {
  Z a = sqrt(z - T(1)), b = sqrt(z + T(1));
  return {asinh(real(conj(a) * b)), 2 * atan2(imag(a), real(b))};
}
FUNCTION Z atanh(Z z) {
  double x = fabs(real(z)), y = imag(z), size = log1p(4 * x / ((1 - x) * (1 - x) + y * y)) / 4;
  return Z(copysign(T(size), real(z)), atan2(2 * y, (1 - x) * (1 + x) - y * y) / 2);
}
FUNCTION Z asinh(Z z) { return -times_i(asin(times_i(z))); }
FUNCTION Z atan(Z z) { return -times_i(atanh(times_i(z))); }
#undef FUNCTION
#undef Z

}  // namespace thrust

using thrust::complex, thrust::conj, thrust::real, thrust::imag, thrust::arg;
