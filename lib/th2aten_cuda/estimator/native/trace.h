// A block's trace: each instruction that each of its warps issued, and the lines that it touched.
// A step's weight is how many like it the block would make: more than 1 where turns were skipped.
#pragma once
#include <math.h>
#include <requests.h>
#include <stdlib.h>
#include <string.h>

using u32 = uint32_t;
using u64 = uint64_t;
using i64 = int64_t;
using namespace host;

static bool out_of_memory;  // then `List::add` overwrites its last item, and Python raises

template <class T>
struct List {  // of plain data. All zeros is an empty one
  T* items;
  i64 count, room;

  T& add() {
    if (count == room) {
      if (T* more = (T*)realloc(items, (2 * room + 64) * sizeof(T))) items = more, room = 2 * room + 64;
      else out_of_memory = true, count--;
    }
    return items[count++] = T{};
  }
  void clear() { free(items), *this = {}; }
  T& operator[](i64 k) const { return items[k]; }
  T* begin() const { return items; }
  T* end() const { return items + count; }
};

template <class T>
struct Table {  // of plain data, by a key that is not 0
  struct Slot { u64 key; i64 item; }* slots;
  u64 size;
  List<T> items;

  Slot& slot(u64 key) const {
    u64 k = (key >> 3) * 0x9E3779B97F4A7C15 >> 32 << 3 | (key & 7);  // neighbours stay together
    while (slots[k & (size - 1)].key && slots[k & (size - 1)].key != key) k += 9;
    return slots[k & (size - 1)];
  }
  T* find(u64 key) const {
    Slot* found = size ? &slot(key) : nullptr;
    return found && found->key ? &items[found->item] : nullptr;
  }
  T& operator[](u64 key) {  // valid until the next one is added
    if (T* found = find(key)) return *found;
    if (2 * u64(items.count) >= size) {
      Table old = *this;
      if (!(slots = (Slot*)calloc(size = size ? 4 * size : 1024, sizeof(Slot)))) return *this = old, out_of_memory = true, items[0];
      for (u64 k = 0; k < old.size; k++)
        if (old.slots[k].key) slot(old.slots[k].key) = old.slots[k];
      free(old.slots);
    }
    T& item = items.add();
    slot(key) = {key, items.count - 1};
    return item;
  }
  void clear() { free(slots), items.clear(), *this = {}; }
};

enum Space { NO_SPACE, IN_GLOBAL, IN_SHARED, IN_LOCAL, IN_CONSTANT, AT_BARRIER };

struct Touch {  // what one request asks of one line of 128 bytes
  u64 line, bytes[2];
  short region;
  unsigned char sectors, turns;  // a bit for each; how many atomics must follow one another
};

struct Step {
  u32 instruction, first_touch;
  float weight;
  unsigned short useful_bytes;
  unsigned char lanes, space, action, kind, touches, sectors, passes, ideal;
  unsigned char waits;  // for which of the warp's six scoreboards
};

struct Block {
  i64 number, warps, steps, requests;
  i64 finished, skipped;  // whether it got to its end; whether it skipped turns
  i64 doubts, strays;     // see Doubt in warp.h; accesses outside every array
  List<Step> steps_of[32];
  List<Touch> touches;
};

// What the traces say of one instruction in one space, weighted. Python reads it by these names.
struct Counts {
  double issued, lanes, requests, action, useful_bytes, sectors, passes, ideal;
};

struct Worst {  // the costliest request of an instruction
  i64 cost, block, warp, lanes, width;
  u64 addresses[32];
};

