// What estimator/native_library.py calls. One call runs at a time.
#include <export.h>

#include "l2.h"
#include "machine.h"
#include "sm.h"

inline void* operator new(size_t, Replay* place) { return place; }

template <class T> static T* zeroed() { return (T*)calloc(1, sizeof(T)); }

HOST_EXPORT Block* new_block(i64 number, i64 warps) {
  Block* made = zeroed<Block>();
  return made->number = number, made->warps = warps, made;
}

HOST_EXPORT void free_block(Block* it) {
  for (List<Step>& steps : it->steps_of) steps.clear();
  it->touches.clear(), free(it);
}

HOST_EXPORT void run(Block* it, const Kernel* code, Layer* writes, i64 turns, i64 max_steps) {
  block = it, kernel = code, layer = writes, skip_after = turns;
  run_block(max_steps);
}

struct Collector { Worst* worst; i64 warps; Block** blocks; i64 count; };

HOST_EXPORT void collect(Collector* to, i64 number, const Request* log, i64 count) {
  trace_from_log(*(to->blocks[to->count++] = new_block(number, to->warps)), log, count, to->worst);
}

HOST_EXPORT void count(const Block* it, Counts* counts) { count_block(*it, counts); }

HOST_EXPORT void reweigh(Block* it, const double* factors) {
  for (List<Step>& steps : it->steps_of)
    for (Step& step : steps) step.weight *= factors[step.instruction];
}

HOST_EXPORT Layer* new_layer(Layer* below) {
  Layer* made = zeroed<Layer>();
  return made->below = below, made;
}

HOST_EXPORT void free_layer(Layer* it) { it->copies.clear(), free(it); }
HOST_EXPORT void next_launch(Layer* it) { it->launch++; }
HOST_EXPORT i64 copied_bytes(Layer* it) { return it->copies.items.count * sizeof(Copy); }

HOST_EXPORT void read_layer(Layer* it, u64 host, char* bytes, i64 size) {
  for (i64 part; size; host += part, bytes += part, size -= part)
    part = smaller<i64>(size, 128 - host % 128), memcpy(bytes, it->to_read(host >> 7) + host % 128, part);
}

// Given the host's own bytes, it only takes back what the layer had in their place.
HOST_EXPORT void write_layer(Layer* it, u64 host, const char* bytes, i64 size) {
  for (i64 part; size; host += part, bytes += part, size -= part) {
    part = smaller<i64>(size, 128 - host % 128);
    if (u64(bytes) != host || it->find(host >> 7)) memcpy(it->to_write(host >> 7) + host % 128, bytes, part);
  }
}

HOST_EXPORT L2* new_l2() { return zeroed<L2>(); }
HOST_EXPORT void free_l2(L2* it) { it->lines.clear(), it->queues.clear(), free(it); }
HOST_EXPORT void visit_l2(L2* it, const Block* traced, Misses* misses) { visit_block(*it, *traced, misses); }

HOST_EXPORT void replay(Sm* sm) {
  Replay* room = zeroed<Replay>();
  (new (room) Replay(*sm))->run(), free(room);
}

HOST_EXPORT i64 ran_out_of_memory() {
  bool did = out_of_memory;
  return out_of_memory = false, did;
}
