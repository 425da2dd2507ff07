#pragma once
#include "types.cuh"

// The 16-bit floats are widened to float, and the result is rounded once.
template <class T>
__device__ T exp_op(T x) {
  return T(exp(Math<T>(x)));
}

// e^(x + iy) = e^x (cos y + i sin y). The library's exp, which is slower, gets the rare values that
// overflow or are NaN. That call is out of line, to keep it out of the registers of the loop.
template <class T>
__device__ __noinline__ T careful_exp(T z) { return exp(z); }

template <template <class> class Complex, class T>
__device__ Complex<T> exp_op(Complex<T> z) {
  T size = exp(z.real()), sine, cosine;
  if (!isfinite(size + z.imag())) return careful_exp(z);
  sincos(z.imag(), &sine, &cosine);
  return {size * cosine, size * sine};
}

template <class T>
struct Exp {
  static constexpr bool TAKES_VECTORS = true;  // on a CPU, T may be a whole vector of floats
  __device__ T operator()(T x) const { return exp_op(x); }
};
