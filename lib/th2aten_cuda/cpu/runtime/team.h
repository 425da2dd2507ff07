// The runners of a long launch share out its blocks. Each is a copy of the library, on a thread of
// its own: see cores.py. Runner 0 starts first, and leaves last.
//
// Blocks that do not race can affect each other only through atomic and volatile accesses. A block
// makes none of those until all earlier blocks have ended, so the result is that of one core.
#pragma once
#include "scheduler.h"
#include "signals.h"

static const int MAX_RUNNERS = 64;  // as in cores.py
static const int THREADS_IN_A_BATCH = 1 << 14;

struct Member {
  alignas(128) bool busy;  // each has a cache line to itself
  long long block;         // all of its blocks before this one have ended
  void (*stop)();
  void (*recover)(int signal);
};

struct Team {
  long long next_block;
  int dismissed;   // how many of the last runners are to take no more blocks
  bool has_waits;  // a block has had to come after the earlier ones
  Member members[MAX_RUNNERS];
};
static Team own_team;  // in use when this library is runner 0

template <class T> static inline T load(const T& at) { return __atomic_load_n(&at, __ATOMIC_SEQ_CST); }
template <class T> static inline void store(T& at, T value) { __atomic_store_n(&at, value, __ATOMIC_SEQ_CST); }

static Team* team;
static long long batch_end, batch_size;
static bool is_earliest;  // no other runner has a block before this one's
static struct { long long since, waited, batches; } effort;

static long long ticks() {
#ifdef __x86_64__
  return __builtin_ia32_rdtsc();
#else
  long long count;
  asm volatile("mrs %0, cntvct_el0" : "=r"(count));
  return count;
#endif
}

template <class Condition> static void wait_while(Condition holds) {
  for (int spins = 100000; holds();)
    if (spins) spins--;
    else nap();
}

static void join_team() {
  team = (Team*)job->team;
  if (!team) return;
  batch_end = batch_size = 0, effort = {ticks()};
  if (job->runner) wait_while([] { return !load(team->next_block); });  // for the signal handlers
  Member& me = team->members[job->runner];
  me.stop = stop, store(me.recover, &recover);
  store(me.busy, true);
}

// Blocks that spend their time on atomics only queue up, and are quicker on fewer cores.
static void dismiss_if_idle() {
  if (++effort.batches < 32 || 3 * effort.waited < ticks() - effort.since) return;
  int dismissed = load(team->dismissed);
  store(team->dismissed, dismissed + (job->runners - dismissed) / 2);
  effort = {ticks()};
}

// Batches start small, since one block may be long, and end small, so that all finish together.
static long long take_batch() {
  int runners = job->runners - load(team->dismissed);
  if (job->runner >= runners) return block_count;
  if (!job->runner && effort.waited) dismiss_if_idle();
  long long share = (block_count - load(team->next_block)) / (16 * runners);
  batch_size = smaller(smaller<long long>(2 * batch_size, THREADS_IN_A_BATCH / thread_count), share);
  if (batch_size < 1 || (runners > 1 && load(team->has_waits))) batch_size = 1;
  long long first = __atomic_fetch_add(&team->next_block, batch_size, __ATOMIC_SEQ_CST);
  batch_end = first + batch_size, is_earliest = false;
  return first;
}

static long long next_team_block(long long done) {
  long long next = done + 1 < batch_end ? done + 1 : take_batch();
  __atomic_store_n(&team->members[job->runner].block, next, __ATOMIC_RELEASE);
  return next;
}

__attribute__((noinline)) static void wait_for_earlier_blocks() {
  if (!load(team->has_waits)) store(team->has_waits, true);
  for (const Member* other = team->members; other < team->members + job->runners; other++) {
    auto is_earlier = [other] { return load(other->busy) && load(other->block) < block_number; };
    if (!is_earlier()) continue;
    long long began = ticks();
    wait_while(is_earlier);
    effort.waited += ticks() - began;
  }
  is_earliest = true;
}

// After a fault the earlier blocks go on, since one of them may have a fault too. Later ones stop.
static void leave_team() {
  if (!team) return;
  Member& me = team->members[job->runner];
  bool failed = job->fault.code;
  if (failed) store(team->next_block, block_count + 1);
  store(me.busy, false);
  if (job->runner && !failed) return;
  for (const Member* other = team->members; other < team->members + job->runners; other++)
    wait_while([&] {
      if (!load(other->busy)) return false;
      if (failed && load(other->block) > me.block) other->stop(), nap();
      return true;
    });
}

// The handlers are those of runner 0, whichever thread a signal comes to.
static void recover_any(int signal) {
  recover(signal);
  for (const Member& member : own_team.members)
    if (auto theirs = load(member.recover)) theirs(signal);
}
