// Finds races, from the accesses and what orders them.
// Each place remembers who touched it and when. The clock ticks at every synchronisation, so
// "did that happen before this?" is a comparison of two numbers, whatever order the threads ran in.
#pragma once
#include "sandbox.h"

struct Epoch {
  unsigned who : 31;     // 1 + the thread's number among those that have run, or 0 for nobody
  unsigned relaxed : 1;  // a read that atomics may overlap: volatile, or an atomicCAS
  unsigned when, site;
};

// Two epochs of each action are enough: a later access by another thread differs from at least one.
struct ShadowCell { Epoch epochs[3][2]; };

// 256 bytes of memory, with a cell for each piece as small as the smallest access to it.
struct ShadowPage {
  ShadowCell* cells;
  int shift;
  unsigned block;  // shared memory is new for each block
};

static ShadowPage** pages;  // for each region
static unsigned now, barrier_time;
static unsigned synchronized[32][32][32];  // [warp][a][b]: what lane b did before this, a has seen

// A fence and then an atomic publishes what came before. An atomic after that receives it.
static unsigned *published_by_thread, *published_by_block, block_received;
static struct { unsigned fence, barrier_at_fence, received; } clocks[1024];
static unsigned fenced[1024][32];  // [thread][lane of its warp]: `synchronized`, at its last fence
static unsigned last_fence, barrier_published;  // of this block

static inline unsigned me() { return unsigned(blocks_done) * thread_count + current + 1; }

// 0 for a lane of this warp, 1 for another warp of this block, 2 for another block
static inline int distance(unsigned who) {
  unsigned thread = who - 1 - unsigned(blocks_done) * thread_count;
  return thread >= unsigned(thread_count) ? 2 : int(thread / 32) != turn;
}

static inline bool happened_before(Epoch epoch) {
  int far = distance(epoch.who);
  if (epoch.who == me() || (far < 2 && epoch.when < barrier_time)) return true;
  if (far == 0) {
    int lane = (epoch.who - 1 - unsigned(blocks_done) * thread_count) % 32;
    if (epoch.when < synchronized[turn][current % 32][lane]) return true;
  }
  if (epoch.when >= clocks[current].received && epoch.when >= block_received) return false;
  return epoch.when < published_by_thread[epoch.who - 1] ||
         epoch.when < published_by_block[(epoch.who - 1) / thread_count];
}

// An atomic that publishes is itself over for whoever receives it, so they may reset the counter.
static inline bool was_received(Epoch atomic) {
  return published_by_thread[atomic.who - 1] && (atomic.when < clocks[current].received || atomic.when < block_received);
}

static inline void remember(Epoch (&epochs)[2], Epoch mine) {
  for (Epoch& epoch : epochs)
    if (epoch.who && epoch.relaxed >= mine.relaxed && happened_before(epoch)) epoch.who = 0;
  if (!epochs[0].who) epochs[0] = epochs[1], epochs[1].who = 0;
  if (!epochs[0].who) epochs[0] = mine;
  else if (!epochs[1].who || epochs[1].relaxed > mine.relaxed || distance(epochs[0].who) >= distance(epochs[1].who))
    epochs[1] = mine;
  else epochs[0] = epochs[1], epochs[1] = mine;
}

static ShadowPage& page_of(const Region& region, uintptr_t at, int shift) {
  ShadowPage*& table = pages[&region - job->regions];
  if (!table) table = (ShadowPage*)scratch((region.size / 256 + 2) * sizeof(ShadowPage));
  ShadowPage& page = table[at / 256 - region.begin / 256];
  if (page.cells && region.space == SHARED && page.block != blocks_done)
    memset(page.cells, 0, (256 >> page.shift) * sizeof(ShadowCell));
  page.block = blocks_done;
  if (!page.cells || shift < page.shift) {
    ShadowCell* finer = (ShadowCell*)scratch((256 >> shift) * sizeof(ShadowCell));
    for (int k = 0; page.cells && k < 256 >> shift; k++) finer[k] = page.cells[k >> (page.shift - shift)];
    page.cells = finer, page.shift = shift;
  }
  return page;
}

// Two writes are no fault if they write the same value, which is known only after the second.
static struct { Fault fault; const void* at; unsigned bytes; char before[64]; } second_write;

// A read that was given an old value, which is in memory until the thread does anything else.
static struct { void* at; unsigned bytes; char fresh[16]; } stale_read;

static void make_stale(uintptr_t at, uintptr_t bytes) {
  uintptr_t offset = at - tracer->arena_begin;
  if (stale_read.bytes || bytes > 16 || offset % CHUNK + bytes > CHUNK) return;
  memcpy(stale_read.fresh, stale_read.at = (void*)at, stale_read.bytes = bytes);
  tracer->stale_reads += memcmp((void*)at, tracer->before + offset, bytes) != 0;
  memcpy((void*)at, tracer->before + offset, bytes);
}

static inline void end_stale_read() {
  if (stale_read.bytes) memcpy(stale_read.at, stale_read.fresh, stale_read.bytes), stale_read.bytes = 0;
}

static inline void check_second_write() {
  end_stale_read();
  if (!second_write.bytes) return;
  bool same = !memcmp(second_write.at, second_write.before, second_write.bytes);
  second_write.bytes = 0;
  if (!same) report(second_write.fault);
}

