// What host code calls in bridge.cpp, which passes it on to Python. host_text.py writes the calls.
#pragma once
#include <initializer_list>
#include <typeinfo>

#include "../../cpu/include/dim3.h"
#include "error_codes.h"

typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;

namespace host {

struct Word {  // an integer or an address
  long long value;
  template <class T> Word(T x) : value((long long)x) {}
};

// Calls the method of that name in runtime.py.
cudaError_t call(const char* name, std::initializer_list<Word> arguments = {});

// `f<<<grid, block>>>(x)` becomes `(configure(grid, block), f(x))`, and the body of f calls `launch`.
void configure(dim3 grid, dim3 block, size_t shared_bytes = 0, cudaStream_t stream = nullptr);

struct Argument { const volatile void* at; size_t bytes; };
struct Kernel {
  long long unit, overload, max_threads;  // the last from __launch_bounds__
  const char* name;                       // mangled, with its template's arguments
  long long count;
  const Argument* arguments;
};
void launch(const Kernel&);

template <class T> struct Passed { static const T& as(const T& value) { return value; } };
template <class T> struct Passed<T&> { static T* as(T& value) { return __builtin_addressof(value); } };

template <class... T>
void launch(int unit, int overload, int max_threads, const std::type_info& inside, const T&... values) {
  Argument arguments[] = {{__builtin_addressof(values), sizeof values}..., {}};
  launch(Kernel{unit, overload, max_threads, inside.name(), sizeof...(T), arguments});
}
template <class... T> constexpr int first(int x, T...) { return x; }

// A call whose first argument is the Kernel that this function would launch.
cudaError_t call_about(const void* kernel, const char* name, std::initializer_list<Word> arguments);

// Tells the next call how many bytes a variable has from this address on, if the compiler knows.
void note_room(const volatile void* at, size_t bytes);

[[noreturn]] void device_function_was_called();

template <class T> int variable(const char* name, int unit, bool managed, T& shadow) {
  return call("register_variable", {name, unit, managed, __builtin_addressof(shadow), sizeof shadow});
}

}  // namespace host
