// Prefix sums over a tile or a coalesced group, and the operations that they and reduce take.
#pragma once
#include "../cooperative_groups.h"

namespace cooperative_groups {

#define OPERATION(name, value) \
  template <class T> struct name { T operator()(T a, T b) const { return value; } };
OPERATION(plus, a + b) OPERATION(less, b < a ? b : a) OPERATION(greater, a < b ? b : a)
OPERATION(bit_and, a & b) OPERATION(bit_or, a | b) OPERATION(bit_xor, a ^ b)
#undef OPERATION

template <class T, class F = plus<T>>
HOST_INLINE T inclusive_scan(const coalesced_group& group, T x, F f = {}) {
  for (unsigned by = 1; by < group.size(); by *= 2) {
    T before = group.shfl_up(x, by);
    if (by <= group.thread_rank()) x = f(x, before);
  }
  return x;
}

template <class T, class F = plus<T>>
HOST_INLINE T exclusive_scan(const coalesced_group& group, T x, F f = {}) {
  x = group.shfl_up(inclusive_scan(group, x, f), 1);
  return group.thread_rank() ? x : T{};
}

}  // namespace cooperative_groups
