#pragma once
#include "types.cuh"

// Values are compared, never bits: -0 equals +0, and NaN equals nothing.
template <class T>
__device__ bool equal_op(T a, T b) {
  return Math<T>(a) == Math<T>(b);
}

template <class T>
struct Same {
  __device__ bool operator()(T a, T b) const { return equal_op(a, b); }
};
