// Runs blocks on one core, one after another, and within a block warp after warp.
// The lanes of a warp take turns in rounds. A turn lasts until the thread must wait, or ends.
#pragma once
#include "job.h"
#include "fibers.h"

using host::Word;

struct Thread {
  Context context;
  Dim3 index;
  int stack;      // its number, or -1 if the thread has not started
  int site;       // which barrier or __activemask it waits at
  unsigned mask;  // whom it waits for, and then who came
  bool orders;    // whether it orders memory, as __syncwarp does and a shuffle does not
  const void* caller;
  Word sent, published;
};

// Sets of lanes. A living lane that is in none of the others has a turn in this round.
struct Warp { unsigned alive, ready, at_barrier, at_warp_sync, at_activemask; };

static Thread threads[1024];
static Warp warps[32];
static int thread_count, warp_count, current;
static long long block_number, block_count;
static int atomics_in_a_row, last_to_use_atomic;
static int turn, rounds;      // the warp that is running, and for how many rounds so far
static const int MOST_ROUNDS = 256;  // after which its lanes may be polling for one that waits
static unsigned this_round;   // its lanes that are still to come
static int votes, last_votes;
static Context caller_context, discarded;
static bool sequential;  // no thread of this block has waited yet, so they just run in order

// The first stack is large, and the only one that a kernel without barriers needs.
// The sizes are job.py's too. The odd part spreads the stacks over the cache's sets.
static const long FIRST_STACK = 8 << 20, STACK_BYTES = (128 << 10) + 320, LIBRARY_ROOM = 24 << 10;
static int free_stacks[1024], free_count;
static char *stack_top, *stack_bottom;

static void use_stack(int number) {
  stack_bottom = job->stacks_end - FIRST_STACK - number * STACK_BYTES;
  stack_top = stack_bottom + (number ? STACK_BYTES : FIRST_STACK);
  host_stack_limit = stack_bottom + LIBRARY_ROOM;
}

static Access access_by(int thread, const void* site, int action = READ) {
  return {site, block_number, thread, action};
}

static Access current_access(const void* site, int action = READ) {
  return access_by(current, hooks::locate(site), action);
}

// Ends the launch, unless the simulator is to record the fault and go on.
static void report(const Fault& fault) {
  if (hooks::records(fault)) return;
  job->fault = fault;
  switch_fiber(&discarded, &caller_context);
}

static void release(int warp, unsigned lanes) {
  Thread* lane = threads + 32 * warp;
  EACH_LANE(k, lanes) lane[k].mask = lanes, lane[k].published = lane[k].sent;
  if (lane[__builtin_ctz(lanes)].orders) hooks::lanes_synchronize(warp, lanes);
  warps[warp].at_warp_sync &= ~lanes, warps[warp].at_activemask &= ~lanes;
  warps[warp].ready |= lanes;
}

// Between rounds: release each warp sync that all the living lanes of its mask have reached.
static void release_warp_syncs(int number) {
  Warp& warp = warps[number];
  Thread* lane = threads + 32 * number;
  for (unsigned waiting = warp.at_warp_sync; waiting;) {
    unsigned mask = lane[__builtin_ctz(waiting)].mask, come = 0;
    EACH_LANE(k, waiting) come |= unsigned(lane[k].mask == mask) << k;
    if (come == (mask & warp.alive)) release(number, come);
    waiting &= ~come;
  }
  if (!warp.at_activemask || (warp.ready && rounds < MOST_ROUNDS)) return;
  int first = 1 << 30;  // the lanes that are behind in the text go first, and so catch up
  unsigned together = 0;
  EACH_LANE(k, warp.at_activemask) first = lane[k].site < first ? lane[k].site : first;
  EACH_LANE(k, warp.at_activemask) together |= unsigned(lane[k].site == first) << k;
  release(number, together);
}

