// An inner index past its row in a shared array, which lands in the same array's next row.
#pragma once
#include "sandbox.h"

// The compiler reports the index before the access, and only the access shows the row.
static struct { const void* site; long long index, length, stride; } past_row;

// The size of an element of a type such as 'float [32]', or 0 if the name does not say.
static long long element_bytes(const char* type) {
  static const struct { const char* name; int bytes; } SCALARS[] = {
      {"double", 8}, {"long", 8}, {"short", 2}, {"half", 2}, {"bfloat16", 2}, {"float16", 2},
      {"float", 4},  {"char", 1}, {"bool", 1},  {"int", 4}};
  for (auto scalar : SCALARS)
    for (const char* at = type; (at = strstr(at, scalar.name)); at++) {
      const char* end = at + strlen(scalar.name);
      int width = *end == '2' || *end == '4' ? *end++ - '0' : 1;
      if (strchr("'_ ", at[-1]) && strchr("[ ", *end)) return scalar.bytes * width;
    }
  return 0;
}

extern "C" void host_shared_index(Binary* of, Word index) {
  const char *type = (const char*)(of->first + 1), *sizes = strrchr(type, '\'');
  while (--sizes > type && *sizes != '\'') {}  // a typedef is followed by what it stands for
  type = sizes, sizes = strchr(type, '[');
  if (!sizes || !atoi(sizes + 1)) return;
  past_row = {CALLER, of->second->value(index), atoi(sizes + 1), element_bytes(type)};
  while ((sizes = strchr(sizes + 1, '['))) past_row.stride *= atoi(sizes + 1);
  if (!past_row.stride) past_row.site = nullptr;
}

static long long gcd(long long a, long long b) { return b ? gcd(b, a % b) : a; }

// s[0][t] and s[buffer][0][t] read several rows as one, on purpose. Such a run of rows starts at
// a multiple of its length, and the array holds a whole number of them.
static void check_row(const Region& region, uintptr_t at, int action) {
  long long row = (long long)(at - region.begin) / past_row.stride - past_row.index;
  if (row < 0 || row % past_row.length) return;  // another access on the same line
  long long run = gcd(region.size / past_row.stride, row);
  const void* site = past_row.site;
  past_row.site = nullptr;
  if (past_row.index < 0 || past_row.index >= run)
    report({ROW_INDEX, int(past_row.length), at, past_row.index, current_access(site, action)});
}
