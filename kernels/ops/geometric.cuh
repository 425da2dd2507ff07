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

  __device__ float operator()(u32 high, bool& certain) const {
    float u = fmaf(high, 0x1p-32f, 0x1p-33f);
    float middle = fmaf(rough_log2(u), scale, 0.5f), tries = rintf(middle);
    certain = (high >= 0x10000) & (fabsf(middle - tries) < safe);
    return tries;
  }
};

// A small p stretches that error over many whole numbers, so its guess needs more bits than a float
// has. It uses no double, which most cards do at 1/64 of the rate. With U = (1 + r) / 2^(m / 128),
// the quotient is m * (whole + rest) + scale * log2(1 + r), and m * whole is exact as an integer.
// The guess is off by at most 1.03 * |scale| / high for the low word, 9 * 2^-32 * |scale| for r and
// its series, and 2^-16 + 3400 / high for m * rest.
struct FineGuess {
  static constexpr float ROUND = 0x1.8p23f;  // adding it leaves a whole number in the low bits
  int whole;
  float rest, slope, safe, for_low;

  __device__ FineGuess(double exact) {
    float scale = exact;
    whole = rintf(scale / -128), rest = fma(exact, -1 / 128.0, double(-whole));
    slope = scale * 0x1.715476p-32f;  // 2^-32 / ln 2
    safe = 0.5f - 0x1p-16f + scale * 0x9p-32f, for_low = 3400 - 1.03f * scale;
  }

  __device__ int operator()(u32 high, bool& certain) const {
    float size = high, rounded = fmaf(rough_log2(size), -128, ROUND + 33 * 128);
    u32 bits = __float_as_uint(rounded);  // the low ones are m + 128
    u64 product = u64(high) * POWERS[bits % 128] + 0x5a827999;  // the low word is about a half
    float r = int(product << bits / 128 % 32 >> 32);            // times 2^32; the 1 is shifted out
    float series = fmaf(r, fmaf(r, slope * (0x1p-64f / 3), slope * -0x1p-33f), slope);
    float middle = fmaf(rounded - (ROUND + 128), rest, fmaf(r, series, 0.5f));
    float small = middle + ROUND;
    certain = (safe - fabsf(middle - (small - ROUND))) * size > for_low;
    u32 m = bits - __float_as_uint(ROUND + 128);
    return m * whole + (__float_as_uint(small) - __float_as_uint(ROUND));
  }
};

// For a p smaller still, no guess from the high word alone is worth making.
struct NoGuess {
  __device__ NoGuess(double) {}
  __device__ int operator()(u32, bool& certain) const { return certain = false; }
};

// Hides a value from the compiler, or it slows the usual case to keep results for the rare one.
__device__ inline u32 afresh(u32 word) {
#ifdef __CUDACC__
  asm volatile("" : "+r"(word));
#endif
  return word;
}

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
      bool certain;
      auto tries = guess(high[k], certain);
      doubt |= !certain;
      // A certain guess is below 2^31, so only the narrow types can overflow.
      if constexpr (sizeof(T) >= 4) out[k] = cast<T>(tries);
      else out[k] = cast<T>(tries > float(largest) ? float(largest) : tries);
    }
    if (doubt) {
      Pack<u32, N> low = rng.words<N>(first, 1);
      for (int k = 0; k < N; k++) {
        bool certain;
        guess(afresh(high[k]), certain);
        if (!certain) out[k] = geometric_op<T>(high[k], low[k], scale, largest);
      }
    }
    return out;
  }
};

template <class T>
struct GeometricOfSmall : Geometric<T, FineGuess> {};

template <class T>
struct GeometricOfTiny : Geometric<T, NoGuess> {};
