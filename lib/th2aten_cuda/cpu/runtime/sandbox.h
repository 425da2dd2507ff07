// A traced run works on copies of the arguments, made chunk by chunk as the kernel touches them,
// and on a sample of the blocks. So its cost depends on neither the arrays' size nor the grid's.
#pragma once
#include "entry.h"
#include "tracer.h"

static Tracer* tracer;
static long long blocks_done;  // in this run, which may skip some

static inline int site_number(const void* site) {
  uintptr_t offset = uintptr_t(site) - tracer->code_begin;
  return offset < tracer->code_size ? tracer->site_at[offset] : 0;
}

// Memory that lasts until the launch is over, however it ends.
static void** scratch_blocks;

static void* scratch(size_t bytes, bool zeroed = true) {
  Uninterruptible guard;
  void** block = (void**)(zeroed ? calloc(16 + bytes, 1) : malloc(16 + bytes));
  if (!block) abort();  // which ends only the launch
  *block = scratch_blocks, scratch_blocks = block;
  return block + 2;
}

static void free_scratch() {
  while (void** block = scratch_blocks) scratch_blocks = (void**)*block, free(block);
}

static const uintptr_t CHUNK = 256;
enum ChunkState : char { ABSENT, COPIED, WRITTEN };

// A chunk costs about as much as this many steps, with the memory that races.h needs for it.
static const int CHUNK_STEPS = 128;

__attribute__((noinline)) static void advance_chunk(uintptr_t chunk, ChunkState to) {
  uintptr_t first = tracer->arena_begin + chunk * CHUNK;
  char& state = tracer->chunk_states[chunk];
  for (int k = 0; state == ABSENT && k < job->common_regions && job->regions[k].space == ARGUMENT; k++) {
    const Region& region = job->regions[k];
    const Source& source = tracer->sources[k];
    uintptr_t begin = larger(first, region.begin), end = smaller(first + CHUNK, region.begin + region.size);
    uintptr_t offset = source.period ? (begin - region.begin) % source.period : begin - region.begin;
    if (begin < end) memcpy((char*)begin, source.begin + offset, end - begin);
  }
  if (state == ABSENT && !tracer->eager) tracer->steps += CHUNK_STEPS;
  if (to == WRITTEN) memcpy(tracer->before + chunk * CHUNK, (char*)first, CHUNK);
  state = to;
}

static inline void copy_on_access(uintptr_t at, uintptr_t bytes, ChunkState needed) {
  uintptr_t offset = at - tracer->arena_begin;
  for (uintptr_t chunk = offset / CHUNK; chunk * CHUNK < offset + bytes; chunk++)
    if (tracer->chunk_states[chunk] < needed) advance_chunk(chunk, needed);
}

// After the head: a quarter as many blocks again, spread evenly and ending on the last.
static void choose_other_blocks(Sample& sample) {
  long long left = block_count - sample.head, spread = smaller(smaller(sample.head / 4 + 1, left), 30ll);
  long long stride = spread ? left / spread : 0, first = block_count - 1 - (spread - 1) * stride;
  // The end of the grid's first row, and the block below the first, have neighbours in the head.
  for (long long block = job->blocks.x - 1; spread > 1 && block <= job->blocks.x; block++)
    if (sample.head <= block && block < first) sample.others[sample.count++] = block;
  for (long long k = 0; k < spread; k++) sample.others[sample.count++] = first + k * stride;
}

// Blocks may run in any order, so a sample is the start of a run that a GPU could make.
static long long sampled_block(long long ordinal) {
  Sample& sample = tracer->sample;
  long long all = sample.head + sample.count;
  if (tracer->backwards && ordinal < all) ordinal = all - 1 - ordinal;
  return sample.head < 0 || ordinal < sample.head ? ordinal
         : ordinal - sample.head < sample.count   ? sample.others[ordinal - sample.head]
                                                  : block_count;
}

static long long next_sampled_block() {
  static bool choosing;
  Sample& sample = tracer->sample;
  if (!blocks_done) choosing = sample.head < 0;
  if (sample.head < 0 && tracer->steps >= tracer->sample_steps) sample.head = blocks_done, choose_other_blocks(sample);
  long long next = blocks_done - sample.head;
  if (choosing && sample.head >= 0 && next < sample.count && tracer->steps > 2 * tracer->sample_steps)
    sample.others[next] = block_count - 1, sample.count = next + 1;  // these are heavier: skip to the last
  return sampled_block(blocks_done);
}
