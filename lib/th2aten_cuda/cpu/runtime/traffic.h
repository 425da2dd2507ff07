// Follows requests through the caches to memory, for simulator/estimate.py.
// L1 keeps what its block has loaded. L2 keeps everything, unless it is touched in no order.
#pragma once
#include "counters.h"

struct Sector {
  unsigned block;    // 1 + the last to load it
  unsigned written;  // a bit for each byte
  unsigned atomics, swaps;

  bool partial() const { return written && ~written && !block; }  // memory must supply the rest
};

// 512 bytes, which one slice of L2 looks after. The masks have a bit for each sector.
struct Slice { Sector sectors[16]; unsigned read, written, atomics; };
static Slice** slices;  // for each region
static uintptr_t largest_region;

// What a warp has done since the last barrier. Loads that are under way together make one wait.
static struct Progress {
  int waits[2], shared[2];  // by `striding`
  int under_way;
  uintptr_t stored_to, resumes_at;  // where its first lane's last store ended; the same, after a load
} progress[32];
static const int UNROLLED = 16;  // the most turns of a loop that the compiler lays side by side

static Slice& slice_of(int region, uintptr_t sector) {
  const Region& whole = job->regions[region];
  if (!slices[region]) slices[region] = (Slice*)scratch((whole.size / 512 + 2) * sizeof(Slice));
  return slices[region][(sector * 32 - whole.begin / 256 * 256) / 512];
}

// Lanes that leap about in one of the large arrays. On a large input, no cache would help them.
static bool is_scattered(const Request& request, int sectors) {
  int lanes = __builtin_popcount(request.lanes), changes = 0;
  if (sectors < 8 || 2 * sectors < lanes || 4 * job->regions[request.region].size < largest_region) return false;
  uintptr_t last = 0, step = 0;
  EACH_LANE(lane, request.lanes)
    changes += request.address[lane] - last != step, step = request.address[lane] - last, last = request.address[lane];
  return 4 * changes > 3 * lanes;
}

// Memory is read in pieces of 64 bytes and written in lines of 128. To open a page of 256 takes time too.
static void reach_memory(Traffic& sum, Slice& slice, int number, int action, bool cold) {
  auto first_of = [&](unsigned mask, int span) { return cold || !(mask >> (number & -span) & ((1 << span) - 1)); };
  if (action != WRITE) {
    sum.memory_bytes += 64 * first_of(slice.read | slice.written, 2), sum.pages_read += first_of(slice.read, 8);
    slice.read |= 1 << number;
  }
  if (action != READ) {
    sum.memory_bytes += 128 * first_of(slice.written, 4), sum.pages_written += first_of(slice.written, 8);
    slice.written |= 1 << number;
  }
}

static void follow_traffic(int warp, const Request& request) {
  Progress& mine = progress[warp];
  if (request.shared()) return void(mine.shared[striding[warp]]++);
  Traffic& sum = traffic(warp);
  uintptr_t sectors[160], lines[160];
  int count = pieces(request, request.lanes, 5, sectors), passed = 0, lines_passed = 0;
  bool cold = is_scattered(request, count);
  for (int k = 0; k < count; k++) {
    Slice& slice = slice_of(request.region, sectors[k]);
    int number = (sectors[k] - job->regions[request.region].begin / 256 * 8) % 16;
    Sector& sector = slice.sectors[number];
    if (request.action == READ && sector.block == block_number + 1 && !cold) continue;
    int line = 0;
    while (line < lines_passed && lines[line] != sectors[k] / 4) line++;
    lines[line] = sectors[k] / 4, lines_passed += line == lines_passed, passed++;
    reach_memory(sum, slice, number, request.action, cold);

    sum.memory_bytes -= 32 * sector.partial();
    if (request.action != WRITE) sector.block = block_number + 1;
    unsigned here = 0;
    if (request.action != READ) EACH_LANE(lane, request.lanes) here |= unsigned(request.address[lane] / 32 == sectors[k]) << lane;
    unsigned bytes = 0;
    EACH_LANE(lane, here) bytes |= ((1u << request.width) - 1) << request.address[lane] % 32;
    bool rewritten = sector.written & bytes;
    sector.written |= bytes;
    sum.memory_bytes += 32 * sector.partial();

    bool flag = request.action == WRITE && rewritten && job->regions[request.region].size <= 32;  // stores queue too
    if (request.action != ATOMIC && !flag) continue;
    int turns = most_at_one_place(request, here);
    if (request.kind == ATOMIC_CAS) sum.hottest_swap = larger<long long>(sum.hottest_swap, sector.swaps += turns);
    if (request.kind == ATOMIC_FLOAT) sum.hottest_float = larger<long long>(sum.hottest_float, sector.atomics += turns);
    else if (turns == __builtin_popcount(request.lanes)) turns = 1;  // the warp adds them up first
    sum.hottest = larger<long long>(sum.hottest, slice.atomics += turns);
  }
  if (request.action == READ) {
    sum.l2_load_sectors += passed, sum.l2_load_lines += lines_passed;
    mine.resumes_at = mine.stored_to;
    if (passed && mine.under_way++ % UNROLLED == 0) mine.waits[striding[warp]]++;
  } else {
    sum.l2_store_sectors += passed, sum.l2_store_lines += lines_passed;
    // Each thread fills a line of its own, bit by bit, between loads. L2 cannot keep so many open.
    uintptr_t first = request.address[__builtin_ctz(request.lanes)];
    if (lines_passed == 32 && first == mine.resumes_at) sum.lines_left_open += 32;
    mine.stored_to = first + request.width;
    mine.under_way = 0;  // a later load might read what was stored
  }
}

// A block goes on when its slowest warp does.
static void count_block_phase() {
  for (int part = 0; part < 2; part++) {
    int waits = 0, shared = 0;
    for (int warp = 0; warp < warp_count; warp++)
      waits = larger(waits, progress[warp].waits[part]), shared = larger(shared, progress[warp].shared[part]);
    Traffic& sum = counters->traffic[part];
    sum.waits += waits, sum.shared_in_turn += shared;
  }
  memset(progress, 0, sizeof progress);
}

static void traffic_begins() {
  slices = (Slice**)scratch(job->all_regions * sizeof(Slice*));
  memset(progress, 0, sizeof progress), largest_region = 0;
  for (int k = 0; k < job->all_regions; k++) largest_region = larger(largest_region, job->regions[k].size);
}
