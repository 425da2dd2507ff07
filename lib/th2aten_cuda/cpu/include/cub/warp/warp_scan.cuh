// cub::WarpScan.
#pragma once
#include "../thread/thread_operators.cuh"

namespace host::collectives {

// The total of `x` from the first lane to this one.
template <class T, class Op>
HOST_INLINE T scan_lanes(const cooperative_groups::coalesced_group& lanes, T x, Op& op) {
  for (unsigned by = 1; by < lanes.size(); by *= 2) {
    T earlier = lanes.shfl_up(x, by);
    if (by <= lanes.thread_rank()) x = op(earlier, x);
  }
  return x;
}

}  // namespace host::collectives

namespace cub {

template <class T, int LANES_ = 32, int = 0> class WarpScan {
  cooperative_groups::coalesced_group lanes = host::collectives::logical_warp(LANES_);

  struct Scanned { T inclusive, exclusive, total; };  // the total leaves out an initial value

  template <class Op> HOST_INLINE Scanned scan(T x, Op op, const T* initial = nullptr) {
    T inclusive = host::collectives::scan_lanes(lanes, x, op), total = lanes.shfl(inclusive, LANES_ - 1);
    if (initial) inclusive = op(*initial, inclusive);
    T exclusive = lanes.shfl_up(inclusive, 1);
    return {inclusive, initial && lanes.thread_rank() == 0 ? *initial : exclusive, total};
  }

 public:
  struct TempStorage {};
  HOST_INLINE WarpScan(TempStorage&) {}

#define HOST_SCANS(name, part) \
  template <class Op> HOST_INLINE void name(T x, T& out, Op op) { out = scan(x, op).part; } \
  template <class Op> HOST_INLINE void name(T x, T& out, T initial, Op op) { out = scan(x, op, &initial).part; } \
  template <class Op> HOST_INLINE void name(T x, T& out, Op op, T& total) { \
    Scanned all = scan(x, op); \
    out = all.part, total = all.total; \
  } \
  template <class Op> HOST_INLINE void name(T x, T& out, T initial, Op op, T& total) { \
    Scanned all = scan(x, op, &initial); \
    out = all.part, total = all.total; \
  }
  HOST_SCANS(InclusiveScan, inclusive) HOST_SCANS(ExclusiveScan, exclusive)
#undef HOST_SCANS

  HOST_INLINE void InclusiveSum(T x, T& out) { InclusiveScan(x, out, Sum()); }
  HOST_INLINE void InclusiveSum(T x, T& out, T& total) { InclusiveScan(x, out, Sum(), total); }
  HOST_INLINE void ExclusiveSum(T x, T& out) { ExclusiveScan(x, out, T{}, Sum()); }
  HOST_INLINE void ExclusiveSum(T x, T& out, T& total) { ExclusiveScan(x, out, T{}, Sum(), total); }

  template <class Op> HOST_INLINE void Scan(T x, T& inclusive, T& exclusive, Op op) {
    Scanned all = scan(x, op);
    inclusive = all.inclusive, exclusive = all.exclusive;
  }
  template <class Op> HOST_INLINE void Scan(T x, T& inclusive, T& exclusive, T initial, Op op) {
    Scanned all = scan(x, op, &initial);
    inclusive = all.inclusive, exclusive = all.exclusive;
  }
  HOST_INLINE T Broadcast(T x, unsigned from) { return lanes.shfl(x, from); }
};

}  // namespace cub
