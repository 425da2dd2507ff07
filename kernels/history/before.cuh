// The designs that the five pull requests replaced, rebuilt from their descriptions.
#pragma once
#include "access.cuh"
#include "stateful.cuh"

// THC had precomputed multipliers for up to two dimensions, and really divided beyond that.
template <class Index, int D>
__device__ Position<Index, D> thc_position(const Shape<Index, D>& shape, Index i) {
  if constexpr (D <= 2) return shape.position(i);
  Position<Index, D> at;
  for (int d = 0; d < D - 1; i /= Index(shape.dimension[d++].size))
    at.along[d] = i % Index(shape.dimension[d].size);
  at.along[D - 1] = i;
  return at;
}

// THC's pointwise apply: 512 threads a block, and enough blocks for one element a thread.
template <class Index, int D, class Op, class Out, class... In>
__global__ void thc_apply(Op op, Shape<Index, D> shape, View<Out, D> out, View<In, D>... in) {
  for (Index i = thread(); i < Index(shape.count); i += threads()) {
    auto at = thc_position(shape, i);
    store(out(at), apply<Out>(op, load<1>(in(at))...));
  }
}

// bernoulli_ before 2019, and with an array p to this day: a new state for every four elements.
template <class Index, int D, class T, class P>
__device__ void four_coins(Philox rng, const Shape<Index, D>& shape, const View<T, D>& out, P p) {
  for (i64 group = thread(); group * 4 < i64(shape.count); group += threads()) {
    Block words = PhiloxState(rng, group).next4();
    Index first = group * 4;
    auto flip = [&](int k) {
      auto at = thc_position(shape, Index(first + k));
      *out(at) = T(uniform(words[k]) <= p(at));
    };
    if (first + 4 <= Index(shape.count)) flip(0), flip(1), flip(2), flip(3);
    else for (int k = 0; k < 3; k++) if (first + k < Index(shape.count)) flip(k);
  }
}

template <class Index, int D, class T>
__global__ void bernoulli_before(Philox rng, double p, Shape<Index, D> shape, View<T, D> out) {
  four_coins(rng, shape, out, [=](Position<Index, D>) { return float(p); });
}

template <class Index, int D, class T, class P>
__global__ void bernoulli_of_array(Philox rng, Shape<Index, D> shape, View<T, D> out,
                                   View<P, D> p) {
  four_coins(rng, shape, out, [&](Position<Index, D> at) {
    if constexpr (same<T, double>) return cast<double>(*p(at));
    else return cast<float>(*p(at));
  });
}

// THC's geometric: at most 200 blocks, a word at a time, and a division in double.
// It drew from MTGP32. This draws from Philox, so it shows the launch shape and the arithmetic.
template <class Index, int D, class T>
__global__ void geometric_before(Philox rng, double p, Shape<Index, D> shape, View<T, D> out) {
  PhiloxState state(rng, thread());
  for (Index i = thread(); i < Index(shape.count); i += threads()) {
    float u = uniform(state.next());
    double log_u = same<T, double> ? log(double(u)) : logf(u);
    *out(shape.position(i)) = cast<T>(ceil(log_u / log(1 - p)));
  }
}
