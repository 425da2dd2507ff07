// The arrays and the index that the strings of an ElementwiseKernel or ReductionKernel see.
// The names and the members are CuPy's. Strides count bytes.
#pragma once

#ifndef HOST_INLINE
#define HOST_INLINE __forceinline__
#endif
#ifndef M_PI
#define M_PI 3.14159265358979323846
#endif

namespace cupy::type_traits {
template <bool, class A, class B> struct conditional { using type = A; };
template <class A, class B> struct conditional<false, A, B> { using type = B; };
template <bool, class T = void> struct enable_if {};
template <class T> struct enable_if<true, T> { using type = T; };
template <class A, class B> struct is_same { static constexpr bool value = false; };
template <class A> struct is_same<A, A> { static constexpr bool value = true; };
}  // namespace cupy::type_traits

// Splits a row-major index. Most dimensions need no division.
template <int N>
__device__ void split_index(ptrdiff_t i, const ptrdiff_t (&shape)[N], ptrdiff_t (&index)[N]) {
  for (int d = N - 1; d > 0; d--) {
    ptrdiff_t rest = i < shape[d] ? 0 : i >> 32 ? i / shape[d] : unsigned(i) / unsigned(shape[d]);
    index[d] = i - rest * shape[d], i = rest;
  }
  index[0] = i;
}

template <int N>
struct CIndexer {
  static constexpr int ndim = N;
  typedef ptrdiff_t index_t[N];
  ptrdiff_t size_, shape_[N], index_[N];

  __device__ ptrdiff_t size() const { return size_; }
  __device__ const index_t& get() const { return index_; }
  __device__ void set(ptrdiff_t i) { split_index(i, shape_, index_); }
};

template <class T, int N>
struct CArray {
  static constexpr int ndim = N;
  typedef ptrdiff_t index_t;
  T* data_;
  ptrdiff_t size_, dense_, shape_[N], strides_[N];

  __device__ ptrdiff_t size() const { return size_; }
  __device__ const ptrdiff_t* shape() const { return shape_; }
  __device__ const ptrdiff_t* strides() const { return strides_; }

  template <class Int>
  __device__ HOST_INLINE T& operator[](const Int (&index)[N]) { return *at(index); }
  template <class Int>
  __device__ HOST_INLINE const T& operator[](const Int (&index)[N]) const { return *at(index); }
  __device__ HOST_INLINE T& operator[](ptrdiff_t i) { return *flat(i); }
  __device__ HOST_INLINE const T& operator[](ptrdiff_t i) const { return *flat(i); }

  template <class Int>
  __device__ T* at(const Int (&index)[N]) const {
    ptrdiff_t offset = 0;
    for (int d = 0; d < N; d++) offset += index[d] * strides_[d];
    return (T*)((char*)data_ + offset);
  }

  __device__ HOST_INLINE T* flat(ptrdiff_t i) const {
#ifndef __CUDACC__
    if (i < 0 || i >= size_) host::bad_index(data_, i);
#endif
    if (N == 1) return (T*)((char*)data_ + i * strides_[0]);
    if (dense_) return data_ + i;
    ptrdiff_t index[N];
    split_index(i, shape_, index);
    return at(index);
  }
};
