// An element is 1 if a uniform U in [0, 1) is below p. The first 16 bits of U nearly always
// settle that, so one Philox block serves eight elements. On a tie, U gets 53 more bits.
#pragma once
#include "philox.cuh"

__device__ inline int half_word(u32 word, i64 i) { return i & 1 ? word >> 16 : word & 0xffff; }

// The definition, for the element with row-major index i.
__device__ inline bool bernoulli_op(Philox rng, i64 i, double p) {
  double rest = p * 65536 - half_word(rng.words<1>(i / 2, 0)[0], i);
  if (rest <= 0 || rest >= 1) return rest >= 1;  // so p = 0 and p = 1 are exact
  Block more = rng.block(i, 1);
  return double((u64(more[0]) << 32 | more[1]) >> 11) * 0x1p-53 < rest;
}

// Out of line, to keep it out of the registers of the loop below.
__device__ __noinline__ inline bool close_call(Philox rng, i64 i, double p) {
  return bernoulli_op(rng, i, p);
}

// The shortcut, for N elements: compare integers, and fall back on a tie (1 element in 65,536).
template <class T, int N, class P>
__device__ Pack<T, N> coins(Philox rng, i64 first, Pack<P, N> p) {
  auto words = rng.words<(N + 1) / 2>(u64(first) / 2, 0);
  Pack<T, N> out;
  int tie = 0;
  for (int k = 0; k < N; k++) {
    int bits = half_word(words[k / 2], N == 1 ? first : k), bar = int(Math<P>(p[k]) * 65536);
    out[k] = T(bits < bar);
    tie |= bits == bar;
  }
  if (tie)
    for (int k = 0; k < N; k++) out[k] = T(close_call(rng, first + k, Math<P>(p[k])));
  return out;
}

template <class T>
struct Bernoulli {
  Philox rng;
  double p;

  template <int N>
  __device__ Pack<T, N> draw(i64 first) const {
    Pack<double, N> each;
    for (int k = 0; k < N; k++) each[k] = p;
    return coins<T>(rng, first, each);
  }
};

template <class T>
struct BernoulliOfArray {
  Philox rng;

  template <int N, class P>
  __device__ Pack<T, N> draw(i64 first, Pack<P, N> p) const { return coins<T>(rng, first, p); }
};

template <class T>
struct IsProbability {
  __device__ bool operator()(T p) const { return (Math<T>(p) >= 0) & (Math<T>(p) <= 1); }
};
