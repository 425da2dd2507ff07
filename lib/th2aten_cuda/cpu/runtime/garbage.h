// Puts a chosen byte in whatever the kernel reads and never set: shared memory, the heap, absent
// lanes, the stack and a program's device memory. unset.py runs a launch with different bytes, and
// compares what comes out.
#pragma once
#include "sandbox.h"

// Each source is counted, so that a bisection can find the one that matters.
static int garbage_from(const Fault& source) {
  Garbage& garbage = tracer->garbage;
  if (++garbage.count == garbage.other_for) garbage.last_other = source;
  return garbage.count <= garbage.other_for ? garbage.other_fill : garbage.fill;
}

static char** shared_is_set;  // for each region, a flag for each byte
static int returned_early;    // how many of the block's threads had returned at its last barrier
static const char UNTOUCHED = char(0xa5);  // the C library writes unseen, as in sincosf(x, s, c)

static void garbage_begin_block() {
  if (!blocks_done) shared_is_set = (char**)scratch(job->common_regions * sizeof(char*));
  for (int k = 0; k < job->common_regions; k++) {
    const Region& region = job->regions[k];
    if (region.space != SHARED) continue;
    if (!blocks_done) shared_is_set[k] = (char*)scratch(region.size);
    memset(shared_is_set[k], 0, region.size), memset((void*)region.begin, UNTOUCHED, region.size);
    if (!tracer->eager) tracer->steps += region.size / 256;
  }
  returned_early = 0;
}

static inline void fill_unset_shared(const Region& region, uintptr_t at, uintptr_t bytes, int action, const void* caller) {
  char *is_set = shared_is_set[&region - job->regions] + (at - region.begin), *value = (char*)at;
  if (bytes == 4 && *(uint32_t*)is_set == 0x01010101) return;
  bool unset = action != WRITE;
  for (uintptr_t k = 0; unset && k < bytes; k++) unset = is_set[k] || value[k] == UNTOUCHED;
  for (int k = 0, fill = -1; k < int(bytes); is_set[k++] = 1) {
    if (is_set[k] || !unset) continue;
    if (fill < 0) fill = garbage_from({UNSET_SHARED, int(bytes), at + k, returned_early, current_access(caller, action)});
    value[k] = fill;
  }
}

// A program's device memory starts as a marker, which a read must not get. One marker alone may be
// a true value. Until the next hook, the place holds garbage instead.
static struct { uint32_t* at; int count; uint32_t marker, words; } unset_read;

static inline void end_unset_read() {
  for (int k = 0; k < unset_read.count; k++)
    if (unset_read.words >> k & 1) unset_read.at[k] = unset_read.marker;
  unset_read.count = 0;
}

static void fill_unset_global(const Region& region, const Source& source, uintptr_t at, uintptr_t bytes, int action,
                              const void* caller) {
  uintptr_t first = at & ~3ull, end = region.begin + region.size;
  int count = smaller<uintptr_t>((smaller(at + bytes + 3, end) - first) / 4, 32), fill = -1;
  unset_read = {(uint32_t*)first, 0, uint32_t(source.unset_word), 0};
  for (int k = 0; k < count; k++) {
    if (unset_read.at[k] != unset_read.marker) continue;
    const uint32_t* real = (const uint32_t*)(source.begin + (first - region.begin)) + k;
    bool before = first + 4 * k > region.begin, after = first + 4 * k + 8 <= end;
    if (!(before && real[-1] == *real) && !(after && real[1] == *real) && region.size > 1 << 18) continue;
    if (fill < 0) fill = garbage_from({UNSET_GLOBAL, int(bytes), larger(at, first + 4 * k), 0, current_access(caller, action)});
    memset(unset_read.at + k, fill, 4), unset_read.words |= 1u << k;
  }
  if (action == READ) unset_read.count = count;
}

static Word hooks::read_absent_lane(int lane, unsigned mask) {
  Access shuffle = access_by(current, threads[current].caller), absent = access_by(32 * turn + lane, nullptr);
  return 0x0101010101010101ull * garbage_from({UNSET_LANE, 0, 0, mask, shuffle, absent});
}

static void hooks::allocated(void* at, size_t bytes, const void* site) {
  memset(at, garbage_from({UNSET_HEAP, 0, 0, 0, current_access(site)}), bytes);
}

void host::mark_unset(void* at, size_t bytes, int variable) {
  memset(at, garbage_from({UNSET_LOCAL, 0, 0, variable, current_access(CALLER)}), bytes);
}

// Unoptimised code keeps every local variable in its function's frame. assembly.py begins each
// function with a call of host_fill_frame, which fills the frame before the arguments are put there.
// It takes the function's number in r10 or x9, and changes no register that could hold an argument.
extern "C" {
struct Frames { Word fill; char* top; Word function, bytes[1024]; } host_frames;
}

#ifdef __APPLE__
#define SYMBOL(name) "_" #name
#define ADDRESS_OF_FRAMES "adrp x10, _host_frames@PAGE\n add x10, x10, _host_frames@PAGEOFF\n"
#else
#define SYMBOL(name) #name
#define ADDRESS_OF_FRAMES "adrp x10, host_frames\n add x10, x10, :lo12:host_frames\n"
#endif
asm(".text\n .p2align 4\n .globl " SYMBOL(host_fill_frame) "\n"
#ifdef __ELF__
    ".hidden host_fill_frame\n"
#endif
    SYMBOL(host_fill_frame) ":\n"
#ifdef __x86_64__
    "lea " SYMBOL(host_frames) "(%rip), %r11\n mov %rsp, 8(%r11)\n mov %r10, 16(%r11)\n"
    "mov 24(%r11,%r10,8), %r10\n mov (%r11), %r11\n neg %r10\n jz 2f\n"
    "1: mov %r11, (%rsp,%r10)\n add $8, %r10\n js 1b\n 2: ret\n"
#else
    ADDRESS_OF_FRAMES "mov x11, sp\n stp x11, x9, [x10, 8]\n add x9, x10, x9, lsl 3\n"
    "ldr x9, [x9, 24]\n ldr x10, [x10]\n cbz x9, 2f\n"
    "1: str x10, [x11, -8]!\n subs x9, x9, 8\n b.gt 1b\n 2: ret\n"
#endif
);

// A function's first call shows how large its frame is.
static inline void measure_frame(char* bottom) {
  if (bottom < host_frames.top && host_frames.top <= stack_top) {
    Word bytes = (host_frames.top - bottom) & ~7;
    host_frames.bytes[host_frames.function] = larger(host_frames.bytes[host_frames.function], bytes);
    if (!tracer->eager) tracer->steps += bytes / 256;
  }
  host_frames.top = nullptr;
}
