// What the runtime shares with estimator/native/.
#pragma once

template <class T> static inline T larger(T a, T b) { return a > b ? a : b; }
template <class T> static inline T smaller(T a, T b) { return a < b ? a : b; }

enum Action { READ, WRITE, ATOMIC };

#define EACH_LANE(k, lanes) \
  for (unsigned left = (lanes), k; left && (k = __builtin_ctz(left), true); left &= left - 1)
