// Follows requests through the caches to memory, for simulator/estimate.py.
#pragma once
#include "counters.h"

struct Sector {
  unsigned in_l1, in_l2;  // 1 + the last block to load it, and to touch it at all
  unsigned written;       // a bit for each byte, since it came into L2
  bool loaded;
};
struct CacheLine { Sector sectors[4]; unsigned atomics; };
static CacheLine** cache_lines;  // for each region

// What a warp has done since the last barrier. Loads that are under way together make one wait.
static struct Progress { int waits, under_way, requests; } progress[32];
static const int UNROLLED = 16;  // the most turns of a loop that the compiler lays side by side

static CacheLine& line_at(int region, uintptr_t line) {
  const Region& whole = job->regions[region];
  if (!cache_lines[region]) cache_lines[region] = (CacheLine*)borrow((whole.size / 128 + 2) * sizeof(CacheLine));
  return cache_lines[region][line - whole.begin / 128];
}

// A large input dwarfs the L2 cache. So here it keeps only what the nearest blocks have touched.
static bool in_l2(const Sector& sector) {
  Three grid = job->blocks;
  long long reach = 1 + 1ll * grid.x * grid.y * grid.z / 128 + (grid.y > 1 ? grid.x : 0);
  return sector.in_l2 && block_number + 1 - sector.in_l2 <= reach;
}

static void reach_l2(Traffic& sum, CacheLine& line, int number, int action, unsigned bytes) {
  Sector& sector = line.sectors[number];
  if (!in_l2(sector)) {
    bool line_new = true;
    for (Sector& other : line.sectors) line_new &= other.in_l2 != block_number + 1;
    sum.memory_lines += line_new, sum.memory_pairs += line.sectors[number ^ 1].in_l2 != block_number + 1;
    sector.written = sector.loaded = 0;
  }
  sector.in_l2 = block_number + 1;
  auto partial = [&] { return sector.written && ~sector.written && !sector.loaded; };
  sum.memory_partial -= partial();
  if (action != WRITE) sum.memory_reads += !sector.loaded && ~sector.written, sector.loaded = true;
  if (action != READ) sum.memory_writes += !sector.written, sector.written |= bytes;
  sum.memory_partial += partial();
}

static void follow_traffic(int warp, const Request& request) {
  Progress& mine = progress[warp];
  mine.requests++;
  if (request.shared()) return;
  Traffic& sum = traffic(warp);
  uintptr_t lines[160];
  bool waits = false;
  int count = pieces(request, request.lanes, 7, lines);
  for (int k = 0; k < count; k++) {
    CacheLine& line = line_at(request.region, lines[k]);
    unsigned bytes[4] = {}, lanes = 0, passed = 0;
    EACH_LANE(lane, request.lanes) {
      uintptr_t at = request.address[lane];
      if (at >> 7 == lines[k]) bytes[at / 32 % 4] |= ((1u << request.width) - 1) << at % 32, lanes++;
    }
    unsigned places = 0;
    for (int number = 0; number < 4; number++) {
      if (!bytes[number]) continue;
      if (request.action == READ) {
        if (line.sectors[number].in_l1 == block_number + 1) continue;
        line.sectors[number].in_l1 = block_number + 1;
      }
      passed++, places += __builtin_popcount(bytes[number]) / request.width;
      reach_l2(sum, line, number, request.action, bytes[number]);
    }
    if (request.action == READ) sum.load_sectors += passed, sum.load_lines += passed > 0, waits |= passed;
    if (request.action == WRITE) sum.store_sectors += passed, sum.store_lines++;
    if (request.action == ATOMIC) {
      bool merged = request.manner != FLOATING && count == 1 && places == 1;
      int turns = 0;
      for (int number = 0; number < 4; number++) {
        int most = 0;
        EACH_LANE(lane, request.lanes) {
          if (request.address[lane] >> 5 != lines[k] * 4 + number) continue;
          int same = 0;
          EACH_LANE(other, request.lanes) same += request.address[other] == request.address[lane];
          most = larger(most, same);
        }
        turns += merged ? most > 0 : most;
      }
      sum.atomic_turns += turns;
      sum.hottest = larger<long long>(sum.hottest, line.atomics += turns);
    }
  }
  if (waits && mine.under_way++ % UNROLLED == 0) mine.waits++;
  if (request.action != READ) mine.under_way = 0;
}

// A block goes on when its slowest warp does.
static void warps_meet() {
  int waits = 0, requests = 0;
  for (int warp = 0; warp < warp_count; warp++)
    waits = larger(waits, progress[warp].waits), requests = larger(requests, progress[warp].requests);
  totals().waits += waits, totals().longest += requests;
  memset(progress, 0, sizeof progress);
}