static void add_touches(Block& block, Step& step, const Request& request) {
  step.first_touch = block.touches.count;
  unsigned char lanes_in[128];
  EACH_LANE(lane, request.lanes) {
    u64 at = request.address[lane];
    int k = step.touches - 1;
    while (k >= 0 && block.touches[step.first_touch + k].line != at >> 7) k--;
    if (k < 0) k = step.touches++, lanes_in[k] = 0, block.touches.add() = {at >> 7, {}, short(request.region)};
    Touch& touch = block.touches[step.first_touch + k];
    touch.bytes[at >> 6 & 1] |= ((u64(1) << request.width) - 1) << (at & 63);
    touch.sectors |= 1 << (at >> 5 & 3), lanes_in[k]++;
  }
  for (int k = 0; k < step.touches; k++) {
    Touch& touch = block.touches[step.first_touch + k];
    int bytes = __builtin_popcountll(touch.bytes[0]) + __builtin_popcountll(touch.bytes[1]);
    step.useful_bytes += bytes, step.sectors += __builtin_popcount(touch.sectors);
    touch.turns = 1;
    if (request.action != ATOMIC || bytes == lanes_in[k] * request.width) continue;
    unsigned here = 0;
    EACH_LANE(lane, request.lanes) here |= unsigned(request.address[lane] >> 7 == touch.line) << lane;
    touch.turns = most_at_one_place(request, here);
  }
}

// Fills in what a warp's latest step asks of memory. L1 has shared memory's banks, and looks up four lines in a pass.
static void add_request(Block& block, int warp, Step& step, const Request& request, Space space, Worst* worst) {
  if (!request.lanes) return;
  int passes, ideal;
  count_wavefronts(request, passes, ideal);
  step.space = space, step.action = request.action, step.kind = request.kind, block.requests++;
  if (space == IN_SHARED) {
    uintptr_t found[64];
    step.useful_bytes = pieces(request, request.lanes, __builtin_ctz(request.width), found) * request.width;
  } else {
    add_touches(block, step, request);
    passes = larger(passes, (step.touches + 3) / 4);
  }
  step.passes = passes, step.ideal = ideal;
  int cost = space == IN_SHARED ? passes : step.sectors;
  Worst& kept = worst[2 * step.instruction + (space == IN_SHARED)];
  if (cost <= kept.cost) return;
  kept = {cost, block.number, warp, request.lanes, request.width};
  memcpy(kept.addresses, request.address, sizeof kept.addresses);
}

static void count_block(const Block& block, Counts* counts) {
  for (int warp = 0; warp < block.warps; warp++)
    for (const Step& step : block.steps_of[warp]) {
      Counts& sum = counts[2 * step.instruction + (step.space == IN_SHARED)];
      double times = step.weight;
      sum.issued += times, sum.lanes += times * step.lanes;
      if (!step.space) continue;
      sum.requests += times, sum.action = step.action, sum.useful_bytes += times * step.useful_bytes;
      sum.sectors += times * step.sectors, sum.passes += times * step.passes, sum.ideal += times * step.ideal;
    }
}

// For a kernel with no machine code: what cpu/runtime/request_log.h has. One with no width is a barrier.
// Loads are taken to be under way together, up to 8 of them or until a store. But the compiler
// seldom unrolls a long loop that steps by a whole block or more, so there each turn waits.
static void trace_from_log(Block& block, const Request* log, i64 count, Worst* worst) {
  int under_way[32] = {};
  for (const Request* logged = log; logged < log + count; logged++) {
    Request request = *logged;
    int warp = request.region >> 16;
    request.region &= 0xffff;
    if (request.width && !request.lanes) continue;  // it became part of a wider one
    Step& step = block.steps_of[warp].add();
    step.instruction = request.site, step.weight = 1, step.lanes = __builtin_popcount(request.lanes), block.steps++;
    if (!request.width) step.space = AT_BARRIER;
    else add_request(block, warp, step, request, request.shared ? IN_SHARED : IN_GLOBAL, worst);
    if (request.action == ATOMIC && request.kind != ATOMIC_FLOAT && request.kind != ATOMIC_CAS && step.touches &&
        step.useful_bytes == request.width)
      block.touches[step.first_touch].turns = 1;  // on one integer, the compiler has the warp add them up first
    bool is_load = request.width && request.action == READ;
    bool turns = false;
    for (const Step* old = &step - under_way[warp]; step.touches && block.steps_of[warp].count > 16 && old < &step; old++)
      turns |= old->instruction == step.instruction && old->touches &&
               (block.touches[step.first_touch].line - block.touches[old->first_touch].line) * 4 >= u64(block.warps * request.width);
    if (!is_load || turns || under_way[warp] == 8) step.waits = 1, under_way[warp] = 0;
    under_way[warp] += is_load;
  }
  block.finished = true;
}
