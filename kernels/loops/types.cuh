// The few types that every kernel here is written in.
#pragma once

using u32 = unsigned int;
using u64 = unsigned long long;
using i64 = long long;

class float16;  // from half.cuh, or CuPy's own inside an ElementwiseKernel
class bfloat16;

// Math<T> is the type that arithmetic on T is done in: float for the 16-bit floats, else T.
template <class T> struct MathType { using type = T; };
template <> struct MathType<float16> { using type = float; };
template <> struct MathType<bfloat16> { using type = float; };
template <class T> using Math = typename MathType<T>::type;

template <class A, class B> constexpr bool same = false;
template <class A> constexpr bool same<A, A> = true;

// CuPy's complex<T> has a value_type, as C++'s has.
template <class T, class = void> constexpr bool is_complex = false;
template <class T> constexpr bool is_complex<T, decltype(void(typename T::value_type()))> = true;

// Convert as torch does: into and out of a 16-bit float by way of float.
template <class To, class From>
__device__ To cast(From x) {
  if constexpr (same<To, From>) return x;
  else return To(Math<To>(Math<From>(x)));
}

// The largest power of two, up to 16, that divides BYTES. A CPU's vectors can start anywhere.
#ifdef HOST_FAST
template <int BYTES> constexpr int alignment = 1;
#else
template <int BYTES> constexpr int alignment = BYTES % 16 ? BYTES & -BYTES : 16;
#endif

// N values side by side. The alignment lets the compiler move 16 bytes in one instruction.
template <class T, int N>
struct alignas(T) alignas(alignment<sizeof(T) * N>) Pack {
  T item[N];
  __device__ T& operator[](int k) { return item[k]; }
  __device__ const T& operator[](int k) const { return item[k]; }
  __device__ static void* operator new(decltype(sizeof 0), void* at) { return at; }  // for store
};
