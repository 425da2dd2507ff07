// The loops of map.cuh, for a functor that has several outputs or reads one. It gets a reference
// to an element of every operand, and those marked as an Output are stored afterwards.
#pragma once
#include "access.cuh"
#include "tile.cuh"

template <int N, class T>
__device__ void store_output(T* at, Pack<T, N> pack) {
  if constexpr (is_output<T>) store(at, pack);
}

template <int N, class Op, class... T>
__device__ void update(Op op, T*... at, Pack<T, N>... packs) {
  for (int k = 0; k < N; k++) op(packs[k]...);
  (store_output(at, packs), ...);
}

template <int N, class Op, class... T>
__global__ void update_contiguous(Op op, i64 n, T*... all) {
  for (i64 i = thread() * N; i + N <= n; i += threads() * N)
    update<N, Op, T...>(op, all + i..., load<N>(all + i)...);
#pragma unroll 1
  for (i64 i = n - n % N + thread(); i < n; i += threads())
    update<1, Op, T...>(op, all + i..., load<1>(all + i)...);
}

template <int N, int U, class Index, int D, class Op, class... T>
__global__ void update_strided(Op op, Shape<Index, D> shape, View<T, D>... all) {
  Index first = Index(blockIdx.x) * blockDim.x * U + threadIdx.x;
  auto update_all = [&](Pack<T, N * U>... packs) {
    for (int k = 0; k < N * U; k++) op(packs[k]...);
    ((is_output<T> ? scatter<N, U>(shape, all, first, packs) : void()), ...);
  };
  for (; first < Index(shape.count); first += threads() * U)
    update_all(gather<N, U>(shape, all, first)...);
}

template <class Tile, class Index, int D, class Op, class... T>
TILE_BOUNDS
__global__ void update_tiled(Op op, Shape<Index, D> tiles, Plane plane, View<T, D>... all) {
  for (Index i = blockIdx.x; i < Index(tiles.count); i += gridDim.x) {
    auto corner = tiles.position(i);
    Tile tile(plane, corner);
    [&](typename Tile::template Cursor<T>... to) {
      auto visit = [&](Pack<T, Tile::PACK>... packs) {
        update<Tile::PACK, Op, T...>(op, to.next()..., packs...);
      };
      tile.each(visit, plane_of(all, corner)...);
    }(tile.cursor(all(corner), all.stride[0], all.stride[1])...);
  }
}
