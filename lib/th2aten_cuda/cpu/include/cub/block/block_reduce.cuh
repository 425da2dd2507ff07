// cub::BlockReduce. Only thread 0 gets the result. Every algorithm runs as the default one does.
#pragma once
#include "../warp/warp_reduce.cuh"

namespace cub {

enum BlockReduceAlgorithm { BLOCK_REDUCE_RAKING_COMMUTATIVE_ONLY, BLOCK_REDUCE_RAKING, BLOCK_REDUCE_WARP_REDUCTIONS };

template <class T, int X_, BlockReduceAlgorithm = BLOCK_REDUCE_WARP_REDUCTIONS, int Y_ = 1, int Z_ = 1, int = 0>
class BlockReduce : public host::collectives::WithStorage<host::collectives::Slots<T, (X_ * Y_ * Z_ + 31) / 32>> {
  using Inputs = const host::collectives::Inputs<T>&;
  static constexpr int threads = X_ * Y_ * Z_;

 public:
  using BlockReduce::WithStorage::WithStorage;

  template <class Op> HOST_INLINE T Reduce(Inputs items, Op op, int valid = threads) {
    int rank = host::collectives::rank(), first = rank / 32 * 32, end = valid < threads ? valid : threads;
    auto lanes = host::collectives::warp_of_block(threads);
    T total = host::collectives::reduce_lanes(lanes, items.total(op), op, end - first < 32 ? end - first : 32);
    if (rank == first) this->storage[rank / 32] = total;
    __syncthreads();
    for (int warp = 1; rank == 0 && 32 * warp < end; warp++) total = op(total, T(this->storage[warp]));
    return total;
  }
  HOST_INLINE T Sum(Inputs items, int valid = threads) { return Reduce(items, cub::Sum(), valid); }
};

}  // namespace cub
