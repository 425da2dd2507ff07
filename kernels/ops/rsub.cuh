#pragma once
#include "types.cuh"

// other - alpha * x
template <class T>
__device__ T rsub_op(T x, Math<T> other, Math<T> alpha) {
  if constexpr (same<Math<T>, float> || same<T, double>)
    return T(fma(-alpha, Math<T>(x), other));  // fused, so the product is not rounded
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
