// Philox4x32-10 (Salmon, Moraes, Dror and Shaw, 2011): random bits as a pure function of a
// key and a counter. There is no state to share, so any thread can make any part of the stream.
#pragma once
#include "types.cuh"

using Block = Pack<u32, 4>;

__device__ inline Block philox_round(Block c, u32 k0, u32 k1) {
  const u32 A = 0xD2511F53, B = 0xCD9E8D57;  // __umulhi is the high half of a 64-bit product
  return {__umulhi(B, c[2]) ^ c[1] ^ k0, B * c[2], __umulhi(A, c[0]) ^ c[3] ^ k1, A * c[0]};
}

__device__ inline Block philox(Block counter, u32 k0, u32 k1) {
#pragma unroll
  for (int round = 0; round < 10; round++, k0 += 0x9E3779B9, k1 += 0xBB67AE85)
    counter = philox_round(counter, k0, k1);
  return counter;
}

// The counter is laid out as in cuRAND and torch: 2^64 subsequences, and a place in each.
struct Philox {
  u64 seed, offset;  // the offset counts 32-bit words, four to a draw

  __device__ Block block(u64 subsequence, u64 draw) const {
    u64 place = offset / 4 + draw;
    Block counter{u32(place), u32(place >> 32), u32(subsequence), u32(subsequence >> 32)};
    return philox(counter, u32(seed), u32(seed >> 32));
  }

  // One draw of all subsequences, read as a row of words: word w is in subsequence w / 4.
  // Gives N words from `first` on. N is a power of two, and `first` a multiple of it.
  template <int N>
  __device__ Pack<u32, N> words(u64 first, u64 draw) const {
    Pack<u32, N> out;
    if constexpr (N >= 4) {
      for (int b = 0; b < N / 4; b++) {
        Block w = block(first / 4 + b, draw);
        for (int k = 0; k < 4; k++) out[4 * b + k] = w[k];
      }
    } else {
      // Selects, because w[first % 4] would move w from registers to memory.
      Block w = block(first / 4, draw);
      u32 even = first & 2 ? w[2] : w[0], odd = first & 2 ? w[3] : w[1];
      if constexpr (N == 2) out = {even, odd};
      else out = {first & 1 ? odd : even};
    }
    return out;
  }
};
