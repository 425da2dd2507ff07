// cub::BlockLoad.
#pragma once
#include "arrangements.h"

namespace cub {

enum BlockLoadAlgorithm {
  BLOCK_LOAD_DIRECT, BLOCK_LOAD_STRIPED, BLOCK_LOAD_VECTORIZE,
  BLOCK_LOAD_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE, BLOCK_LOAD_WARP_TRANSPOSE_TIMESLICED,
};

template <class Iterator, class T, int size>
HOST_INLINE void LoadDirectBlocked(int rank, Iterator from, T (&items)[size], int valid = INT_MAX) {
  host::collectives::load(rank, from, items, 1, valid);
}
template <int threads, class Iterator, class T, int size>
HOST_INLINE void LoadDirectStriped(int rank, Iterator from, T (&items)[size], int valid = INT_MAX) {
  host::collectives::load(rank, from, items, threads, valid);
}

template <class T, int X_, int size, BlockLoadAlgorithm algorithm = BLOCK_LOAD_DIRECT, int Y_ = 1, int Z_ = 1, int = 0>
struct BlockLoad : host::collectives::Mover<T, X_ * Y_ * Z_, size, algorithm> {
  using BlockLoad::Mover::Mover;

  template <class Iterator> HOST_INLINE void Load(Iterator from, T (&items)[size], int valid = INT_MAX) {
    host::collectives::load(host::collectives::rank(), from, items, this->width, valid);
    if constexpr (BlockLoad::transposes) host::collectives::transpose(this->storage, items, this->width, 1);
  }
  template <class Iterator> HOST_INLINE void Load(Iterator from, T (&items)[size], int valid, T beyond) {
    for (T& item : items) item = beyond;
    Load(from, items, valid);
  }
};

}  // namespace cub