__attribute__((noinline)) static void conflict(Epoch epoch, int earlier, int action, uintptr_t at,
                                               uintptr_t bytes, const void* site) {
  const void* other_site = (const void*)(tracer->code_begin + epoch.site);
  Access other = {other_site, sampled_block((epoch.who - 1) / thread_count), int((epoch.who - 1) % thread_count), earlier};
  bool signalled = clocks[current].received > epoch.when || block_received > epoch.when;
  Fault fault = {RACE, int(bytes), at, signalled, access_by(current, site, action), other};
  if (earlier == WRITE && action == WRITE) {
    second_write.fault = fault, second_write.at = (const void*)at;
    memcpy(second_write.before, (const void*)at, second_write.bytes = bytes < 64 ? bytes : 64);
    return;
  }
  report(fault);
}

static void publish_for(int thread) {
  if (!clocks[thread].fence) return;
  auto raise = [](unsigned& clock, unsigned to) { clock = to > clock ? to : clock; };
  unsigned* lanes = published_by_thread + blocks_done * thread_count + thread / 32 * 32;
  raise(lanes[thread % 32], clocks[thread].fence);
  for (int b = 0; b < 32; b++)
    if (fenced[thread][b] > clocks[thread].barrier_at_fence) raise(lanes[b], fenced[thread][b]);
  raise(published_by_block[blocks_done], clocks[thread].barrier_at_fence);
}

// The fence may be this thread's own, or that of one which it has met at a barrier since.
static void publish() {
  publish_for(current);
  for (int b = 0, t = 32 * turn; b < 32 && t < thread_count; b++, t++)
    if (clocks[t].fence < synchronized[turn][current % 32][b]) publish_for(t);
  for (int t = 0; barrier_published < barrier_time && t < thread_count; t++)
    if (clocks[t].fence < barrier_time) publish_for(t);
  barrier_published = barrier_time;
}

static inline void check_races(const Region& region, uintptr_t at, uintptr_t bytes, int action,
                               int kind, const void* site) {
  bool shared = region.space == SHARED;
  // A volatile write that follows a fence is how a flag is raised without an atomic.
  if (kind == VOLATILE && action == WRITE && clocks[current].fence) action = ATOMIC;
  bool relaxed = (kind == VOLATILE && action == READ) || kind == ATOMIC_CAS;
  if (action == ATOMIC || relaxed) {
    clocks[current].received = ++now;
    if (action == ATOMIC && last_fence) publish();
  }
  if (action != READ) check_second_write();
  int slot = relaxed ? READ : action, shift = __builtin_ctzll(at | bytes | 16);
  Epoch mine = {me(), relaxed, now, unsigned(uintptr_t(site) - tracer->code_begin)};
  for (uintptr_t piece = at; piece < at + bytes;) {
    ShadowPage& page = page_of(region, piece, shift);
    auto& epochs = page.cells[piece % 256 >> page.shift].epochs;
    for (int earlier = READ; earlier <= ATOMIC; earlier++) {
      if (earlier == slot && slot != WRITE) continue;
      for (Epoch epoch : epochs[earlier]) {
        bool both_atomic = earlier == ATOMIC ? relaxed : slot == ATOMIC && epoch.relaxed;
        if (!epoch.who || both_atomic || happened_before(epoch) || (earlier == ATOMIC && was_received(epoch))) continue;
        conflict(epoch, earlier, action, at, bytes, site);
        if (tracer->stale && action == READ && region.space == ARGUMENT) make_stale(at, bytes);
      }
    }
    remember(epochs[slot], mine);
    piece += 1 << page.shift;
  }
}

static void synchronize_lanes(int warp, unsigned lanes) {
  unsigned seen[32] = {}, received = 0;
  now++;
  EACH_LANE(a, lanes) {
    for (int b = 0; lanes != ~0u && b < 32; b++)  // each passes on what it has seen of the others
      if (synchronized[warp][a][b] > seen[b]) seen[b] = synchronized[warp][a][b];
    if (clocks[32 * warp + a].received > received) received = clocks[32 * warp + a].received;
  }
  EACH_LANE(b, lanes) seen[b] = now;
  EACH_LANE(a, lanes) memcpy(synchronized[warp][a], seen, sizeof seen), clocks[32 * warp + a].received = received;
}

static void synchronize_block() {
  barrier_time = ++now;
  for (int t = 0; t < thread_count; t++)
    if (clocks[t].received > block_received) block_received = clocks[t].received;
}

static void races_begin_block() {
  if (blocks_done == 0) {
    size_t blocks = smaller(block_count, tracer->sample_steps / thread_count + 40);  // a thread takes a step
    pages = (ShadowPage**)scratch(job->all_regions * sizeof(ShadowPage*));
    published_by_thread = (unsigned*)scratch(blocks * thread_count * sizeof(unsigned));
    published_by_block = (unsigned*)scratch(blocks * sizeof(unsigned));
    memset(synchronized, 0, warp_count * sizeof synchronized[0]);
    now = second_write.bytes = 0;
  }
  barrier_time = ++now, block_received = last_fence = barrier_published = 0;
  memset(clocks, 0, thread_count * sizeof clocks[0]);
}

void host::fence() {
  if (!tracer->find_races) return;
  clocks[current].fence = last_fence = ++now, clocks[current].barrier_at_fence = barrier_time;
  memcpy(fenced[current], synchronized[turn][current % 32], sizeof fenced[0]);
}
