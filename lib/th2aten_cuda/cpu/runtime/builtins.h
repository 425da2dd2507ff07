// The CPU compilers' own atomics, such as __atomic_fetch_add. They are not CUDA's, but they run here.
#pragma once
#include "checks.h"

template <class T> static T old_value(T* at, int kind, const void* site) {
  return atomic_read_at(at, sizeof(T), kind, site);
}

#define UPDATE(T, n, name, value) \
  T __tsan_atomic##n##_##name(T* at, T v, int) { \
    T old = old_value(at, NORMAL, CALLER); \
    return *at = value, old; \
  }
#define SWAP(T, n, name) \
  bool __tsan_atomic##n##_compare_exchange_##name(T* at, T* expected, T v, int, int) { \
    T old = old_value(at, ATOMIC_CAS, CALLER); \
    return old == *expected ? (*at = v, true) : (*expected = old, false); \
  }
#define ATOMICS(T, n) \
  UPDATE(T, n, store, v) UPDATE(T, n, exchange, v) UPDATE(T, n, fetch_add, old + v) \
  UPDATE(T, n, fetch_sub, old - v) UPDATE(T, n, fetch_and, old & v) UPDATE(T, n, fetch_or, old | v) \
  UPDATE(T, n, fetch_xor, old ^ v) UPDATE(T, n, fetch_nand, ~(old & v)) SWAP(T, n, strong) SWAP(T, n, weak) \
  T __tsan_atomic##n##_load(T* at, int) { return old_value(at, ATOMIC_CAS, CALLER); } \
  T __tsan_atomic##n##_compare_exchange_val(T* at, T expected, T v, int, int) { \
    T old = old_value(at, ATOMIC_CAS, CALLER); \
    return *at = old == expected ? v : old, old; \
  }

extern "C" {
ATOMICS(uint8_t, 8) ATOMICS(uint16_t, 16) ATOMICS(uint32_t, 32) ATOMICS(uint64_t, 64)
void __tsan_atomic_thread_fence(int) { host::fence(); }
}
#undef UPDATE
#undef SWAP
#undef ATOMICS
