// What a kernel sees of torch on the CPU. Each type has the layout of torch's own.
#include <cuda_bf16.h>

namespace c10 {

#define TH2ATEN_SIXTEEN(Name, Cuda) \
  struct Name { \
    unsigned short x; \
    Name() = default; \
    HOST_INLINE Name(float value) : x(Cuda##_raw(Cuda(value)).x) {} \
    HOST_INLINE Name(Cuda value) : x(Cuda##_raw(value).x) {} \
    HOST_INLINE operator float() const { return Cuda(Cuda##_raw{x}); } \
    HOST_INLINE operator Cuda() const { return Cuda##_raw{x}; } \
  }; \
  HOST_INLINE Name operator-(Name a) { return -float(a); } \
  TH2ATEN_OPERATOR(Name, +) TH2ATEN_OPERATOR(Name, -) TH2ATEN_OPERATOR(Name, *) TH2ATEN_OPERATOR(Name, /) \
  TH2ATEN_TEST(Name, <) TH2ATEN_TEST(Name, >) TH2ATEN_TEST(Name, <=) TH2ATEN_TEST(Name, >=) \
  TH2ATEN_TEST(Name, ==) TH2ATEN_TEST(Name, !=)
#define TH2ATEN_WITH(Name, op, Other, Result) \
  HOST_INLINE Result operator op(Name a, Other b) { return float(a) op b; } \
  HOST_INLINE Result operator op(Other a, Name b) { return a op float(b); }
#define TH2ATEN_OPERATOR(Name, op) \
  HOST_INLINE Name operator op(Name a, Name b) { return float(a) op float(b); } \
  HOST_INLINE Name& operator op##=(Name& a, Name b) { return a = a op b; } \
  HOST_INLINE float& operator op##=(float& a, Name b) { return a op##= float(b); } \
  TH2ATEN_WITH(Name, op, float, float) TH2ATEN_WITH(Name, op, double, double) \
  TH2ATEN_WITH(Name, op, int, Name) TH2ATEN_WITH(Name, op, int64_t, Name)
#define TH2ATEN_TEST(Name, op) \
  HOST_INLINE bool operator op(Name a, Name b) { return float(a) op float(b); } \
  TH2ATEN_WITH(Name, op, float, bool) TH2ATEN_WITH(Name, op, double, bool) TH2ATEN_WITH(Name, op, int, bool)
TH2ATEN_SIXTEEN(Half, __half) TH2ATEN_SIXTEEN(BFloat16, __nv_bfloat16)

namespace cuda::compat {
using namespace ::th2aten_std;
using ::max, ::min, ::normcdf, ::rsqrt;
}  // namespace cuda::compat

}  // namespace c10

#define TH2ATEN_LIMITS(Name, most, least, step) \
  template <> struct std::numeric_limits<c10::Name> { \
    static c10::Name max() { return most; } \
    static c10::Name lowest() { return -most; } \
    static c10::Name min() { return least; } \
    static c10::Name epsilon() { return step; } \
    static c10::Name infinity() { return INFINITY; } \
    static c10::Name quiet_NaN() { return NAN; } \
  };
TH2ATEN_LIMITS(Half, 65504.f, 0x1p-14f, 0x1p-10f) TH2ATEN_LIMITS(BFloat16, 0x1.fep127f, 0x1p-126f, 0x1p-7f)

namespace at {

using namespace c10;

template <class T_>
using opmath_type = std::conditional_t<std::is_same<T_, Half>::value || std::is_same<T_, BFloat16>::value, float, T_>;
template <class T_, bool CUDA_>
using acc_type = std::conditional_t<std::is_integral<T_>::value && !std::is_same<T_, bool>::value, int64_t,
                                    std::conditional_t<!CUDA_ && std::is_same<T_, float>::value, double, opmath_type<T_>>>;
template <class T_> constexpr T_ ceil_div(T_ a, T_ b) { return (a + b - 1) / b; }

template <class T_> struct DefaultPtrTraits {};
template <class T_> struct RestrictPtrTraits {};

template <class T_, size_t N_, template <class> class Traits_ = DefaultPtrTraits, class Index_ = int64_t>
struct TensorAccessor {
  T_* data_;
  Index_ sizes_[N_], strides_[N_];

  HOST_INLINE T_* data() const { return data_; }
  HOST_INLINE Index_ size(Index_ k) const { return sizes_[k]; }
  HOST_INLINE Index_ stride(Index_ k) const { return strides_[k]; }
  HOST_INLINE decltype(auto) operator[](Index_ k) const {
    if constexpr (N_ == 1) {
      return data_[strides_[0] * k];
    } else {
      TensorAccessor<T_, N_ - 1, Traits_, Index_> inner = {data_ + strides_[0] * k};
      for (size_t d = 1; d < N_; d++) inner.sizes_[d - 1] = sizes_[d], inner.strides_[d - 1] = strides_[d];
      return inner;
    }
  }
};
template <class T_, size_t N_, template <class> class Traits_ = DefaultPtrTraits, class Index_ = int64_t>
using GenericPackedTensorAccessor = TensorAccessor<T_, N_, Traits_, Index_>;
template <class T_, size_t N_, template <class> class Traits_ = DefaultPtrTraits, class Index_ = int64_t>
using PackedTensorAccessor = TensorAccessor<T_, N_, Traits_, Index_>;
template <class T_, size_t N_, template <class> class Traits_ = DefaultPtrTraits>
using PackedTensorAccessor32 = TensorAccessor<T_, N_, Traits_, int32_t>;
template <class T_, size_t N_, template <class> class Traits_ = DefaultPtrTraits>
using PackedTensorAccessor64 = TensorAccessor<T_, N_, Traits_, int64_t>;

namespace cuda::detail { constexpr int CUDA_NUM_THREADS = 1024; }
namespace native {}

}  // namespace at

namespace torch { using namespace at; }

HOST_INLINE c10::Half atomicAdd(c10::Half* at, c10::Half x) { return atomicAdd((__half*)at, __half_raw{x.x}); }
HOST_INLINE c10::BFloat16 atomicAdd(c10::BFloat16* at, c10::BFloat16 x) {
  return atomicAdd((__nv_bfloat16*)at, __nv_bfloat16_raw{x.x});
}
template <class T_, class U_> HOST_INLINE T_ gpuAtomicAdd(T_* at, U_ x) {
#ifdef __CUDACC_RTC__
  if constexpr (std::is_integral<T_>::value && sizeof(T_) == 8) return atomicAdd((unsigned long long*)at, x);
  else return atomicAdd(at, T_(x));
#else
  return host::atomically(at, [=](T_ old) { return T_(old + T_(x)); });
#endif
}
template <class T_, class U_> HOST_INLINE void gpuAtomicAddNoReturn(T_* at, U_ x) { gpuAtomicAdd(at, x); }

#define TH2ATEN_SHUFFLE(name, function) \
  template <class T_> HOST_INLINE T_ name(T_ x, int by, int width = 32, unsigned mask = ~0u) { return function(mask, x, by, width); }
TH2ATEN_SHUFFLE(WARP_SHFL, __shfl_sync) TH2ATEN_SHUFFLE(WARP_SHFL_XOR, __shfl_xor_sync)
TH2ATEN_SHUFFLE(WARP_SHFL_UP, __shfl_up_sync) TH2ATEN_SHUFFLE(WARP_SHFL_DOWN, __shfl_down_sync)
