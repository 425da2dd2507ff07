#pragma once
#include "types.cuh"

// The whole product, as in torch: even with alpha = 1, an infinite part makes the other part NaN.
template <class T>
__device__ T complex_rsub(T x, T other, T alpha) {
  return T(fma(alpha.imag(), x.imag(), fma(-alpha.real(), x.real(), other.real())),
           fma(-alpha.imag(), x.real(), fma(-alpha.real(), x.imag(), other.imag())));
}

// other - alpha * x
template <class T>
__device__ T rsub_op(T x, Math<T> other, Math<T> alpha) {
  if constexpr (same<Math<T>, float> || same<T, double>)
    return T(fma(-alpha, Math<T>(x), other));  // fused, so the product is not rounded
  else if constexpr (is_complex<T>)
    return complex_rsub(x, other, alpha);
  else
    return T(u64(other) - u64(alpha) * u64(x));  // unsigned, where wrapping around is defined
}

template <class T>
struct Rsub {
  Math<T> alpha;
  __device__ T operator()(T other, T x) const { return rsub_op<T>(x, other, alpha); }
};

// A number travels as a kernel argument, in Math<T>: 70000 - half(60000) must not overflow.
template <class T>
struct RsubFromNumber {
  Math<T> other, alpha;
  __device__ T operator()(T x) const { return rsub_op<T>(x, other, alpha); }
};
