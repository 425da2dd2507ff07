// A warp's registers, and how an instruction reads and writes them.
#pragma once
#include "instruction.h"
#include "memory.h"

#define LANES for (int l = 0; l < 32; l++)

// Why a value may differ from the card's. It matters once it decides a branch or an address.
enum Doubt { EARLIER_LAUNCH = 1, UNKNOWN_INSTRUCTION = 2, ADDRESS_FROM_EARLIER = 4 };
using Doubts = u64;  // 32 bits for each, one for each lane

static inline Doubts in_all_lanes(i64 kinds) { return (kinds & EARLIER_LAUNCH ? u64(~0u) : 0) | (kinds & UNKNOWN_INSTRUCTION ? u64(~0u) << 32 : 0); }

struct Bank { const char* bytes; i64 size; };

struct Kernel {  // native_library.py mirrors it
  const Instruction* instructions;
  const Test* tests;
  i64 count, loops, test_count, registers;
  Bank banks[8];
  Span* spans;
  i64 span_count, shared_bytes, local_bytes;
  i64 grid[3], block[3];
  Worst* worst;
};

struct Group {  // lanes that run together
  int next, previous;
  unsigned lanes;
  int waits_at;    // BSYNC, WARPSYNC or BAR, or 0
  unsigned party;  // the lanes that it waits for
};

struct alignas(32) Words { u32 at[32]; u32& operator[](int l) { return at[l]; } u32 operator[](int l) const { return at[l]; } };

struct Warp {
  Words registers[REGISTERS + 4];
  unsigned predicates[16], alive;
  Doubts doubts[REGISTERS + 4], predicate_doubts[16];
  Group groups[32];
  int group_count, number;
  bool yielded;
};

// The instruction that is running.
static const Kernel* kernel;
static Block* block;
static Warp* warp;
static unsigned active;
static Doubts doubts;  // of all that it has read

static inline Doubts of_active() { return u64(active) << 32 | active; }
static inline int kinds_of_doubt() { return (doubts & active ? EARLIER_LAUNCH : 0) | (doubts >> 32 & active ? UNKNOWN_INSTRUCTION : 0); }

static List<void*> scratches;

static void* scratch(size_t size) {  // zeros, until the block ends
  char* room = (char*)calloc(size + 64, 1);
  out_of_memory |= !room, scratches.add() = room;
  return room + -uintptr_t(room) % 64;
}

static void free_scratch() {
  for (void* room : scratches) free(room);
  scratches.count = 0;
}

static inline const Words& read_register(int number) { return doubts |= warp->doubts[number], warp->registers[number]; }
static inline int next_register(int number, int by) { return number == RZ || number == URZ ? number : smaller(number + by, REGISTERS); }

static inline u32 constant(int bank, i64 offset, int width = 4) {
  const Bank& from = kernel->banks[bank & 7];
  u32 value = 0;
  if (offset >= 0 && offset + width <= from.size) memcpy(&value, from.bytes + offset, width);
  return value;
}

// Word `by` of an operand, as it is stored.
static inline Words bits(const Operand& x, int by = 0) {
  if (x.kind == REGISTER) return read_register(next_register(x.number, by));
  Words all;
  u32 value = x.kind == CONSTANT ? constant(x.other, x.value + read_register(x.number)[0] + 4 * by) : u32(x.value >> 32 * by);
  LANES all[l] = value;
  return all;
}

static inline Words integer(const Operand& x) {
  Words value = bits(x);
  if (x.flags & (NEGATED | INVERTED)) LANES value[l] = ~value[l] + (x.flags & NEGATED);
  return value;
}

template <class T> struct alignas(32) Each { T at[32]; T& operator[](int l) { return at[l]; } T operator[](int l) const { return at[l]; } };
template <class To, class From> static inline To as(const From& from) { To to; memcpy(&to, &from, sizeof to); return to; }

static inline Words with_sign(const Operand& x, Words value) {
  u32 keep = x.flags & ABSOLUTE ? 0x7fffffff : ~0u, flip = x.flags & NEGATED ? 0x80000000 : 0;
  if (x.flags) LANES value[l] = (value[l] & keep) ^ flip;
  return value;
}

static inline Each<float> real(const Operand& x) { return as<Each<float>>(with_sign(x, bits(x))); }

static inline Each<u64> joined(const Words& low, const Words& high) {
  Each<u64> value;
  LANES value[l] = u64(high[l]) << 32 | low[l];
  return value;
}

static inline Each<u64> wide(const Operand& x) { return joined(bits(x), bits(x, 1)); }

static inline Each<double> wide_real(const Operand& x) {  // an immediate is its high word
  bool is_short = x.kind == IMMEDIATE;
  return as<Each<double>>(joined(is_short ? Words{} : bits(x), with_sign(x, bits(x, !is_short))));
}

static inline unsigned predicate(int p) {
  doubts |= warp->predicate_doubts[p & 15];
  return p & NOT_P ? ~warp->predicates[p & 15] : warp->predicates[p & 15];
}

static inline void write(const Operand& to, const Words& value, int by = 0) {
  int number = next_register(to.number, by);
  if (number == RZ || number == URZ) return;
  Words& old = warp->registers[number];
  if (active == ~0u) old = value;
  else LANES old[l] = active & 1u << l ? value[l] : old[l];
  warp->doubts[number] = (warp->doubts[number] & ~of_active()) | (doubts & of_active());
}

static inline void write(const Operand& to, const Each<float>& value) { write(to, as<Words>(value)); }

static inline void write(const Operand& to, const Each<u64>& value) {
  Words low, high;
  LANES low[l] = u32(value[l]), high[l] = u32(value[l] >> 32);
  write(to, low), write(to, high, 1);
}

static inline void write(const Operand& to, const Each<double>& value) { write(to, as<Each<u64>>(value)); }

static inline void write_predicate(int p, unsigned value) {
  if (p == PT || p == UPT) return;
  warp->predicates[p] = (warp->predicates[p] & ~active) | (value & active);
  warp->predicate_doubts[p] = (warp->predicate_doubts[p] & ~of_active()) | (doubts & of_active());
}

// A value for each lane, and a mask of the lanes for which something holds.
#define FOR_LANES(type, expression) ({ type each; LANES each[l] = (expression); each; })
#define WHERE(condition) ({ unsigned mask = 0; LANES mask |= unsigned(bool(condition)) << l; mask; })
