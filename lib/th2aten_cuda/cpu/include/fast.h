// Fast mode, for the library's own loops: no checks, and no thread ever waits for another.
// That is right in a block of one thread, and for a barrier that guards no data.
#pragma once
#include "export.h"

#define __shared__ static thread_local
#define __constant__
#undef __global__
#define __global__ __attribute__((flatten))  // a loop with a call left in it would not vectorise

#ifdef ONE_THREAD  // as constants, these make a grid-stride loop a plain loop, which vectorises
constexpr uint3 threadIdx{0, 0, 0}, blockIdx{0, 0, 0};
constexpr dim3 blockDim, gridDim;
#else
static thread_local uint3 threadIdx, blockIdx, blockDim, gridDim;
#endif

namespace host {

using Word = unsigned long long;
struct WarpSync { unsigned lanes; Word value; };

inline int lane() { return 0; }
inline int barrier(int, int vote) { return vote != 0; }
inline WarpSync warp_sync(unsigned, Word value, int) { return {1, value}; }
inline Word lane_value(int) { return 0; }
inline unsigned active(int) { return 1; }
inline void fence() {}
inline long long clock_reads(long long ticks) { return ticks; }
inline void now_at(long long) {}
inline void bad_index(const void*, long long) {}

inline Word atomic_read(const void* at, int bytes, int) {
  Word value = 0;
  __builtin_memcpy(&value, at, bytes);
  return value;
}
inline void atomic_write(void* at, int bytes, Word value) { __builtin_memcpy(at, &value, bytes); }

template <class Thread>
void each_thread(unsigned blocks, unsigned threads, unsigned first, unsigned end, Thread run) {
#ifdef ONE_THREAD
  run();
#else
  gridDim = {blocks, 1, 1}, blockDim = {threads, 1, 1};
  for (blockIdx.x = first; blockIdx.x < end; blockIdx.x++)
    for (threadIdx.x = 0; threadIdx.x < threads; threadIdx.x++) run();
#endif
}

}  // namespace host
