// cub::BlockScan. Every algorithm runs as a scan of each warp, and then of the warps' totals.
#pragma once
#include "../warp/warp_scan.cuh"

namespace host::collectives {

template <class T, int threads> struct ScanStorage {
  Slots<T, (threads + 31) / 32> totals;
  Slots<T, 1> prefix;
};

}  // namespace host::collectives

namespace cub {

enum BlockScanAlgorithm { BLOCK_SCAN_RAKING, BLOCK_SCAN_RAKING_MEMOIZE, BLOCK_SCAN_WARP_SCANS };

template <class T, int X_, BlockScanAlgorithm = BLOCK_SCAN_RAKING, int Y_ = 1, int Z_ = 1, int = 0>
class BlockScan : public host::collectives::WithStorage<host::collectives::ScanStorage<T, X_ * Y_ * Z_>> {
  using Inputs = const host::collectives::Inputs<T>&;
  using Outputs = host::collectives::Outputs<T>;
  static constexpr int threads = X_ * Y_ * Z_;

  // What comes before the block's first item: nothing, or what the first warp gets from a callback.
  struct NoPrefix {};
  struct Initial {
    T value;
    HOST_INLINE T operator()(const T&) const { return value; }
  };

  // Gives the total of the block's own items.
  template <class Op, class Callback>
  HOST_INLINE T scan(Inputs items, Outputs out, bool inclusive, Op op, Callback&& callback) {
    constexpr bool has_prefix = !__is_same(Callback, NoPrefix);
    int rank = host::collectives::rank(), lane = rank % 32;
    auto lanes = host::collectives::warp_of_block(threads);
    T through_me = host::collectives::scan_lanes(lanes, items.total(op), op), before = lanes.shfl_up(through_me, 1);
    if (lane == int(lanes.size()) - 1) this->storage.totals[rank / 32] = through_me;
    __syncthreads();

    T total = this->storage.totals[0];
    for (int warp = 1; 32 * warp < threads; warp++) {
      if (warp == rank / 32) before = lane ? T(op(total, before)) : total;
      total = op(total, T(this->storage.totals[warp]));
    }
    if constexpr (has_prefix) {
      if (rank < 32) {
        T prefix = callback(total);
        if (rank == 0) this->storage.prefix[0] = prefix;
      }
    }
    __syncthreads();

    if constexpr (has_prefix) {
      T prefix = this->storage.prefix[0];
      before = rank ? T(op(prefix, before)) : prefix;
    }
    for (int k = 0; k < items.count; k++) {
      T item = k ? items.all[k] : items.first, after = has_prefix || rank || k ? T(op(before, item)) : item;
      out.all[k] = inclusive ? after : before;
      before = after;
    }
    return total;
  }

 public:
  using BlockScan::WithStorage::WithStorage;

#define HOST_SCANS(name, inclusive) \
  template <class Op> HOST_INLINE void name(Inputs items, Outputs out, Op op) { \
    scan(items, out, inclusive, op, NoPrefix()); \
  } \
  template <class Op> HOST_INLINE void name(Inputs items, Outputs out, Op op, T& total) { \
    total = scan(items, out, inclusive, op, NoPrefix()); \
  } \
  template <class Op> HOST_INLINE void name(Inputs items, Outputs out, T initial, Op op) { \
    scan(items, out, inclusive, op, Initial{initial}); \
  } \
  template <class Op> HOST_INLINE void name(Inputs items, Outputs out, T initial, Op op, T& total) { \
    total = scan(items, out, inclusive, op, Initial{initial}); \
  } \
  template <class Op, class Callback> HOST_INLINE void name(Inputs items, Outputs out, Op op, Callback& callback) { \
    scan(items, out, inclusive, op, callback); \
  }
  HOST_SCANS(InclusiveScan, true) HOST_SCANS(ExclusiveScan, false)
#undef HOST_SCANS

  HOST_INLINE void InclusiveSum(Inputs items, Outputs out) { InclusiveScan(items, out, Sum()); }
  template <class TotalOrCallback> HOST_INLINE void InclusiveSum(Inputs items, Outputs out, TotalOrCallback& last) {
    InclusiveScan(items, out, Sum(), last);
  }
  HOST_INLINE void ExclusiveSum(Inputs items, Outputs out) { ExclusiveScan(items, out, T{}, Sum()); }
  HOST_INLINE void ExclusiveSum(Inputs items, Outputs out, T& total) { ExclusiveScan(items, out, T{}, Sum(), total); }
  template <class Callback> HOST_INLINE void ExclusiveSum(Inputs items, Outputs out, Callback& callback) {
    ExclusiveScan(items, out, Sum(), callback);
  }
};

}  // namespace cub
