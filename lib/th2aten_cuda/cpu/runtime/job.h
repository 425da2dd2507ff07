// One launch, as job.py hands it over. The structures there mirror these.
#pragma once
#include "basics.h"
#include <stdarg.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "../include/export.h"
#include "../include/runtime.h"

struct Dim3 { unsigned x, y, z; };

enum Space { ARGUMENT, SHARED, GLOBAL, CONSTANT };

struct Region {  // memory that the kernel may touch
  uintptr_t begin, size;
  int space;
};

static inline bool within(uintptr_t begin, uintptr_t size, uintptr_t at, uintptr_t bytes) {
  return at - begin <= size && bytes <= size - (at - begin);
}

enum FaultCode {
  NONE, OUT_OF_BOUNDS, BAD_INDEX, LOCAL_INDEX, ROW_INDEX, MISALIGNED, DIVISION, OTHER_BARRIER,
  ABSENT_LANE, ASSERTION, NO_RETURN, STACK, CRASH, STOPPED, TOO_LONG, BAD_FREE, RACE, CAST_OVERFLOW,
  SHIFT_OVERFLOW, SIGNED_OVERFLOW, UNSET_SHARED, UNSET_LANE, UNSET_HEAP, UNSET_LOCAL, UNSET_GLOBAL,
  WMMA, LOCAL_OVERRUN,
};

struct Access {  // who did what, and at which call in the compiled kernel
  const void* site;
  long long block;
  int thread, action;
};

struct Fault {
  int code, bytes;
  uintptr_t address;
  long long value;
  Access access, other;
};

struct Job {
  Dim3 blocks, threads;
  const char* arguments;
  long long argument_bytes;
  const Region* regions;  // arguments and shared arrays first: most accesses go there
  int common_regions, all_regions;
  char* stacks_end;
  void* tracer;  // a Tracer, for the traced build
  Fault fault;  // what ended the launch
  Fault warning;  // the first operation whose result may not be a GPU's
  long long element, printed_bytes;
  void* team;  // a Team, if other cores may join in
  int runner, runners;
};

extern "C" {
host::LaunchState<Dim3> host_launch;
long long host_element;
alignas(1024) char host_dynamic_shared[1 << 20];
extern const void* host_table[];  // written by assembly.py

// The shortcuts that the same module puts before the calls of checks.h, in checked mode on x86-64.
struct Allowed { uintptr_t begin, count; } host_allowed[1024], *host_pending_check;
char* host_stack_limit;
}

#define CALLER __builtin_return_address(0)

static Job* job;  // null between launches
static const int PRINT_LIMIT = 1 << 20;
static char printed[PRINT_LIMIT];

// What the scheduler and the checks report. checked.cpp ignores most of it; traced.cpp listens.
namespace hooks {
static void launch_begins();
static long long next_block(long long done);  // or the first, after -1. Past the grid, the launch ends
static void block_begins();
static void thread_pauses();  // or ends
static void round_ends(int warp);
static void lanes_synchronize(int warp, unsigned lanes);
static void barrier_opens();
static void block_ends();
static void launch_ends();
static int context();                        // tells a helper's barrier apart by who called it
static const void* locate(const void* site); // the nearest line that the user can see
static const void* diverged_at(int thread, int other);  // where it waits, or the call that led there
static host::Word read_absent_lane(int lane, unsigned mask);  // what a shuffle gets from it
static void shuffled(int lane, host::Word value);  // the current thread got that from it
static bool records(const Fault&);          // whether the launch goes on after this
}  // namespace hooks
