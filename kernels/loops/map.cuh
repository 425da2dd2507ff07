// The loops of a pointwise op, out = op(in...). Python picks one from the strides.
// Each is a grid-stride loop, so it is right with any number of blocks.
#pragma once
#include "access.cuh"
#include "tile.cuh"

// 16 bytes a thread: the memory needs that many on their way to reach its speed.
template <int N, class Op, class Out, class... In>
__global__ void map_contiguous(Op op, i64 n, Out* out, In*... in) {
  for (i64 i = thread() * N; i + N <= n; i += threads() * N)
    store(out + i, apply<Out>(op, load<N>(in + i)...));
#pragma unroll 1
  for (i64 i = n - n % N + thread(); i < n; i += threads())  // the tail, less than one pack
    store(out + i, apply<Out>(op, load<1>(in + i)...));
}

// Any strides. Rows that allow it still move in packs of N; otherwise U loads make up the bytes.
template <int N, int U, class Index, int D, class Op, class Out, class... In>
__global__ void map_strided(Op op, Shape<Index, D> shape, View<Out, D> out, View<In, D>... in) {
  Index first = Index(blockIdx.x) * blockDim.x * U + threadIdx.x;
  for (; first < Index(shape.count); first += threads() * U)
    scatter<N, U>(shape, out, first, apply<Out>(op, gather<N, U>(shape, in, first)...));
}

// An input that is transposed against the output: a block to a tile.
template <class Tile, class Index, int D, class Op, class Out, class... In>
TILE_BOUNDS
__global__ void map_tiled(Op op, Shape<Index, D> tiles, Plane plane, View<Out, D> out,
                          View<In, D>... in) {
  for (Index i = blockIdx.x; i < Index(tiles.count); i += gridDim.x) {
    auto corner = tiles.position(i);
    Tile tile(plane, corner);
    auto to = tile.cursor(out(corner), out.stride[0], out.stride[1]);
    tile.each([&](Pack<In, Tile::PACK>... packs) { store(to.next(), apply<Out>(op, packs...)); },
              plane_of(in, corner)...);
  }
}
