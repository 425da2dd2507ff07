// A reduction over a tile or a coalesced group. Every member gets the result.
#pragma once
#include "scan.h"

namespace cooperative_groups {

template <unsigned Size, class Parent, class T, class F>
HOST_INLINE T reduce(const thread_block_tile<Size, Parent>& tile, T x, F f) {
  for (unsigned bit = Size / 2; bit; bit /= 2) x = f(x, tile.shfl_xor(x, bit));
  return x;
}

template <class T, class F> HOST_INLINE T reduce(const coalesced_group& group, T x, F f) {
  return group.shfl(inclusive_scan(group, x, f), group.size() - 1);
}

}  // namespace cooperative_groups
