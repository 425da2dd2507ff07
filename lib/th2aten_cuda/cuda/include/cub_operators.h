// CUB 3 dropped these operators, and most kernels still use them. This must compile as C++11.
// They come by way of a namespace of their own, so that CUB's or a kernel's own definition wins.
#pragma once

namespace th2aten_cub {
#define TH2ATEN_OPERATOR(name, value) \
  struct name { \
    template <class A_, class B_> \
    __device__ auto operator()(A_ a, B_ b) const -> decltype(true ? A_(a) : B_(b)) { return value; } \
  };
TH2ATEN_OPERATOR(Min, b < a ? b : a) TH2ATEN_OPERATOR(Max, a < b ? b : a)
#undef TH2ATEN_OPERATOR
struct Sum {
  template <class A_, class B_> __device__ auto operator()(A_ a, B_ b) const -> decltype(a + b) { return a + b; }
};
}  // namespace th2aten_cub

namespace cub {
using namespace th2aten_cub;
}
