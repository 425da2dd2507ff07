// CUDA's vector types, from char1 to double4. Two or four values are aligned to their whole size,
// up to 16 bytes, so that one instruction moves them.
#pragma once

// nvcc has these from the system's headers, and tutorials use them.
using ushort = unsigned short;
using uint = unsigned;
using ulong = unsigned long;

#define VECTORS(name, T) \
  struct name##1 { T x; }; \
  struct alignas(2 * sizeof(T)) name##2 { T x, y; }; \
  struct alignas(sizeof(T) < 4 ? 4 * sizeof(T) : 16) name##4 { T x, y, z, w; }; \
  template <class = void> name##1 make_##name##1(T x) { return {x}; } \
  template <class = void> name##2 make_##name##2(T x, T y) { return {x, y}; } \
  template <class = void> name##3 make_##name##3(T x, T y, T z) { return {x, y, z}; } \
  template <class = void> name##4 make_##name##4(T x, T y, T z, T w) { return {x, y, z, w}; }
#define ALL(name, T) struct name##3 { T x, y, z; }; VECTORS(name, T)
ALL(char, signed char) ALL(uchar, unsigned char) ALL(short, short) ALL(ushort, unsigned short)
ALL(int, int) VECTORS(uint, unsigned)  // uint3 is the type of threadIdx, and is defined with it
ALL(long, long) ALL(ulong, unsigned long)
ALL(longlong, long long) ALL(ulonglong, unsigned long long) ALL(float, float) ALL(double, double)
#undef ALL
#undef VECTORS
