// A tile for rows that start anywhere, such as those of a matrix with odd sides. In a square tile
// no pack of theirs is aligned, so tile.cuh would move their elements one by one. Here each row of
// the tile slides left until it is aligned, and the transposed input is read in aligned packs that
// cover a little more than the tile. The slack is taken up in shared memory.
#pragma once
#include "all.cuh"

// How many elements `at` lies past a multiple of N elements.
template <int N, class T>
__device__ int past(const T* at) { return u32(u64(at) / sizeof(T)) % N; }

// A View with a stride of 1 along x (AXIS = 0) or y. Exactly one operand runs along y, and the rows
// of all the others lie equally far past a pack.
template <class T, int D, int AXIS>
struct Along : View<T, D> { using Element = T; };

// The threads that an SM must have room for. A T4's holds no more than 1,024.
constexpr int RESIDENT = __CUDA_ARCH__ == 750 ? 1024 : 1536;

// WIDTH x HEIGHT elements in packs of N, of 16 bytes. A row slides by less than SKEW.
template <int WIDTH, int HEIGHT, int SKEW, int THREADS, int N>
struct SkewedTile {
  static constexpr int BLOCK = THREADS, AT_ONCE = RESIDENT / THREADS;
  static constexpr int ROWS = THREADS * N / WIDTH, STEPS = HEIGHT / ROWS;  // ROWS at each step
  static constexpr int COLUMNS = WIDTH + SKEW, PACKS = HEIGHT / N + 1;     // in shared memory
  static constexpr int ALL = COLUMNS * PACKS, LOADS = (ALL + THREADS - 1) / THREADS;
  static_assert(ROWS % SKEW == 0, "so that all rows of one thread slide alike");
  template <class T> using Share = Pack<Pack<T, N>, STEPS>;

  int left, right, top, bottom;  // the plane's edges, counted from the corner, if they are near
  u32 first_slide, next_slide;

  // Turns `corner` from the place of a tile into that of its first element. Rows slide for `rows`.
  template <class Index, int D, class T>
  __device__ SkewedTile(Plane plane, Position<Index, D>& corner, const View<T, D>& rows) {
    i64 x = corner.along[0] *= WIDTH, y = corner.along[1] *= HEIGHT;
    left = x ? -SKEW : 0, right = min(i64(WIDTH), plane.width - x);
    top = y ? -N : 0, bottom = min(i64(HEIGHT + N), plane.height - y);
    first_slide = past<SKEW>(rows(corner)), next_slide = rows.stride[1];
  }

  __device__ int slide(int y) const { return (first_slide + y * next_slide) % SKEW; }

  // Column c in shared memory is x = c - SKEW. A gap after every N spreads a row over the banks.
  template <class T>
  __device__ static Pack<T, N>* column(u32 c) {
    __shared__ Pack<char, 16 * (ALL + COLUMNS / N)> bytes;
    return reinterpret_cast<Pack<T, N>*>(&bytes) + c * PACKS + c / N;
  }

  template <class T, int D, int AXIS>
  __device__ static T element(const Along<T, D, AXIS>& in, int x, int y) {
    if constexpr (AXIS == 0) return in.data[y * in.stride[1] + x];
    u32 slack = (past<N>(in.data) + x * u32(in.stride[0])) % N;
    return reinterpret_cast<T*>(column<T>(x + SKEW))[slack + y];
  }

  // Fills shared memory, if `in` is the transposed one. All loads start before the first store.
  template <bool INSIDE, class T, int D, int AXIS>
  __device__ void stage(const Along<T, D, AXIS>& in) const {
    if constexpr (AXIS == 1) {
      Pack<T, N> packs[LOADS]{};
      u32 whole = 0;
#pragma unroll
      for (int u = 0; u < LOADS; u++) {
        u32 i = min(threadIdx.x + u * THREADS, u32(ALL - 1));
        int x = i / PACKS - SKEW, y = i % PACKS * N - past<N>(in.data + x * in.stride[0]);
        if (INSIDE || (left <= x && x < right && top <= y && y + N <= bottom))
          packs[u] = load<N>(in.data + x * in.stride[0] + y), whole |= 1 << u;
      }
#pragma unroll
      for (int u = 0; u < LOADS; u++) {
        u32 i = threadIdx.x + u * THREADS;
        if (i < ALL && (whole >> u & 1)) column<T>(i / PACKS)[i % PACKS] = packs[u];
      }
      if (!INSIDE) stage_ends(in);
    }
  }

