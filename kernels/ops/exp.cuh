#pragma once
#include "types.cuh"

// The 16-bit floats are widened to float, and the result is rounded once.
template <class T>
__device__ T exp_op(T x) {
  return T(exp(Math<T>(x)));
}

template <class T>
struct Exp {
  __device__ T operator()(T x) const { return exp_op(x); }
};
