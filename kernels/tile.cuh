// When one operand runs along x and another along y, no single order suits both. So a block
// takes a square tile, reads each operand along its own fast direction, and turns the
// transposed ones round in shared memory.
#pragma once
#include "access.cuh"

#ifdef ONE_THREAD
constexpr int TILE_THREADS = 1;
#else
constexpr int TILE_THREADS = 256;
#endif

struct Plane { i64 width, height; };  // the sizes of dimensions 0 (x) and 1 (y), in elements

template <int SIDE, class Index, int D>
struct Tile {
  static constexpr int SHARE = SIDE * SIDE / TILE_THREADS;  // elements for each thread
  Position<Index, D> corner;
  int width, height;  // less than SIDE at the edges

  __device__ Tile(const Shape<Index, D>& tiles, Plane plane, Index i) : corner(tiles.position(i)) {
    width = min(i64(SIDE), plane.width - i64(corner.along[0] *= SIDE));
    height = min(i64(SIDE), plane.height - i64(corner.along[1] *= SIDE));
  }

  // Where this thread's k-th element is: neighbouring threads differ in `fast`.
  __device__ static int fast(int k) { return (k * TILE_THREADS % SIDE) + threadIdx.x % SIDE; }
  __device__ static int slow(int k) { return (k * TILE_THREADS / SIDE) + threadIdx.x / SIDE; }

  // As in gather, an index past the edge reads the edge again.
  template <class T>
  __device__ static Pack<T, SHARE> read(const T* at, i64 step, int size, i64 row_step, int rows) {
    Pack<T, SHARE> pack;
    for (int k = 0; k < SHARE; k++)
      pack[k] = at[min(fast(k), size - 1) * step + min(slow(k), rows - 1) * row_step];
    return pack;
  }

  template <class T>
  __device__ Pack<T, SHARE> fetch(const View<T, D>& in) const {
    i64 x = in.stride[0], y = in.stride[1];
    if (y == 0 || abs(x) <= abs(y)) return read(in(corner), x, width, y, height);

    __shared__ T turned[SIDE][SIDE + 1];  // + 1 spreads a column over all the memory banks
    Pack<T, SHARE> pack = read(in(corner), y, height, x, width);
    for (int k = 0; k < SHARE; k++) turned[slow(k)][fast(k)] = pack[k];
    __syncthreads();
    for (int k = 0; k < SHARE; k++) pack[k] = turned[fast(k)][slow(k)];
    __syncthreads();
    return pack;
  }

  template <class T>
  __device__ void put(const View<T, D>& out, const Pack<T, SHARE>& pack) const {
    T* at = out(corner);
    for (int k = 0; k < SHARE; k++)
      if (fast(k) < width && slow(k) < height)
        at[fast(k) * out.stride[0] + slow(k) * out.stride[1]] = pack[k];
  }
};
