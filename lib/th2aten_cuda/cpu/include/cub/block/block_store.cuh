// cub::BlockStore.
#pragma once
#include "arrangements.h"

namespace cub {

enum BlockStoreAlgorithm {
  BLOCK_STORE_DIRECT, BLOCK_STORE_STRIPED, BLOCK_STORE_VECTORIZE,
  BLOCK_STORE_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE, BLOCK_STORE_WARP_TRANSPOSE_TIMESLICED,
};

template <class Iterator, class T, int size>
HOST_INLINE void StoreDirectBlocked(int rank, Iterator to, T (&items)[size], int valid = INT_MAX) {
  host::collectives::store(rank, to, items, 1, valid);
}
template <int threads, class Iterator, class T, int size>
HOST_INLINE void StoreDirectStriped(int rank, Iterator to, T (&items)[size], int valid = INT_MAX) {
  host::collectives::store(rank, to, items, threads, valid);
}

template <class T, int X_, int size, BlockStoreAlgorithm algorithm = BLOCK_STORE_DIRECT, int Y_ = 1, int Z_ = 1, int = 0>
struct BlockStore : host::collectives::Mover<T, X_ * Y_ * Z_, size, algorithm> {
  using BlockStore::Mover::Mover;

  template <class Iterator> HOST_INLINE void Store(Iterator to, T (&items)[size], int valid = INT_MAX) {
    if constexpr (BlockStore::transposes) host::collectives::transpose(this->storage, items, 1, this->width);
    host::collectives::store(host::collectives::rank(), to, items, this->width, valid);
  }
};

}  // namespace cub
