// The number of tries up to the first success, by inverting the distribution function:
// floor(log U / log(1 - p)) + 1. The host supplies scale = 1 / log2(1 - p).
#pragma once
#include "log2.cuh"
#include "philox.cuh"

// The definition. U has 64 random bits and sits in the middle of its cell, so it is never 0.
template <class T>
__device__ T geometric_op(u32 high, u32 low, double scale, Math<T> largest) {
  double u = fma(double(high), 0x1p-32, fma(double(low), 0x1p-64, 0x1p-65));
  double tries = floor(portable_log2(u) * scale) + 1;
  return T(tries < double(largest) ? Math<T>(tries) : largest);
}

template <class T>
__device__ T geometric_at(Philox rng, i64 i, double scale, Math<T> largest) {
  return geometric_op<T>(rng.words<1>(i, 0)[0], rng.words<1>(i, 1)[0], scale, largest);
}

// The shortcut. Only the whole part of the quotient matters, so a guess from the high word and
// the hardware's logarithm is certain unless it lands close to a whole number.
// With high >= 2^16, the guess at log2 U is off by at most, in units of 2^-16:
//   0.73 for the low word, 0.13 for rough_log2, 0.14 for rounding to float.
struct Guess {
  float scale, safe;
  __device__ Guess(double exact) : scale(exact), safe(0.5f - 0x1p-22f + scale * 0x1.4p-16f) {}

  __device__ float operator()(u32 high, int& doubt) const {
    float u = fmaf(high, 0x1p-32f, 0x1p-33f);
    float middle = fmaf(rough_log2(u), scale, 0.5f), tries = rintf(middle);
    doubt |= (high < 0x10000) | !(fabsf(middle - tries) < safe);
    return tries;
  }
};

// A small p stretches that error over many whole numbers, so its guess is made in double.
// The guess at log2 U is then off by at most, in units of 1 / high:
//   0.73 for the low word, 0.05 for fine_log2. Rounding the quotient to 20 places adds 2^-20.
struct FineGuess {
  double scale, start;
  u32 safe;
  __device__ FineGuess(double exact)
      : scale(exact), start(0x1p32 + 1 - 32 * exact), safe(u32(-0.8 * exact) + 0x1002) {}

  __device__ int operator()(u32 high, int& doubt) const {
    // From 2^32 on, a double's last 20 bits are its fraction, and the next 32 its whole part.
    u64 bits = __double_as_longlong(fma(fine_log2(high + 0.5), scale, start));
    u32 fraction = u32(bits) << 12, to_whole = min(fraction, 0 - fraction);
    doubt |= __umulhi(to_whole, high) < safe;
    return int(bits >> 20);
  }
};

// For a p smaller still, no guess from the high word alone is worth making.
struct NoGuess {
  __device__ NoGuess(double) {}
  __device__ int operator()(u32, int& doubt) const { return doubt = 1; }
};

template <class T, class Guesser = Guess>
struct Geometric {
  Philox rng;
  double scale;
  Math<T> largest;

  template <int N>
  __device__ Pack<T, N> draw(i64 first) const {
    Pack<u32, N> high = rng.words<N>(first, 0);
    Pack<T, N> out;
    Guesser guess(scale);
    int doubt = 0;
    for (int k = 0; k < N; k++) {
      auto tries = guess(high[k], doubt);
      // A certain guess is below 2^31, so only the narrow types can overflow.
      if constexpr (sizeof(T) >= 4) out[k] = cast<T>(tries);
      else out[k] = cast<T>(tries > float(largest) ? float(largest) : tries);
    }
    if (doubt) {
      Pack<u32, N> low = rng.words<N>(first, 1);
      for (int k = 0; k < N; k++) out[k] = geometric_op<T>(high[k], low[k], scale, largest);
    }
    return out;
  }
};

template <class T>
struct GeometricOfSmall : Geometric<T, FineGuess> {};

template <class T>
struct GeometricOfTiny : Geometric<T, NoGuess> {};
