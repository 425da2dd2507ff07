// The runtime of the traced build: checked.cpp's, with listeners at every access and every branch.
#include "access_log.h"
#include "garbage.h"
#include "races.h"
#include "rows.h"
#include "warps.h"

// Each thread's calls so far, so that what a header does is put down to the line that called it.
static const int DEPTH = 64;
static struct Calls {
  int depth;
  struct { const void* visible; unsigned hash; const void *returns_to, *last_step; } frames[DEPTH];
} calls[1024];

static inline auto& frame() {
  Calls& mine = calls[current];
  return mine.frames[mine.depth < DEPTH ? mine.depth : DEPTH - 1];
}

static inline void add_event(const void* at, Event event) {
  Events& mine = events_of[current];
  if (mine.count == 2 * MAX_EVENTS) return;  // never, short of thousands of accesses with no branch
  event.order = uint64_t(0xffff - calls[current].depth) << 48 | (uintptr_t(at) & 0xffffffffffff);
  mine.events[mine.count++] = event;
}

static long long block_began_at, next_check;  // in steps

// Ends the run or gives up the block, if it has used its steps. The simulator stops as soon as the
// blocks so far show that all of them would take too long.
__attribute__((noinline)) static void check_budget(const void* at) {
  double expected = tracer->steps * (tracer->looks_ahead && block_number ? double(block_count) / (block_number + 1) : 1);
  Fault too_long = {TOO_LONG, 0, 0, (long long)expected, current_access(at)};
  if (expected > tracer->max_steps) job->fault = too_long;
  else if (tracer->steps - block_began_at <= tracer->block_steps) return void(next_check = tracer->steps + (tracer->looks_ahead ? 1 << 20 : 1 << 12));
  else if (!tracer->unfinished.code) tracer->unfinished = too_long;
  switch_fiber(&discarded, &caller_context);
}

// A lane whose events are full waits until its warp's have been counted.
static inline void make_room() {
  Events& mine = events_of[current];
  while (mine.count >= MAX_EVENTS) mine.more = true, wait_in(&Warp::ready), mine.more = false;
}

static inline void step(const void* at) {
  finish_logged_write(), check_second_write(), end_unset_read();
  past_row.site = nullptr;
  tracer->path = tracer->path * 31ull + uintptr_t(at);
  if (++tracer->steps >= next_check) check_budget(at);
  if (!counters) return;
  make_room();
  Event event = {0, 0, site_number(at)};
  if (event.site) event.turns = at <= frame().last_step, frame().last_step = at;
  add_event(at, event);
}

static Fault overflows[1024];  // each thread's last

