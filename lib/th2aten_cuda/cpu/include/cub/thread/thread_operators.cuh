// The operators that CUB's reductions and scans take.
#pragma once
#include <cub_operators.h>
#include <cuda/functional>
#include "../util_type.cuh"

namespace cub {

// Of equal values, the one with the lower key wins.
#define HOST_OPERATOR(name, better) \
  struct name { \
    template <class Pair> Pair operator()(const Pair& a, const Pair& b) const { \
      return b.value better a.value || (b.value == a.value && b.key < a.key) ? b : a; \
    } \
  };
HOST_OPERATOR(ArgMin, <) HOST_OPERATOR(ArgMax, >)
#undef HOST_OPERATOR

}  // namespace cub