// No thread can run. Open the barrier at which they wait, and say whether any are left.
static bool open_barrier() {
  int first = -1;
  for (int w = 0; w < warp_count; w++) {
    if (unsigned stuck = warps[w].at_warp_sync) {
      int t = 32 * w + __builtin_ctz(stuck);
      unsigned come = 0;
      EACH_LANE(k, stuck) come |= unsigned(threads[32 * w + k].mask == threads[t].mask) << k;
      int absent = 32 * w + __builtin_ctz(threads[t].mask & warps[w].alive & ~come);
      report({ABSENT_LANE, 0, 0, threads[t].mask, access_by(t, threads[t].caller),
              access_by(absent, threads[absent].caller)});
      release(w, come);
      return true;
    }
  }
  for (int w = 0; w < warp_count; w++) {
    EACH_LANE(k, warps[w].at_barrier) {
      int t = 32 * w + k;
      if (first < 0) first = t;
      if (threads[t].site != threads[first].site)
        report({OTHER_BARRIER, 0, 0, 0, access_by(t, hooks::diverged_at(t, first)),
                access_by(first, hooks::diverged_at(first, t))});
    }
    warps[w].ready = warps[w].at_barrier, warps[w].at_barrier = 0;
  }
  if (first < 0) return false;
  last_votes = votes, votes = 0;
  hooks::barrier_opens();
  turn = warp_count - 1;
  return true;
}

static void begin_block() {
  Dim3 grid = job->blocks, &at = host_launch.block;
  long long row = block_number < grid.x ? 0 : block_number / grid.x;
  at = {unsigned(block_number - row * grid.x), row ? unsigned(row % grid.y) : 0, row ? unsigned(row / grid.y) : 0};
  last_to_use_atomic = -1;
  for (int w = 0; w < warp_count; w++) {
    int lanes = thread_count - 32 * w;
    warps[w].alive = warps[w].ready = lanes < 32 ? (1u << lanes) - 1 : ~0u;
  }
  turn = warp_count - 1;
  sequential = !job->tracer;
  hooks::block_begins();
}

// Finds the warp that has the next round. After the last block, it does not return.
__attribute__((noinline)) static void next_round() {
  if (warps[turn].at_warp_sync | warps[turn].at_activemask) release_warp_syncs(turn);
  hooks::round_ends(turn);
  // A warp keeps the core while it can run, but not for ever: it may be polling for another.
  if (!warps[turn].ready || ++rounds > MOST_ROUNDS) {
    rounds = 0;
    for (int asked = 0; turn = turn + 1 < warp_count ? turn + 1 : 0, !warps[turn].ready;) {
      if (++asked < warp_count) continue;
      asked = 0;
      if (open_barrier()) continue;
      hooks::block_ends();
      block_number = hooks::next_block(block_number);
      if (block_number >= block_count) switch_fiber(&discarded, &caller_context);
      begin_block();
    }
  }
  this_round = warps[turn].ready, warps[turn].ready = 0;
}

__attribute__((always_inline)) static inline Thread& next_thread() {
  hooks::thread_pauses();
  if (!this_round) next_round();
  current = 32 * turn + __builtin_ctz(this_round);
  this_round &= this_round - 1;
  host_launch.thread = threads[current].index;
  const char* soon = (const char*)threads[(current + 2) % 1024].context.stack;
  __builtin_prefetch(soon), __builtin_prefetch(soon + 64);  // a block's stacks outgrow the first cache
  return threads[current];
}

// Brings the warps' sets up to date, after threads have run in order without them.
static inline void leave_sequential() {
  if (!sequential) return;
  sequential = false;
  int stack = threads[0].stack;
  threads[0].stack = -1, threads[current].stack = stack;
  for (turn = 0; turn < current / 32; turn++) warps[turn].alive = warps[turn].ready = 0;
  warps[turn].alive &= ~0u << current % 32, warps[turn].ready = 0;
  this_round = warps[turn].alive & ~(1u << current % 32);
}

