// The runtime of checked mode: the scheduler and the checks, with no tracer.
#include "entry.h"

namespace hooks {
static void launch_begins() {}
static long long next_block(long long done) { return done + 1; }
static void block_begins() {}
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
static bool records(const Fault&) { return false; }
static void on_access(const Region& region, uintptr_t, uintptr_t bytes, int, int, const void*) {
  allow(region.begin, region.size, bytes);
}
static bool is_in_margin(uintptr_t, uintptr_t, int) { return false; }
static void enters(const void*) {}
static void allocated(void*, size_t, const void*) {}
}  // namespace hooks

void host::fence() {}
