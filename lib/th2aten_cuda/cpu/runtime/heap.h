// malloc and new in a kernel. assembly.py sends their calls here, so that each block's
// bounds are known. As on a GPU, a block outlives the launch, and a full heap gives a null pointer.
#pragma once
#include "signals.h"

static const size_t HEAP_BYTES = 1 << 28, OVERHEAD = 32;
static struct Heap { Region* blocks; size_t count, used; } own_heap, *heap = &own_heap;
static size_t heap_hidden;  // how many of the oldest blocks a trial run must leave alone

// The block that holds these bytes. The newest is the likeliest.
static Region* heap_block(uintptr_t at, uintptr_t bytes) {
  for (size_t k = heap->count; k-- > heap_hidden;)
    if (within(heap->blocks[k].begin, heap->blocks[k].size, at, bytes)) return heap->blocks + k;
  return nullptr;
}

static void* allocate(size_t count, size_t each) {
  size_t bytes;
  if (__builtin_mul_overflow(count, each, &bytes) || bytes > HEAP_BYTES) return nullptr;
  if (heap->used + bytes + OVERHEAD > HEAP_BYTES) return nullptr;
  Uninterruptible guard;
  if (!heap->blocks) heap->blocks = (Region*)malloc(HEAP_BYTES / OVERHEAD * sizeof(Region));
  void* block = heap->blocks ? calloc(bytes + 1, 1) : nullptr;
  if (block) heap->blocks[heap->count++] = {uintptr_t(block), bytes, GLOBAL}, heap->used += bytes + OVERHEAD;
  return block;
}

// False if no block begins there.
static bool deallocate(void* at) {
  Region* block = heap_block(uintptr_t(at), 0);
  if (!block || block->begin != uintptr_t(at)) return false;
  Uninterruptible guard;
  heap->used -= block->size + OVERHEAD, *block = heap->blocks[--heap->count];
  free(at);
  return true;
}

// The kernels of a program have one heap.
HOST_EXPORT void host_share_heap(Heap* theirs) { heap = theirs; }
