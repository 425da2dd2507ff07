// Which of a block's items a thread moves, for BlockLoad and BlockStore.
#pragma once
#include "../util_type.cuh"

namespace host::collectives {

// The place of a thread's item `k`. Each run of `width` threads takes neighbouring items at a time,
// so 1 is CUB's blocked arrangement, 32 is warp-striped, and the block's size is striped.
constexpr int place(int rank, int k, int items, int width) {
  return rank / width * width * items + k * width + rank % width;
}

template <class Iterator, class T, int size>
HOST_INLINE void load(int rank, Iterator from, T (&items)[size], int width, int valid) {
  for (int k = 0; k < size; k++)
    if (place(rank, k, size, width) < valid) items[k] = from[place(rank, k, size, width)];
}

template <class Iterator, class T, int size>
HOST_INLINE void store(int rank, Iterator to, T (&items)[size], int width, int valid) {
  for (int k = 0; k < size; k++)
    if (place(rank, k, size, width) < valid) to[place(rank, k, size, width)] = items[k];
}

// From one arrangement to another, through shared memory.
template <class T, int size, int all>
HOST_INLINE void transpose(Slots<T, all>& slots, T (&items)[size], int from_width, int to_width) {
  store(rank(), &slots[0], items, from_width, all);
  if (from_width * to_width > 32) __syncthreads();
  else __syncwarp(warp_of_block(all / size).get_mask());
  load(rank(), &slots[0], items, to_width, all);
}

// The algorithms of both classes, in CUB's order.
enum Algorithm { DIRECT_, STRIPED_, VECTORIZE_, TRANSPOSE_, WARP_TRANSPOSE_, WARP_TRANSPOSE_TIMESLICED_ };

template <class T, int threads, int size, int algorithm>
struct Mover : WithStorage<Slots<T, algorithm >= TRANSPOSE_ ? threads * size : 1>> {
  using Mover::WithStorage::WithStorage;
  static constexpr bool transposes = algorithm >= TRANSPOSE_;
  static constexpr int width = algorithm == STRIPED_ || algorithm == TRANSPOSE_ ? threads : transposes ? 32 : 1;
};

}  // namespace host::collectives
