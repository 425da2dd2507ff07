// The loops that ask whether a test holds for all elements: one pass, no temporary, and every
// block stops soon after any block has found a failure.
#pragma once
#include "access.cuh"
#include "tile.cuh"

// A failure is recorded by writing this call's ticket, so nothing needs clearing between calls.
struct Verdict {
  u64* flag;    // in device memory, for the other blocks
  u64* answer;  // in pinned host memory, so that the host needs no copy to read it
  u64 ticket;

  // One thread a block looks: if all did, they would queue for this one address.
  __device__ bool known() const { return threadIdx.x == 0 && *(volatile u64*)flag == ticket; }

  // Whether the whole block should stop, given one thread's results.
  template <int N>
  __device__ bool stop(bool known, Pack<unsigned char, N> holds) const {
    unsigned char all = 1;
    for (int k = 0; k < N; k++) all &= holds[k];
    if (!__syncthreads_or(known | !all)) return false;
    if (threadIdx.x == 0 && !known && atomicExch(flag, ticket) != ticket) *answer = ticket;
    return true;
  }
};

template <int N, int U, class Index, int D, class Test, class... In>
__device__ void check_packs(Verdict verdict, Test test, Shape<Index, D> shape, View<In, D>... in) {
  Index start = Index(blockIdx.x) * blockDim.x * U;
  for (; start < Index(shape.count); start += threads() * U) {
    bool known = verdict.known();  // asked first, so that it travels with the loads
    Index first = min(Index(start + threadIdx.x), Index(shape.count - 1));
    auto holds = apply<unsigned char>(test, gather<N, U>(shape, in, first)...);
    if (verdict.stop(known, holds)) return;
  }
}

template <int N, int U, class Test, class... In>
__global__ void all_contiguous(Verdict verdict, Test test, i64 n, In*... in) {
  check_packs<N, U>(verdict, test, Shape<u64, 1>{u64(n) / N}, View<In, 1>{in, {N}}...);
  i64 tail = n % N;
  check_packs<1, 1>(verdict, test, Shape<u64, 1>{u64(tail)}, View<In, 1>{in + n - tail, {1}}...);
}

template <int N, int U, class Index, int D, class Test, class... In>
__global__ void all_strided(Verdict verdict, Test test, Shape<Index, D> shape, View<In, D>... in) {
  check_packs<N, U>(verdict, test, shape, in...);
}

// Tiles share their edges' memory with their neighbours, so they must run in order: a block has
// one, and begins by looking whether it is still needed.
template <class Tile, class Index, int D, class Test, class... In>
TILE_BOUNDS
__global__ void all_tiled(Verdict verdict, Test test, Shape<Index, D> tiles, Plane plane,
                          View<In, D>... in) {
  for (Index i = blockIdx.x; i < Index(tiles.count); i += gridDim.x) {
    if (__syncthreads_or(verdict.known())) return;
    auto corner = tiles.position(i);
    Pack<unsigned char, 1> holds{1};
    auto note = [&](Pack<In, Tile::PACK>... packs) {
      auto found = apply<unsigned char>(test, packs...);
      for (int k = 0; k < Tile::PACK; k++) holds[0] &= found[k];
    };
    Tile tile(plane, corner);
    tile.each(note, plane_of(in, corner)...);
    if (verdict.stop(false, holds)) return;
  }
}
