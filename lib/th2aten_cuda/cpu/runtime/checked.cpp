// The runtime of checked mode: the scheduler and the checks, with no tracer.
#include "entry.h"

// A bit for each shared array that the kernel has touched. A source has other kernels' arrays too.
static Word shared_in_use;
static inline Word bit_of(const Region* region) { return 1ull << (common_end - region) % 64; }

namespace hooks {
static void launch_begins() { shared_in_use = 0; }
static long long next_block(long long done) { return team ? next_team_block(done) : done + 1; }

// What a block finds in shared memory must not depend on which block ran there before.
static void block_begins() {
  for (const Region* r = common_begin; shared_in_use && r < common_end; r++)
    if (r->space == SHARED && shared_in_use & bit_of(r)) memset((void*)r->begin, 0xff, r->size);
}

static void thread_pauses() {}
static void round_ends(int) {}
static void lanes_synchronize(int, unsigned) {}
static void barrier_opens() {}
static void block_ends() {}
static void launch_ends() {}
static int context() { return 0; }
static const void* locate(const void* site) { return site; }
static const void* diverged_at(int thread, int) { return threads[thread].caller; }
static Word read_absent_lane(int, unsigned) { return 0; }
static void shuffled(int, Word) {}
static bool records(const Fault&) { return false; }
static void on_access(const Region& region, uintptr_t, uintptr_t bytes, int action, int kind, const void*) {
  if (region.space == SHARED) shared_in_use |= bit_of(&region);
  else if ((action == ATOMIC || kind == VOLATILE) && team && !is_earliest) wait_for_earlier_blocks();
  allow(region.begin, region.size, bytes);
}
static bool is_in_margin(uintptr_t, uintptr_t, int) { return false; }
static void atomic_written(const void*) {}
static void enters(const void*) {}
static bool holds_a_return_address(uintptr_t, uintptr_t) { return false; }
static void allocated(void*, size_t, const void*) {}
}  // namespace hooks

void host::fence() {}
long long host::clock_reads(long long ticks) { return ticks; }
