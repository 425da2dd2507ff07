// Follows blocks, in the order of the grid, through L2 to the memory.
// A line is still there if less than the cache holds has come in since it was last used.
#pragma once
#include "trace.h"

struct Line {
  u64 touched[2], written[2];  // a bit for each byte, ever
  double used_at;
  i64 block;  // 1 + the last to touch it
  unsigned char warp;
  unsigned char present, dirty, partial, asked;  // a bit for each sector; the last by that block
};

struct Queue { float atomics, float_atomics[16], swaps; };  // at 512 bytes, which one slice of L2 looks after

// What one instruction asks of the memory, weighted. Python reads it by these names.
struct Misses {
  double issued, new_to_block, missed;  // requests
  double bytes_read, bytes_written, pages_read, pages_written;
  double first_read, first_written;  // distinct bytes
  double region;
};

struct L2 {  // native_library.py mirrors the first two lines
  double kept_bytes, at_once;                 // the blocks that run together
  double brought_in, atomics, float_atomics, swaps;  // the last three at the busiest place
  const char* warmth;                         // for each region: see Warmth
  Table<Line> lines;
  Table<Queue> queues;
};

// ENDLESS: the array stands for a far larger one, in which a leap finds nothing cached.
enum Warmth { COLD, WARM, ENDLESS };

static bool is_scattered(const Block& block, const Step& step) {
  if (step.touches < 8 || 2 * step.sectors < step.lanes) return false;
  const Touch* touches = &block.touches[step.first_touch];
  int changes = 0;
  for (int k = 2; k < step.touches; k++) changes += touches[k].line + touches[k - 2].line - 2 * touches[k - 1].line + 1 > 2;
  return 2 * changes > step.touches;
}

static int new_bytes(u64* seen, const u64* bytes) {
  int count = __builtin_popcountll(bytes[0] & ~seen[0]) + __builtin_popcountll(bytes[1] & ~seen[1]);
  return seen[0] |= bytes[0], seen[1] |= bytes[1], count;
}

static void queue_up(L2& l2, const Step& step, const Touch& touch) {
  Queue& queue = l2.queues[touch.line / 4];
  float turns = step.weight * touch.turns;
  l2.atomics = larger<double>(l2.atomics, queue.atomics += turns + step.weight * (__builtin_popcount(touch.sectors) - 1));
  if (step.kind == ATOMIC_CAS) l2.swaps = larger<double>(l2.swaps, queue.swaps += turns);
  if (step.kind != ATOMIC_FLOAT) return;
  EACH_LANE(sector, unsigned(touch.sectors) << touch.line % 4 * 4) l2.float_atomics = larger<double>(l2.float_atomics, queue.float_atomics[sector] += turns);
}

// Memory is read in pieces of 64 bytes. To open a page of 256 takes time too.
static void visit(L2& l2, const Block& block, int warp, const Step& step, Misses& sum, double& skipped_bytes) {
  bool is_new = false, missed = false;
  int region = block.touches[step.first_touch].region, warmth = l2.warmth[region];
  bool leaps = is_scattered(block, step), lost = leaps && warmth == ENDLESS;
  double times = step.weight;
  for (int k = 0; k < step.touches; k++) {
    const Touch& touch = block.touches[step.first_touch + k];
    Line& line = l2.lines[touch.line];
    // Blocks are visited one by one, but on the card those of a wave run side by side.
    double since = l2.brought_in - line.used_at;
    bool own = line.block == block.number + 1, same_wave = !own && !leaps && line.block && block.number + 1 - line.block < l2.at_once;
    // What one block alone uses is not kept twice, and L1 helps. So some of that stays for twice as long.
    double room = own && !leaps ? l2.kept_bytes * (1 + (touch.line * 0x9E3779B97F4A7C15 >> 56) / 256.0) / l2.at_once : l2.kept_bytes;
    if (lost || !line.block || (!same_wave && since > room)) {
      line.present = warmth == WARM && !line.block ? 15 : 0, line.dirty = line.partial = 0;
      l2.brought_in += 128, skipped_bytes += 128 * (times - 1);
    }
    line.asked = own ? line.asked & line.present : 0;
    is_new |= touch.sectors & ~line.asked, line.asked |= touch.sectors;
    line.used_at = l2.brought_in, line.block = block.number + 1;
    int first_touched = new_bytes(line.touched, touch.bytes), first_read = step.action == WRITE ? 0 : first_touched;
    int first_written = step.action == READ ? 0 : new_bytes(line.written, touch.bytes);
    sum.first_read += times * first_read, sum.first_written += times * first_written;
    bool is_flag = step.action == WRITE && !first_written && step.useful_bytes <= 8 && !(own && line.warp == warp);
    line.warp = warp;
    if (step.action == ATOMIC || is_flag) queue_up(l2, step, touch);  // stores of many warps to one place queue too

    const Line* twin = lost ? nullptr : l2.lines.find(touch.line ^ 1);
    if (twin && (l2.brought_in - twin->used_at) > l2.kept_bytes) twin = nullptr;
    if (unsigned absent = step.action == WRITE ? 0 : touch.sectors & ~line.present) {
      unsigned halves = (absent & 3 ? 3 : 0) | (absent & 12 ? 12 : 0);
      sum.bytes_read += times * 32 * __builtin_popcount(halves);
      sum.pages_read += times * (leaps || !(line.present || (twin && twin->present)));
      line.present |= halves, missed = true;
    }
    if (step.action == READ) continue;
    if (!line.dirty) sum.bytes_written += times * 128, sum.pages_written += times * (leaps || !(twin && twin->dirty));
    unsigned full = 0;  // the memory must supply the rest of any other sector that is written
    for (int s = 0; s < 4; s++) full |= unsigned(u32(line.written[s / 2] >> 32 * (s % 2)) == ~0u) << s;
    line.dirty |= touch.sectors, line.present |= full & touch.sectors;
    unsigned partial = line.dirty & ~line.present;
    sum.bytes_read += times * 32 * (__builtin_popcount(partial) - __builtin_popcount(line.partial));
    line.partial = partial;
  }
  sum.issued += times, sum.new_to_block += times * is_new, sum.missed += times * missed, sum.region = region;
}

// Each warp goes on until it waits for a result. Local memory is taken to stay in L2.
static void visit_block(L2& l2, const Block& block, Misses* misses) {
  i64 next[32] = {};
  double skipped_bytes[32] = {};  // that the skipped turns would bring in, once the weighted ones are over
  for (bool any = true; any;) {
    any = false;
    for (int warp = 0; warp < block.warps; warp++) {
      const List<Step>& steps = block.steps_of[warp];
      for (bool asked = false; next[warp] < steps.count && !(asked && steps[next[warp]].waits); any = true) {
        const Step& step = steps[next[warp]++];
        if (!step.touches || step.space == IN_LOCAL) continue;
        if (step.weight == 1) l2.brought_in += skipped_bytes[warp], skipped_bytes[warp] = 0;
        visit(l2, block, warp, step, misses[step.instruction], skipped_bytes[warp]), asked = true;
      }
    }
  }
  for (double bytes : skipped_bytes) l2.brought_in += bytes;
}