namespace hooks {

static void launch_begins() {
  tracer = (Tracer*)job->tracer, counters = (Counters*)tracer->counters;
  access_log = (AccessLog*)tracer->access_log, pending_write.begin = nullptr, write_is_held_up = false;
  next_check = tracer->looks_ahead ? 1 << 20 : 0, blocks_done = -1;
  heap_hidden = tracer->trial ? heap->count : 0;
  host_frames.fill = 0x0101010101010101ull * tracer->garbage.stack_fill;
  for (const Region* r = common_begin; tracer->eager && r < common_end; r++)
    if (r->space == ARGUMENT) copy_on_access(r->begin, r->size, WRITTEN);
}

static long long next_block(long long) { return blocks_done++, next_sampled_block(); }

static void block_begins() {
  block_began_at = tracer->steps;
  for (int t = 0; tracer->backwards && t < thread_count; t++) threads[t].index = thread_index(thread_count - 1 - t);
  host_launch.thread = threads[0].index;
  garbage_begin_block();
  memset(rounds_of, 0, sizeof rounds_of);
  if (tracer->find_races) races_begin_block();
  if (counters) counters_begin_block();
  for (int t = 0; t < thread_count; t++) calls[t].depth = overflows[t].code = 0;
}

static void thread_pauses() { finish_logged_write(), check_second_write(), end_unset_read(), past_row.site = nullptr; }

static void round_ends(int warp) {
  rounds_of[warp]++;
  if (counters) count_warp(warp);
}

static void lanes_synchronize(int warp, unsigned lanes) {
  if (tracer->find_races) synchronize_lanes(warp, lanes);
  if (counters) count_warp(warp), forget_retained(warp);
}

static void barrier_opens() {
  log_barrier();
  returned_early = thread_count;
  for (int warp = 0; warp < warp_count; warp++) returned_early -= __builtin_popcount(warps[warp].alive);
  if (tracer->find_races) synchronize_block();
  tracer->barriers++;
  for (int warp = 0; counters && warp < warp_count; warp++)
    if (warps[warp].alive) forget_retained(warp), log_barrier_of(warp);
}

static void block_ends() {
  if (counters) hand_over_log();
}

static int context() { return frame().hash << 8; }
static const void* locate(const void* site) { return site_number(site) ? site : frame().visible; }

static const void* diverged_at(int thread, int other) {
  const Calls &mine = calls[thread], &theirs = calls[other];
  for (int d = 0; threads[thread].caller == threads[other].caller && d <= mine.depth && d < DEPTH; d++)
    if (mine.frames[d].visible != theirs.frames[d].visible) return mine.frames[d].visible;
  return threads[thread].caller;
}

// When recording, one fault of a kind for each pair of lines is enough.
static bool records(const Fault& fault) {
  log_fault(fault);
  if (!tracer->recording) return false;
  for (const Fault* old = tracer->faults; old < tracer->faults + tracer->fault_count; old++)
    if (old->code == fault.code && old->access.site == fault.access.site && old->other.site == fault.other.site)
      return true;
  if (tracer->fault_count < tracer->fault_capacity) tracer->faults[tracer->fault_count++] = fault;
  return true;
}

static void on_access(const Region& region, uintptr_t at, uintptr_t bytes, int action, int kind,
                      const void* caller) {
  end_stale_read();
  uintptr_t unset = uintptr_t(unset_read.at);  // a struct's copy is shown its read and its write, and then made
  if (action != WRITE || (at < unset + 4 * unset_read.count && unset < at + bytes)) end_unset_read();
  if (region.space == CONSTANT) return;
  tracer->steps++;
  if (region.space == ARGUMENT) {
    copy_on_access(at, bytes, action == READ ? COPIED : WRITTEN);
    Source& source = tracer->sources[&region - job->regions];
    source.was_read |= action != WRITE;
    if (source.unset_word && action != WRITE) fill_unset_global(region, source, at, bytes, action, caller);
  } else if (region.space == SHARED) {
    if (past_row.site) check_row(region, at, action);
    fill_unset_shared(region, at, bytes, action, caller);
  }
  if (tracer->watchpoint - at < bytes && action != READ)
    tracer->last_write = {NONE, int(bytes), at, kind, current_access(caller, action)};
  if (!tracer->find_races) return;
  const void* site = locate(caller);
  log_access(region, at, bytes, action, site, caller);
  check_races(region, at, bytes, action, kind, site ? site : caller);
  write_is_held_up = false;
  if (!counters) return;
  // A copy reads and writes in one call, and the write comes second.
  add_event((const char*)caller + (action == WRITE),
            {0, at, site_number(site), int(bytes), short(&region - job->regions), short(action), short(kind)});
}

static bool is_in_margin(uintptr_t at, uintptr_t bytes, int) {
  return within(tracer->arena_begin, tracer->arena_size, at, bytes);
}

static void enters(const void* caller) {
  if (!job) return;
  measure_frame((char*)__builtin_frame_address(0));
  step(caller);
  const void* visible = calls[current].depth ? locate(caller) : nullptr;
  unsigned hash = calls[current].depth ? frame().hash * 31 + unsigned(uintptr_t(caller)) : 0;
  calls[current].depth++;
  frame() = {visible, hash, caller};
}

// No variable does, since a frame is filled on entry.
static bool holds_a_return_address(uintptr_t at, uintptr_t bytes) {
  const Calls& mine = calls[current];
  for (uintptr_t word = (at + 7) / 8 * 8; word + 8 <= at + bytes; word += 8)
    for (int d = 1; d <= mine.depth && d < DEPTH; d++)
      if (*(const void**)word == mine.frames[d].returns_to) return true;
  return false;
}

static void launch_ends() {
  tracer->overflow = overflows[current], tracer->left_on_heap = heap->count - heap_hidden;
  while (tracer->trial && heap->count > heap_hidden) deallocate((void*)heap->blocks[heap->count - 1].begin);
  finish_logged_write(), end_stale_read(), end_unset_read(), second_write.bytes = 0;
  free_scratch();
}

}  // namespace hooks

// Trials are compared with one another, so theirs must repeat.
long long host::clock_reads(long long ticks) { return job && tracer->trial ? 16 * tracer->steps : ticks; }

// An int that overflows wraps round on a GPU, and hashes count on that. It is only kept, in case
// the thread goes on to use it as an index.
#define OVERFLOW_OF(operation, sign) \
  extern "C" void __ubsan_handle_##operation##_overflow(Check* of, Word a, Word b) { \
    if (job && of->first->bits() == 32) \
      overflows[current] = {SIGNED_OVERFLOW, sign, uintptr_t(of->first->value(a)), of->first->value(b), current_access(CALLER)}; \
  }
OVERFLOW_OF(add, '+') OVERFLOW_OF(sub, '-') OVERFLOW_OF(mul, '*')
extern "C" void __ubsan_handle_negate_overflow(Check*, Word) {}

extern "C" void __tsan_func_exit() {
  if (job) calls[current].depth--;
}

extern "C" void __sanitizer_cov_trace_pc() {
  if (job) step(CALLER);
}
