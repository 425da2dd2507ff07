// Philox behind an interface like cuRAND's, which the historical samplers were written to:
// each thread sets up a state for its subsequence, and then draws from it.
#pragma once
#include "philox.cuh"

struct PhiloxState {
  Philox rng;
  u64 subsequence, draw = 0;
  int used;     // an offset may point into the middle of a block,
  Block ready;  // so the state always holds one block ahead

  __device__ PhiloxState(Philox rng, u64 subsequence)
      : rng(rng), subsequence(subsequence), used(rng.offset % 4),
        ready(rng.block(subsequence, 0)) {}

  __device__ u32 next() {
    u32 word = used == 0 ? ready[0] : used == 1 ? ready[1] : used == 2 ? ready[2] : ready[3];
    if (++used == 4) used = 0, ready = rng.block(subsequence, ++draw);
    return word;
  }

  __device__ Block next4() {
    Block a = ready, b = ready = rng.block(subsequence, ++draw);
    if (used == 0) return a;
    if (used == 1) return {a[1], a[2], a[3], b[0]};
    if (used == 2) return {a[2], a[3], b[0], b[1]};
    return {a[3], b[0], b[1], b[2]};
  }
};

// Uniforms in (0, 1]. A float has 24 bits, so the top 128 words round to exactly 1.
__device__ inline float uniform(u32 word) { return word * 0x1p-32f + 0x1p-33f; }

__device__ inline double uniform(u32 low, u32 high) {
  return (low ^ u64(high) << 21) * 0x1p-53 + 0x1p-54;
}
