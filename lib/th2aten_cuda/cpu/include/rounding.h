// Conversions that round as a GPU does. A program's host code needs them too, for __half.
#pragma once

namespace host {

// A float as an integer, as the GPU converts it: out of range, the nearest that the type has.
// NaN gives the top bit alone, or 0 if neither type has more than 32 bits.
template <class To, class From>
__attribute__((no_sanitize("float-cast-overflow"))) To saturated(From x) {
  constexpr To top = To(1ull << (8 * sizeof(To) - 1)), least = top < 0 ? top : 0, most = ~least;
  if (x != x) return sizeof(To) == 8 || sizeof(From) == 8 ? top : 0;
  return x <= From(least) ? least : x >= From(most) ? most : To(x);
}

unsigned same_size(float);
unsigned long long same_size(double);

// Rounding twice goes wrong near a tie, unless the first rounding is to an odd last bit. This is
// `near + error` rounded so, where `near` is the nearest to that sum.
template <class T> T rounded_to_odd(T near, double error) {
  if (!(error < 0 || error > 0)) return near;
  auto bits = __builtin_bit_cast(decltype(same_size(near)), near);
  return __builtin_bit_cast(T, (bits - ((error < 0) != bool(__builtin_signbit(near)))) | 1);
}

// a + b, and a number of any type, as doubles that can be rounded again.
inline double odd_sum(double a, double b) {
  double sum = a + b, of_b = sum - a;
  return rounded_to_odd(sum, (a - (sum - of_b)) + (b - of_b));
}
inline double as_double(double x) { return x; }
template <class T, class = decltype(~T())> double as_double(T whole) {
  return odd_sum(whole - whole % 4096, whole % 4096);
}

}  // namespace host
