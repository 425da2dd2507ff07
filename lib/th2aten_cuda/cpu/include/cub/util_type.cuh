// What CUB's classes share. They are written on shuffles, barriers and their TempStorage, so that
// a kernel which reuses that storage too early has the race that it has on a GPU.
#pragma once
#include <cooperative_groups.h>

#define CUB_VERSION 300000

namespace cub {

template <class Key_, class Value_> struct KeyValuePair {
  using Key = Key_;
  using Value = Value_;
  Key key;
  Value value;
  KeyValuePair() = default;
  KeyValuePair(const Key& key, const Value& value) : key(key), value(value) {}
};

}  // namespace cub

namespace host::collectives {

inline int rank() { return cooperative_groups::thread_block::thread_rank(); }

// The lanes of a logical warp. If its size is no power of two, a warp holds only one.
inline cooperative_groups::coalesced_group logical_warp(int size) {
  return cooperative_groups::coalesced_group(~0u >> (32 - size) << lane() / size * size);
}

// This thread's warp. The block's last one may be short.
inline cooperative_groups::coalesced_group warp_of_block(int threads) {
  int left = threads - rank() / 32 * 32;
  return cooperative_groups::coalesced_group(0 < left && left < 32 ? (1u << left) - 1 : ~0u);
}

// An array whose elements are never constructed, so that it can be shared, and in a union.
template <class T, int size> struct Slots {
  alignas(T) unsigned char bytes[size * sizeof(T)];
  HOST_INLINE T& operator[](int k) { return ((T*)bytes)[k]; }
};

// A class that is given its TempStorage, or else has its own.
template <class Storage> class WithStorage {
  static Storage& own() {
    __shared__ Storage temp_storage;
    return temp_storage;
  }

 protected:
  Storage& storage;

 public:
  using TempStorage = Storage;
  HOST_INLINE WithStorage() : storage(own()) {}
  HOST_INLINE WithStorage(Storage& storage) : storage(storage) {}
};

// A thread's items, as CUB takes them: one, or an array.
template <class T> struct Inputs {
  T first;
  const T* all = nullptr;
  int count = 1;
  template <class One, class = decltype(T(*(One*)nullptr))> HOST_INLINE Inputs(One one) : first(one) {}
  template <int size> HOST_INLINE Inputs(const T (&all)[size]) : first(all[0]), all(all), count(size) {}

  template <class Op> HOST_INLINE T total(Op& op) const {
    T total = first;
    for (int k = 1; k < count; k++) total = op(total, all[k]);
    return total;
  }
};

template <class T> struct Outputs {
  T* all;
  HOST_INLINE Outputs(T& one) : all(&one) {}
  template <int size> HOST_INLINE Outputs(T (&all)[size]) : all(all) {}
};

}  // namespace host::collectives
