// The simulator's runtime: checked mode's, with races.h and warps.h listening to every step.
#include "races.h"
#include "warps.h"

// Each thread's calls so far, so that what a header does is put down to the line that called it.
static const int DEPTH = 64;
static struct Calls {
  int depth;
  struct { const void* visible; unsigned hash; const void* last_step; } frames[DEPTH];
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

// Stops a launch as soon as the blocks so far show that all of them would take too long.
__attribute__((noinline)) static void check_budget() {
  double blocks = double(job->blocks.x) * job->blocks.y * job->blocks.z;
  double expected = block_number ? tracer->steps * blocks / (block_number + 1) : tracer->steps;
  if (expected <= tracer->max_steps) return;
  job->fault = {TOO_LONG, 0, 0, (long long)expected, current_access(nullptr)};
  switch_fiber(&discarded, &caller_context);
}

// A lane whose events are full waits until its warp's have been counted.
static inline void make_room() {
  Events& mine = events_of[current];
  while (mine.count >= MAX_EVENTS) mine.more = true, wait_in(&Warp::ready), mine.more = false;
}

static inline void step(const void* at) {
  check_second_write();
  if (++tracer->steps % (1 << 20) == 0) check_budget();
  make_room();
  Event event = {0, 0, site_number(at)};
  if (event.site) event.turns = at <= frame().last_step, frame().last_step = at;
  add_event(at, event);
}

static void log_access(uintptr_t at, uintptr_t bytes, int action) {
  if (tracer->log_count++ < tracer->log_capacity)
    tracer->log[tracer->log_count - 1] = {at, int(block_number), current, action, int(bytes)};
}

namespace hooks {

static void block_begins() {
  tracer = (Tracer*)job->tracer;
  races_begin_block(), counters_begin_block();
  for (int t = 0; t < thread_count; t++) calls[t].depth = 0;
}

static void thread_pauses() { check_second_write(); }
static void round_ends(int warp) { count_warp(warp); }
static void lanes_synchronize(int warp, unsigned lanes) {
  synchronize_lanes(warp, lanes);
  count_warp(warp), forget_retained(warp);
}

static void barrier_opens() {
  synchronize_block();
  totals().barriers++, traffic(0).barriers++;
  count_block_phase();
  for (int warp = 0; warp < warp_count; warp++) forget_retained(warp);
}

static void block_ends() {
  check_early_reads(), count_block_phase();
  totals().distinct_read = distinct_read, totals().distinct_written = distinct_written;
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
  if (!tracer->recording) return false;
  for (const Fault* old = tracer->faults; old < tracer->faults + tracer->fault_count; old++)
    if (old->code == fault.code && old->access.site == fault.access.site && old->other.site == fault.other.site)
      return true;
  if (tracer->fault_count < tracer->fault_capacity) tracer->faults[tracer->fault_count++] = fault;
  return true;
}

static void on_access(const Region& region, uintptr_t at, uintptr_t bytes, int action, int kind,
                   const void* caller) {
  if (region.space == CONSTANT) return;
  const void* site = locate(caller);
  tracer->steps++;
  check_races(region, at, bytes, action, kind, site ? site : caller);
  if (region.space != SHARED) log_access(at, bytes, action);
  // A copy reads and writes in one call, and the write comes second.
  add_event((const char*)caller + (action == WRITE),
       {0, at, site_number(site), int(bytes), short(&region - job->regions), short(action), short(kind)});
}

static bool is_in_margin(uintptr_t at, uintptr_t bytes, int action) {
  bool safe = within(tracer->arena_begin, tracer->arena_size, at, bytes);
  if (safe) log_access(at, bytes, action);
  return safe;
}

static void enters(const void* caller) {
  if (!job) return;
  step(caller);
  const void* visible = calls[current].depth ? locate(caller) : nullptr;
  unsigned hash = calls[current].depth ? frame().hash * 31 + unsigned(uintptr_t(caller)) : 0;
  calls[current].depth++;
  frame() = {visible, hash};
}

static void launch_ends() { free_scratch(); }

}  // namespace hooks

extern "C" void __tsan_func_exit() {
  if (job) calls[current].depth--;
}

extern "C" void __sanitizer_cov_trace_pc() {
  if (job) step(CALLER);
}
