// One thread runs at a time, so an update is atomic if no other gets a turn in the middle of it.
#pragma once
#include "access_kind.h"

namespace host {

template <class T> struct TypeIdentity { using type = T; };  // keeps a value from deciding what T is

template <class T> HOST_INLINE auto kind_of(T v) -> decltype(v % 2, NORMAL) { return v == 1 ? ATOMIC_INCREMENT : NORMAL; }
template <class... T> HOST_INLINE AccessKind kind_of(T...) { return ATOMIC_FLOAT; }

// Replaces *at by update(*at), and gives the old value.
template <class T, class F>
HOST_INLINE T atomically(T* at, F update, AccessKind kind = ATOMIC_FLOAT) {
  T old = from_word<T>(atomic_read(at, sizeof(T), kind));
  atomic_write(at, sizeof(T), to_word(T(update(old))));
  return old;
}

}  // namespace host

// Templates, so that a kernel may still define an atomic of its own, such as atomicMax for floats.
#define HOST_ATOMIC_AS(name, update) \
  template <class T> HOST_INLINE T name(T* at, typename host::TypeIdentity<T>::type v) { \
    return host::atomically(at, [v](T old) { return update; }, host::kind_of(v)); \
  }
#define HOST_ATOMIC(name, update) \
  HOST_ATOMIC_AS(name, update) HOST_ATOMIC_AS(name##_block, update) HOST_ATOMIC_AS(name##_system, update)
HOST_ATOMIC(atomicAdd, old + v) HOST_ATOMIC(atomicSub, old - v) HOST_ATOMIC(atomicExch, v)
HOST_ATOMIC(atomicMin, v < old || old != old ? v : old)
HOST_ATOMIC(atomicMax, v > old || old != old ? v : old)
HOST_ATOMIC(atomicInc, old >= v ? 0 : old + 1) HOST_ATOMIC(atomicDec, !old || old > v ? v : old - 1)
HOST_ATOMIC(atomicAnd, old & v) HOST_ATOMIC(atomicOr, old | v) HOST_ATOMIC(atomicXor, old ^ v)
#undef HOST_ATOMIC
#undef HOST_ATOMIC_AS

template <class T>
HOST_INLINE T atomicCAS(T* at, typename host::TypeIdentity<T>::type expected, typename host::TypeIdentity<T>::type v) {
  auto swap = [=](T old) { return host::to_word(old) == host::to_word(expected) ? v : old; };
  return host::atomically(at, swap, host::ATOMIC_CAS);
}
#define atomicCAS_block atomicCAS
#define atomicCAS_system atomicCAS

// Compute capability 9 adds vectors, lane by lane.
HOST_INLINE float2 atomicAdd(float2* at, float2 v) {
  return {atomicAdd(&at->x, v.x), atomicAdd(&at->y, v.y)};
}
HOST_INLINE float4 atomicAdd(float4* at, float4 v) {
  return {atomicAdd(&at->x, v.x), atomicAdd(&at->y, v.y), atomicAdd(&at->z, v.z), atomicAdd(&at->w, v.w)};
}
