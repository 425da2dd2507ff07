// The op that does nothing. The loop that carries it moves and converts the elements.
#pragma once

template <class T>
struct Copy {
  __device__ T operator()(T x) const { return x; }
};
