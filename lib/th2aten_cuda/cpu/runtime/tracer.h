// What a traced run is given, and what it hands back. sandbox.py mirrors these.
#pragma once
#include "job.h"

struct Source {  // what the copy of an argument is made from
  const char* begin;
  long long period;  // if not 0, `begin` is a pattern of so many bytes, to be repeated
  long long was_read;
  long long unset_word;  // if not 0, what it holds wherever nothing has written
};

struct Sample {  // the blocks that run: the first `head`, and then the `others`
  long long head, count, others[32];  // with `head` as -1, the run chooses them
};

struct Garbage {  // see garbage.h
  long long fill, stack_fill;       // bytes
  long long other_fill, other_for;  // so many of the first sources hold that instead of `fill`
  long long count;
  Fault last_other;
};

struct Tracer {
  uintptr_t code_begin, code_size;
  const int* site_at;  // for each byte of code: 1 + the number of the call that returns there, or 0

  uintptr_t arena_begin, arena_size;  // the copies of the arguments, with margins between them
  char* before;                       // as large: what each written chunk held at first
  char* chunk_states;
  Source* sources;
  long long eager;  // copy every chunk at the start

  long long max_steps, sample_steps, block_steps;  // to end the run, its head, and one block
  long long looks_ahead;                           // end it as soon as `max_steps` are foreseen
  long long steps, path, barriers;                 // `path` is a hash of the steps

  long long find_races, recording;
  Fault* faults;
  long long fault_capacity, fault_count;
  long long trial, left_on_heap;  // a trial run leaves the heap as it was
  void* counters;                 // see request_log.h
  void* access_log;               // null, or see access_log.h
  uintptr_t watchpoint;
  long long backwards;            // run the sample's blocks, and their threads, from the last to the first
  long long stale, stale_reads;  // racing reads get the value from before the launch; how many that changed

  Sample sample;
  Garbage garbage;
  Fault last_write;  // to the watchpoint
  Fault unfinished;  // the first block that was given up after `block_steps`
  Fault overflow;    // the faulting thread's last signed overflow, in a build that looks for them
};
