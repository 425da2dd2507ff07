// What the simulator is given and what it hands back. simulator/trace.py mirrors these.
#pragma once
#include "entry.h"

struct GlobalAccess {  // one access to global memory
  uintptr_t address;
  int block, thread, action, bytes;
};

struct Pointee { int size, alignment; };  // of a raw kernel's parameter; 0 if not known

struct Site {  // all but the last is what simulator/text.py says of its line
  long long rolled, unrolled;  // it heads a loop that the GPU's compiler leaves, or unrolls in full
  long long striding;          // not 0 if it is in a grid-stride loop
  long long guard;             // its number, if it has a condition
  long long runs[2];           // how often a warp took a step here: outside such a loop, and inside
};

struct Tracer {
  uintptr_t code_begin, code_size;
  const int* site_at;  // for each byte of code: 1 + the number of the call that returns there, or 0
  const Pointee* pointees;  // for each region
  uintptr_t arena_begin, arena_size;  // the copies of the arguments, with margins between them
  long long recording, max_steps, steps;
  Fault* faults;
  long long fault_capacity, fault_count;
  GlobalAccess* log;
  long long log_capacity, log_count;
  void *totals, *rows;  // see counters.h
  void* traffic;
  Site* sites;
  long long site_count, restricted;  // whether the text says __restrict__
};

static Tracer* tracer;

static inline int site_number(const void* site) {
  uintptr_t offset = uintptr_t(site) - tracer->code_begin;
  return offset < tracer->code_size ? tracer->site_at[offset] : 0;
}

// Memory that lasts until the launch is over, however it ends.
static void** scratch_chunks;

static void* scratch(size_t bytes, bool zeroed = true) {
  static char *next, *end;
  bytes = (bytes + 15) & ~size_t(15);
  if (!scratch_chunks || size_t(end - next) < bytes) {
    size_t size = 16 + (bytes > 1 << 22 ? bytes : 1 << 22);
    void** chunk;
    {
      Uninterruptible guard;
      if ((chunk = (void**)malloc(size))) *chunk = scratch_chunks, scratch_chunks = chunk;
    }
    if (!chunk) job->fault = {TOO_LONG}, switch_fiber(&discarded, &caller_context);
    next = (char*)chunk + 16, end = (char*)chunk + size;
  }
  next += bytes;
  return zeroed ? memset(next - bytes, 0, bytes) : next - bytes;
}

static void free_scratch() {
  while (void** chunk = scratch_chunks) scratch_chunks = (void**)*chunk, free(chunk);
}