  // The elements of the packs that cross the plane's top or bottom.
  template <class T, int D>
  __device__ void stage_ends(const Along<T, D, 1>& in) const {
    for (int i = threadIdx.x; i < COLUMNS * 2 * N; i += THREADS) {
      int x = i / (2 * N) - SKEW, slack = past<N>(in.data + x * in.stride[0]);
      bool at_top = i & N;
      int start = at_top ? -slack : (bottom + slack) / N * N - slack, y = start + i % N;
      bool crosses = at_top ? start < top : start + slack < PACKS * N;
      if (crosses && left <= x && x < right && top <= y && y < bottom)
        reinterpret_cast<T*>(column<T>(x + SKEW))[slack + y] = in.data[x * in.stride[0] + y];
    }
  }

  template <class T, int D, int AXIS>
  __device__ static Share<T> load_rows(const Along<T, D, AXIS>& in, int x, int y) {
    Share<T> share{};
    if constexpr (AXIS == 0)
      for (int step = 0; step < STEPS; step++)
        share[step] = load<N>(in.data + (y + step * ROWS) * in.stride[1] + x);
    return share;
  }

  template <class T, int D, int AXIS>
  __device__ static Pack<T, N> pack(const Along<T, D, AXIS>& in, Pack<T, N> loaded, int x, int y) {
    if constexpr (AXIS == 1)
      for (int k = 0; k < N; k++) loaded[k] = element(in, x + k, y);
    return loaded;
  }

  // Calls visit(x, y, packs...) all over the tile. At the plane's edges the packs are of 1.
  template <class Visit, class... In>
  __device__ void each(Visit visit, const In&... in) const {
    if (left && top && right == WIDTH && bottom == HEIGHT + N) {
      int y = threadIdx.x * N / WIDTH, x = threadIdx.x * N % WIDTH - slide(y);
      [&](Share<typename In::Element>... shares) {
        (stage<true>(in), ...);
        __syncthreads();
#pragma unroll
        for (int step = 0; step < STEPS; step++, y += ROWS)
          visit(x, y, pack(in, shares[step], x, y)...);
      }(load_rows(in, x, y)...);
      return;
    }
    (stage<false>(in), ...);
    __syncthreads();
#pragma unroll 4
    for (int y = threadIdx.x / WIDTH; y < min(bottom, HEIGHT); y += THREADS / WIDTH)
      if (int x = threadIdx.x % WIDTH - slide(y); left <= x && x < right)
        visit(x, y, Pack<typename In::Element, 1>{element(in, x, y)}...);
  }
};

template <class T, int D, int AXIS, class Index>
__device__ Along<T, D, AXIS> from(Along<T, D, AXIS> view, Position<Index, D> corner) {
  view.data = view(corner);
  return view;
}

// The two visitors are structs, since NVRTC takes no lambda with an `auto` parameter.
template <class Op, class Out>
struct Store {
  Op op;
  Out* corner;
  i64 row;

  template <class... Packs>
  __device__ void operator()(int x, int y, Packs... packs) const {
    // Worked out as an integer: from a sum of pointers, NVRTC makes one store for each element.
    store((Out*)(u64(corner) + (y * row + x) * sizeof(Out)), apply<Out>(op, packs...));
  }
};

template <class Test>
struct Note {
  Test test;
  unsigned char& holds;

  template <int N, class... In>
  __device__ void operator()(int, int, Pack<In, N>... packs) const {
    auto found = apply<unsigned char>(test, packs...);
    for (int k = 0; k < N; k++) holds &= found[k];
  }
};

template <class Tile, class Index, int D, class Op, class Out, class... In>
TILE_BOUNDS
__global__ void map_skewed(Op op, Shape<Index, D> tiles, Plane plane, Out out, In... in) {
  auto corner = tiles.position(blockIdx.x);
  Tile tile(plane, corner, out);
  tile.each(Store<Op, typename Out::Element>{op, out(corner), out.stride[1]}, from(in, corner)...);
}

// As all_tiled.
template <class Tile, class Index, int D, class Test, class First, class... In>
TILE_BOUNDS
__global__ void all_skewed(Verdict verdict, Test test, Shape<Index, D> tiles, Plane plane,
                           First first, In... in) {
  if (__syncthreads_or(verdict.known())) return;
  auto corner = tiles.position(blockIdx.x);
  Tile tile(plane, corner, first);
  Pack<unsigned char, 1> holds{1};
  tile.each(Note<Test>{test, holds[0]}, from(first, corner), from(in, corner)...);
  verdict.stop(false, holds);
}
