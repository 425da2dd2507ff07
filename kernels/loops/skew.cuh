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

// Since the A100, a pack can go to shared memory by itself, and takes no register on its way. L2 is
// asked for the whole 256 bytes around it: the next tile down wants the rest.
#if defined(__CUDACC__) && __CUDA_ARCH__ >= 800
__device__ inline void start_copy(void* shared, const void* global) {
  asm volatile("cp.async.cg.shared.global.L2::256B [%0], [%1], 16;"
               :: "r"(u32(__cvta_generic_to_shared(shared))), "l"(global) : "memory");
}
__device__ inline void finish_copies() { asm volatile("cp.async.wait_all;" ::: "memory"); }
#else
template <class T, int N>
__device__ void start_copy(Pack<T, N>* shared, const T* global) { *shared = load<N>(global); }
__device__ inline void finish_copies() {}
#endif

// The threads that an SM must have room for. A T4's holds no more than 1,024.
constexpr int RESIDENT = __CUDA_ARCH__ == 750 ? 1024 : 1536;

// WIDTH x HEIGHT elements in packs of N, of 16 bytes. A row slides by less than SKEW.
template <int WIDTH, int HEIGHT, int SKEW, int THREADS, int N>
struct SkewedTile {
  static constexpr int BLOCK = THREADS, AT_ONCE = RESIDENT / THREADS;
  static constexpr int ROWS = THREADS * N / WIDTH, STEPS = HEIGHT / ROWS;  // ROWS at each step
  static constexpr int COLUMNS = WIDTH + SKEW, PACKS = HEIGHT / N + 1;     // in shared memory
  static constexpr int ALL = COLUMNS * PACKS;
  static_assert(ROWS % SKEW == 0, "so that all rows of one thread slide alike");
  static_assert(COLUMNS <= THREADS, "for stage_ends");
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

  // Whether the plane has the whole pack that runs down from (x, y).
  __device__ bool has_pack(int x, int y) const {
    return left <= x && x < right && top <= y && y + N <= bottom;
  }

  // Column x in shared memory. A gap after every N spreads a row over the banks.
  template <class T>
  __device__ static Pack<T, N>* column(int x) {
    __shared__ Pack<char, 16 * (ALL + COLUMNS / N)> bytes;
    u32 c = x + SKEW;
    return reinterpret_cast<Pack<T, N>*>(&bytes) + c * PACKS + c / N;
  }

  // How far above the tile the first pack of column x starts.
  template <class T, int D>
  __device__ static int slack(const Along<T, D, 1>& in, int x) {
    return (past<N>(in.data) + x * u32(in.stride[0])) % N;
  }

  // Starts to fill shared memory, if `in` is the transposed one.
  template <bool INSIDE, class T, int D, int AXIS>
  __device__ void stage(const Along<T, D, AXIS>& in) const {
    if constexpr (AXIS == 1) {
#pragma unroll
      for (int first = 0; first < ALL; first += THREADS) {
        u32 i = first + threadIdx.x;
        int x = i / PACKS - SKEW, y = i % PACKS * N - slack(in, x);
        if (i < ALL && (INSIDE || has_pack(x, y)))
          start_copy(column<T>(x) + i % PACKS, in.data + x * in.stride[0] + y);
      }
      if (!INSIDE) stage_ends(in);
    }
  }

  // In each column, the pack that crosses the plane's top or bottom. No tile has both.
  template <class T, int D>
  __device__ void stage_ends(const Along<T, D, 1>& in) const {
    int x = threadIdx.x - SKEW, i = top ? (bottom + slack(in, x)) / N : 0, y = i * N - slack(in, x);
    if (x < left || x >= right || i >= PACKS || has_pack(x, y)) return;
    Pack<T, N> end{};
    for (int k = 0; k < N; k++)
      if (top <= y + k && y + k < bottom) end[k] = in.data[x * in.stride[0] + y + k];
    column<T>(x)[i] = end;
  }

  // COUNT neighbours in row y.
  template <int COUNT, class T, int D, int AXIS>
  __device__ static Pack<T, COUNT> read(const Along<T, D, AXIS>& in, int x, int y) {
    if constexpr (AXIS == 0) {
      return load<COUNT>(in.data + y * in.stride[1] + x);
    } else {
      Pack<T, COUNT> pack;
      for (int k = 0; k < COUNT; k++)
        pack[k] = reinterpret_cast<T*>(column<T>(x + k))[slack(in, x + k) + y];
      return pack;
    }
  }

  // A thread's part of an input that is not transposed, which need not wait for the barrier.
  template <class T, int D, int AXIS>
  __device__ static Share<T> read_early(const Along<T, D, AXIS>& in, int x, int y) {
    Share<T> share{};
    if constexpr (AXIS == 0)
      for (int step = 0; step < STEPS; step++) share[step] = read<N>(in, x, y + step * ROWS);
    return share;
  }

  template <class T, int D, int AXIS>
  __device__ static Pack<T, N> pack(const Along<T, D, AXIS>& in, Pack<T, N> early, int x, int y) {
    return AXIS == 0 ? early : read<N>(in, x, y);
  }

  // Calls visit(x, y, packs...) all over the tile. At the ends of a row the packs are of 1.
  template <class Visit, class... In>
  __device__ void each(Visit visit, const In&... in) const {
    int y = threadIdx.x * N / WIDTH, x = threadIdx.x * N % WIDTH - slide(y);
    if (left && top && right == WIDTH && bottom == HEIGHT + N) {
      (stage<true>(in), ...);
      [&](Share<typename In::Element>... shares) {
        finish_copies();
        __syncthreads();
#pragma unroll
        for (int step = 0; step < STEPS; step++, y += ROWS)
          visit(x, y, pack(in, shares[step], x, y)...);
      }(read_early(in, x, y)...);
      return;
    }
    (stage<false>(in), ...);
    finish_copies();
    __syncthreads();
#pragma unroll 1
    for (; y < min(bottom, HEIGHT); y += ROWS) {
      if (left <= x && x + N <= right) {
        visit(x, y, read<N>(in, x, y)...);
        continue;
      }
#pragma unroll 1
      for (int k = max(x, left); k < min(x + N, right); k++) visit(k, y, read<1>(in, k, y)...);
    }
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
