// cub::WarpReduce. Only the first lane of a logical warp, or of a segment, gets the result.
#pragma once
#include "../thread/thread_operators.cuh"

namespace host::collectives {

// The total of `x` from this lane to the one before `end`.
template <class T, class Op>
HOST_INLINE T reduce_lanes(const cooperative_groups::coalesced_group& lanes, T x, Op& op, int end) {
  for (int by = 1; by < int(lanes.size()); by *= 2) {
    T later = lanes.shfl_down(x, by);
    if (int(lanes.thread_rank()) + by < end) x = op(x, later);
  }
  return x;
}

}  // namespace host::collectives

namespace cub {

template <class T, int LANES_ = 32, int = 0> class WarpReduce {
  using Inputs = const host::collectives::Inputs<T>&;
  cooperative_groups::coalesced_group lanes = host::collectives::logical_warp(LANES_);

  // `lasts` has a bit for each lane that ends a segment.
  template <class Op> HOST_INLINE T segmented(T x, unsigned lasts, Op op) {
    int rank = lanes.thread_rank();
    return Reduce(x, op, rank + __ffs((lasts | 1u << (LANES_ - 1)) >> rank));
  }

 public:
  struct TempStorage {};
  HOST_INLINE WarpReduce(TempStorage&) {}

  template <class Op> HOST_INLINE T Reduce(Inputs items, Op op, int valid = LANES_) {
    return host::collectives::reduce_lanes(lanes, items.total(op), op, valid < LANES_ ? valid : LANES_);
  }
  HOST_INLINE T Sum(Inputs items, int valid = LANES_) { return Reduce(items, cub::Sum(), valid); }
  HOST_INLINE T Min(Inputs items, int valid = LANES_) { return Reduce(items, cub::Min(), valid); }
  HOST_INLINE T Max(Inputs items, int valid = LANES_) { return Reduce(items, cub::Max(), valid); }

  template <class Op> HOST_INLINE T HeadSegmentedReduce(T x, bool first, Op op) {
    return segmented(x, lanes.ballot(first) >> 1, op);
  }
  template <class Op> HOST_INLINE T TailSegmentedReduce(T x, bool last, Op op) {
    return segmented(x, lanes.ballot(last), op);
  }
  HOST_INLINE T HeadSegmentedSum(T x, bool first) { return HeadSegmentedReduce(x, first, cub::Sum()); }
  HOST_INLINE T TailSegmentedSum(T x, bool last) { return TailSegmentedReduce(x, last, cub::Sum()); }
};

}  // namespace cub
