// Barriers, shuffles and votes. runtime/scheduler.h makes the threads wait for one another.
#pragma once

// __COUNTER__ tells one barrier in the text from another, however the optimiser moves them.
#define __syncthreads() host::sync(host::barrier(__COUNTER__, 0))
#define __syncthreads_count(...) host::barrier(__COUNTER__, __VA_ARGS__)
#define __syncthreads_or(...) host::some(host::barrier(__COUNTER__, __VA_ARGS__))
#define __syncthreads_and(...) host::none(host::barrier(__COUNTER__, !(__VA_ARGS__)))
#define __syncwarp(...) host::sync(host::warp_sync(host::mask_of(__VA_ARGS__), 0, -1).lanes)
#define __activemask() host::active(__COUNTER__)

namespace host {

HOST_INLINE void sync(int) {}
HOST_INLINE unsigned mask_of(unsigned mask = ~0u) { return mask; }
HOST_INLINE int some(int votes) { return votes != 0; }
HOST_INLINE int none(int votes) { return votes == 0; }

template <int BYTES> struct Unsigned { using type = Word; };
template <> struct Unsigned<1> { using type = unsigned char; };
template <> struct Unsigned<2> { using type = unsigned short; };
template <> struct Unsigned<4> { using type = unsigned; };

template <class T> HOST_INLINE Word to_word(T value) {
  return __builtin_bit_cast(typename Unsigned<sizeof(T)>::type, value);
}
template <class T> HOST_INLINE T from_word(Word word) {
  return __builtin_bit_cast(T, typename Unsigned<sizeof(T)>::type(word));
}

// A warp is cut into segments of `width` lanes. A lane with no source keeps its own value.
template <class T> HOST_INLINE T shuffle(unsigned mask, T value, int from) {
  return from_word<T>(warp_sync(mask, to_word(value), from).value);
}

// The lanes that sent `wanted` at the last warp sync.
HOST_INLINE unsigned lanes_with(Word wanted, unsigned lanes) {
  unsigned found = 0;
  for (int k = 0; k < 32; k++) found |= unsigned(lane_value(k) == wanted) << k;
  return found & lanes;
}

template <class T, class Fold> HOST_INLINE T fold_lanes(unsigned mask, T value, Fold fold) {
  unsigned lanes = warp_sync(mask, to_word(value), lane()).lanes & ~(1u << lane());
  for (; lanes; lanes &= lanes - 1) value = fold(value, from_word<T>(lane_value(__builtin_ctz(lanes))));
  return value;
}

}  // namespace host

HOST_INLINE void __threadfence() { host::fence(); }
HOST_INLINE void __threadfence_block() { host::fence(); }
HOST_INLINE void __threadfence_system() { host::fence(); }
HOST_INLINE void __nanosleep(unsigned) {}
template <class = void> long long clock64() {  // this processor's ticks, which say nothing of a GPU
#ifdef __x86_64__
  return host::clock_reads(__builtin_ia32_rdtsc());
#else
  long long ticks;
  asm volatile("mrs %0, cntvct_el0" : "=r"(ticks));
  return host::clock_reads(ticks);
#endif
}
#ifdef __APPLE__
using clock_t = unsigned long;
#else
using clock_t = long;
#endif
template <class = void> clock_t clock() { return clock64(); }

template <class T> HOST_INLINE T __shfl_sync(unsigned mask, T value, int from, int width = 32) {
  return host::shuffle(mask, value, (host::lane() & -width) | (from & (width - 1)));
}
template <class T> HOST_INLINE T __shfl_up_sync(unsigned mask, T value, unsigned by, int width = 32) {
  int me = host::lane(), from = me - int(by & 31);
  return host::shuffle(mask, value, from < (me & -width) ? me : from);
}
template <class T>
HOST_INLINE T __shfl_down_sync(unsigned mask, T value, unsigned by, int width = 32) {
  int me = host::lane(), from = me + int(by & 31);
  return host::shuffle(mask, value, from > (me | (width - 1)) ? me : from);
}
template <class T> HOST_INLINE T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
  int me = host::lane(), from = me ^ (flip & 31);
  return host::shuffle(mask, value, from > (me | (width - 1)) ? me : from);
}

HOST_INLINE unsigned __ballot_sync(unsigned mask, int vote) {
  return host::lanes_with(1, host::warp_sync(mask, vote != 0, host::lane()).lanes);
}
HOST_INLINE int __any_sync(unsigned mask, int vote) { return __ballot_sync(mask, vote) != 0; }
HOST_INLINE int __all_sync(unsigned mask, int vote) { return __ballot_sync(mask, !vote) == 0; }
HOST_INLINE int __uni_sync(unsigned mask, int vote) {
  return !host::lanes_with(!vote, host::warp_sync(mask, vote != 0, host::lane()).lanes);
}
template <class T> HOST_INLINE unsigned __match_any_sync(unsigned mask, T value) {
  return host::lanes_with(host::to_word(value), host::warp_sync(mask, host::to_word(value), host::lane()).lanes);
}
template <class T> HOST_INLINE unsigned __match_all_sync(unsigned mask, T value, int* all) {
  unsigned lanes = host::warp_sync(mask, host::to_word(value), host::lane()).lanes;
  return (*all = host::lanes_with(host::to_word(value), lanes) == lanes) ? mask : 0;
}

#define HOST_REDUCE(name, T, fold) \
  HOST_INLINE T __reduce_##name##_sync(unsigned mask, T value) { \
    return host::fold_lanes(mask, value, [](T a, T b) { return fold; }); \
  }
HOST_REDUCE(add, int, a + b) HOST_REDUCE(add, unsigned, a + b)
HOST_REDUCE(min, int, a < b ? a : b) HOST_REDUCE(min, unsigned, a < b ? a : b)
HOST_REDUCE(max, int, a > b ? a : b) HOST_REDUCE(max, unsigned, a > b ? a : b)
HOST_REDUCE(and, unsigned, a & b) HOST_REDUCE(or, unsigned, a | b) HOST_REDUCE(xor, unsigned, a ^ b)
#undef HOST_REDUCE