// Ends the current thread. One that has not started takes over its stack, with no switch.
static inline void retire() {
  leave_sequential();
  int stack = threads[current].stack;
  threads[current].stack = -1;
  warps[turn].alive &= ~(1u << current % 32);
  Thread& next = next_thread();
  if (next.stack < 0) {
    next.stack = stack;
    return;
  }
  free_stacks[free_count++] = stack;
  use_stack(next.stack);
  switch_fiber(&discarded, &next.context);
}

static void run_threads() {
  for (;; retire()) {
    host_thread();
    for (int t = current + 1; sequential && t < thread_count; t++)
      current = t, host_launch.thread = threads[t].index, host_thread();
  }
}

// Abandons the current thread where it stands, after a fault that it cannot go on from.
[[noreturn]] static void abandon_thread() {
  Context fresh = starting([] { retire(), run_threads(); }, stack_top);
  switch_fiber(&discarded, &fresh);
  __builtin_unreachable();
}

// Puts the current thread into one of its warp's sets, and runs others until its turn comes again.
__attribute__((always_inline)) static inline void wait_in(unsigned Warp::*set) {
  leave_sequential();
  Thread& me = threads[current];
  warps[turn].*set |= 1u << current % 32;
  Thread& next = next_thread();
  if (&next == &me) return;
  bool started = next.stack >= 0;
  if (!started) next.stack = free_stacks[--free_count];
  use_stack(next.stack);
  if (!started) next.context = starting(run_threads, stack_top);
  switch_fiber(&me.context, &next.context);
}

static Dim3 thread_index(unsigned t) {
  Dim3 size = job->threads;
  return {t % size.x, t / size.x % size.y, t / size.x / size.y};
}

// Runs blocks from `block_number` on, until all are done, or one faults or is given up.
static void run_blocks() {
  for (unsigned t = 0; t < unsigned(thread_count); t++) {
    threads[t].index = thread_index(t);
    threads[t].stack = -1;
    free_stacks[t] = thread_count - 1 - t;
  }
  memset(warps, 0, sizeof warps);
  host_launch.thread = {0, 0, 0};
  host_launch.threads = job->threads, host_launch.blocks = job->blocks;
  votes = rounds = current = 0;
  begin_block();
  turn = 0, this_round = warps[0].ready & ~1u, warps[0].ready = 0;
  free_count = thread_count - 1;
  use_stack(threads[0].stack = 0);
  Context first = starting(run_threads, stack_top);
  switch_fiber(&caller_context, &first);
}

static void measure_grid() {
  Dim3 size = job->threads;
  thread_count = size.x * size.y * size.z, warp_count = (thread_count + 31) / 32;
  block_count = (long long)job->blocks.x * job->blocks.y * job->blocks.z;
}

static void run_grid() {
  hooks::launch_begins();
  for (block_number = -1; !job->fault.code && block_number < block_count;)
    if ((block_number = hooks::next_block(block_number)) < block_count) run_blocks();
}

int host::lane() { return current % 32; }
Word host::lane_value(int lane) { return threads[32 * turn + lane].published; }

int host::barrier(int site, int vote) {
  threads[current].site = site + hooks::context();
  threads[current].caller = hooks::locate(CALLER);
  votes += vote != 0;
  wait_in(&Warp::at_barrier);
  return last_votes;
}

host::WarpSync host::warp_sync(unsigned mask, Word value, int from) {
  Thread& me = threads[current];
  if (!(mask >> current % 32 & 1)) {
    report({ABSENT_LANE, 0, 0, mask, current_access(CALLER), current_access(CALLER)});
    return {1u << current % 32, value};
  }
  me.mask = mask, me.sent = value, me.orders = from < 0, me.caller = hooks::locate(CALLER);
  wait_in(&Warp::at_warp_sync);
  if (from < 0) return {me.mask, 0};
  value = me.mask >> from & 1 ? lane_value(from) : hooks::read_absent_lane(from, mask);
  hooks::shuffled(from, value);
  return {me.mask, value};
}

unsigned host::active(int site) {
  Thread& me = threads[current];
  me.site = site, me.orders = false;
  wait_in(&Warp::at_activemask);
  return me.mask;
}
