// Lets the compiler say what a kernel's parameters are. It describes each by a number, and puts
// the numbers into the name of a function, where signature.py reads them.
#pragma once

namespace th2aten_signature {

enum Kind { OTHER, SIGNED, UNSIGNED, FLOAT, BOOL, COMPLEX, BFLOAT };

// What a type is made of: float for float4, say.
template <class T, class = void> struct Item { static constexpr int kind = OTHER, bytes = 0; };
template <class T> struct Item<T, decltype(void(typename T::value_type(((T*)0)->imag())))> {
  static constexpr int kind = COMPLEX, bytes = sizeof(T);
};
#define TH2ATEN_ITEM(T, its_kind, its_bytes) \
  template <> struct Item<T> { static constexpr int kind = its_kind, bytes = its_bytes; };
#define TH2ATEN_ITEMS(T, name, kind) \
  TH2ATEN_ITEM(T, kind, sizeof(T)) TH2ATEN_ITEM(name##2, kind, sizeof(T)) \
  TH2ATEN_ITEM(name##3, kind, sizeof(T)) TH2ATEN_ITEM(name##4, kind, sizeof(T))
#define TH2ATEN_INTEGERS(T, name) \
  TH2ATEN_ITEMS(signed T, name, SIGNED) TH2ATEN_ITEMS(unsigned T, u##name, UNSIGNED)
TH2ATEN_INTEGERS(char, char) TH2ATEN_INTEGERS(short, short) TH2ATEN_INTEGERS(int, int)
TH2ATEN_INTEGERS(long, long) TH2ATEN_INTEGERS(long long, longlong)
TH2ATEN_ITEMS(float, float, FLOAT) TH2ATEN_ITEMS(double, double, FLOAT)
TH2ATEN_ITEM(char, SIGNED, 1) TH2ATEN_ITEM(bool, BOOL, 1)

// From the lowest bit: kind (4 bits), pointer, const, item (6), alignment (12), size.
// A type that is only declared, or void, has no size.
template <class T> constexpr auto sizes(int) -> decltype(sizeof(T), 1ll) {
  return alignof(T) << 12 | (long long)sizeof(T) << 24;
}
template <class T> constexpr long long sizes(...) { return 0; }

template <class T> constexpr long long code = Item<T>::kind | Item<T>::bytes << 6 | sizes<T>(0);
template <> constexpr long long code<void> = 0;
template <class T> constexpr long long code<T*> = 16 | (code<T> & 16 ? 0 : code<T>);
template <class T> constexpr long long code<T&> = code<T*>;
template <class T> constexpr long long code<const T> = 32 | code<T>;
template <class T> constexpr long long code<volatile T> = code<T>;
template <class T> constexpr long long code<const volatile T> = 32 | code<T>;

template <long long... codes> struct Codes {};
template <class... Parameters> Codes<code<Parameters>...> of(void (*)(Parameters...));
template <class Codes> __global__ void th2aten_parameters() {}

// A function whose parameters spell out a variable's type: an element, its size, and each extent.
template <class T, class... Extents> struct th2aten_variable {
  __device__ static void th2aten_shape(T*, char (*)[sizeof(T)], Extents*...) {}
};
template <class T> struct th2aten_variable<T&> : th2aten_variable<T> {};
template <class T, size_t N_, class... Extents>
struct th2aten_variable<T[N_], Extents...> : th2aten_variable<T, Extents..., char[N_]> {};

}  // namespace th2aten_signature
