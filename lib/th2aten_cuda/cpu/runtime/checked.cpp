// The runtime of plain mode: the scheduler and the checks, with nobody watching.
#include "entry.h"

namespace watch {
static void block_begins() {}
static void thread_pauses() {}
static void round_ends(int) {}
static void lanes_synchronize(int, unsigned) {}
static void barrier_opens() {}
static void block_ends() {}
static void launch_ends() {}
static int context() { return 0; }
static const void* locate(const void* site) { return site; }
static const void* parted_at(int thread, int) { return threads[thread].caller; }
static bool survives(const Fault&) { return false; }
static void access(const Region& region, uintptr_t, uintptr_t bytes, int, int, const void*) {
  allow(region.begin, region.size, bytes);
}
static bool strays_safely(uintptr_t, uintptr_t, int) { return false; }
static void enters(const void*) {}
}  // namespace watch

void host::fence() {}
