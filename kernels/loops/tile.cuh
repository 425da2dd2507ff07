// When one operand runs along x and another along y, no single order suits both. So a block
// takes a tile, reads each operand along its own fast direction, and turns the transposed ones
// round in shared memory.
#pragma once
#include "access.cuh"

// For a kernel whose template has a Tile: tells the compiler how many registers it may use.
#define TILE_BOUNDS __launch_bounds__(Tile::BLOCK, Tile::AT_ONCE)

struct Plane { i64 width, height; };  // the sizes of dimensions 0 (x) and 1 (y), in elements

// WIDTH x HEIGHT elements of at most BYTES each, for a block of THREADS that move packs of N.
// If N > 1, every row of every operand is made of whole, aligned packs.
template <int WIDTH, int HEIGHT, int BYTES, int THREADS, int N>
struct Tile {
  static constexpr int BLOCK = THREADS, PACK = N, STEPS = WIDTH * HEIGHT / N / THREADS;
  static constexpr int AT_ONCE = THREADS > 256 ? 2 : 0;  // large blocks must leave room for another
  template <class T> using Share = Pack<Pack<T, N>, STEPS>;  // one thread's part of an operand

  int width, height;  // less than WIDTH and HEIGHT at the edges
  bool full;

  // Turns `corner` from the place of a tile into that of its first element.
  template <class Index, int D>
  __device__ Tile(Plane plane, Position<Index, D>& corner) {
    width = min(i64(WIDTH), plane.width - i64(corner.along[0] *= WIDTH));
    height = min(i64(HEIGHT), plane.height - i64(corner.along[1] *= HEIGHT));
    full = width == WIDTH && height == HEIGHT;
  }

  // A thread's way through rows of SIDE elements: neighbouring threads differ in `fast`.
  template <int SIDE>
  struct Traversal {
    static constexpr int ROWS = THREADS * N / SIDE;  // that the block covers at a step
    int fast = threadIdx.x * N % SIDE, slow = threadIdx.x * N / SIDE;

    // How many of its steps are inside `rows` rows of `size` elements.
    __device__ int steps(int size, int rows) const {
      return fast < size ? (rows - slow + ROWS - 1) / ROWS : 0;
    }
  };

  // This thread's addresses, one for each call of next().
  template <class T>
  struct Cursor {
    T* at;
    i64 jump;
    __device__ T* next() { return (at += jump) - jump; }
  };

  template <int SIDE = WIDTH, class T>
  __device__ static Cursor<T> cursor(T* corner, i64 along, i64 across) {
    Traversal<SIDE> way;
    return {corner + way.fast * along + way.slow * across, way.ROWS * across};
  }

  template <class T>
  __device__ static bool transposed(const View<T, 2>& in) {
    bool loaded = !is_output<T> && !same<T, RowMajor>;
    return loaded && in.stride[1] && abs(in.stride[1]) < abs(in.stride[0]);
  }

  template <class T>
  __device__ Share<T> read(const View<T, 2>& in) const {
    bool is_transposed = transposed(in);
    Cursor<T> from = is_transposed ? cursor<HEIGHT>(in.data, in.stride[1], in.stride[0])
                                   : cursor<WIDTH>(in.data, in.stride[0], in.stride[1]);
    int steps = is_transposed ? Traversal<HEIGHT>().steps(height, width)
                              : Traversal<WIDTH>().steps(width, height);
    Share<T> share{};
    if (full)  // the usual case needs no tests
      for (int step = 0; step < STEPS; step++) share[step] = load<N>(from.next());
    else
      for (int step = 0; step < STEPS; step++, from.next())
        if (step < steps) share[step] = load<N>(from.at);
    return share;
  }

  __device__ static void* room() {  // the operands take turns in it
    __shared__ Pack<char, WIDTH * (HEIGHT * BYTES + (BYTES > 8 ? BYTES : 8))> bytes;
    return &bytes;
  }

  template <class T>
  __device__ static void transpose(const View<T, 2>& in, Share<T>& share) {
    if (!transposed(in)) return;
    // Rows that are a bank too long spread a column over all the memory banks.
    auto* shared = static_cast<T(*)[HEIGHT + (3 + sizeof(T)) / sizeof(T)]>(room());
    Traversal<HEIGHT> y;
    for (int step = 0; step < STEPS; step++)
      for (int k = 0; k < N; k++) shared[y.slow + step * y.ROWS][y.fast + k] = share[step][k];
    __syncthreads();
    Traversal<WIDTH> x;
    for (int step = 0; step < STEPS; step++)
      for (int k = 0; k < N; k++) share[step][k] = shared[x.fast + k][x.slow + step * x.ROWS];
    __syncthreads();
  }

  // Calls visit(packs...) at each of this thread's steps. All loads start before any barrier.
  template <class Visit, class... T>
  __device__ void each(Visit visit, const View<T, 2>&... in) const {
    [&](Share<T>... shares) {
      (transpose(in, shares), ...);
      if (full) {
#pragma unroll
        for (int step = 0; step < STEPS; step++) visit(shares[step]...);
      } else {
#pragma unroll
        for (int step = 0; step < STEPS; step++)
          if (step < Traversal<WIDTH>().steps(width, height)) visit(shares[step]...);
      }
    }(read(in)...);
  }
};

// The first two dimensions of a view, from `corner` on.
template <class T, class Index, int D>
__device__ View<T, 2> plane_of(const View<T, D>& view, Position<Index, D> corner) {
  return {view(corner), {view.stride[0], view.stride[1]}};
}
