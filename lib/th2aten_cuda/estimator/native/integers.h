// Instructions on integers and predicates, and those between the lanes of a warp.
#pragma once
#include "warp.h"

static inline unsigned combined(const Instruction& op, unsigned a, unsigned b) { return HAS(OR) ? a | b : HAS(XOR) ? a ^ b : a & b; }

// A comparison gives two predicates: its result and the opposite, each combined with a third.
static inline void set_predicates(const Instruction& op, unsigned result) {
  unsigned with = predicate(op.predicates[2]);
  write_predicate(op.predicates[0], combined(op, result, with)), write_predicate(op.predicates[1], combined(op, ~result, with));
}

static inline unsigned compared(int comparison, unsigned less, unsigned equal, unsigned greater) {
  unsigned unordered = ~(less | equal | greater);
  return (comparison & LESS ? less : 0) | (comparison & EQUAL ? equal : 0) | (comparison & GREATER ? greater : 0) |
         (comparison & UNORDERED ? unordered : 0);
}

static inline u32 by_table(u32 table, u32 a, u32 b, u32 c) {
  auto entry = [&](int k) { return 0u - (table >> k & 1); };
  auto choose = [](u32 when, u32 set, u32 clear) { return (when & set) | (~when & clear); };
  return choose(a, choose(b, choose(c, entry(7), entry(6)), choose(c, entry(5), entry(4))),
                choose(b, choose(c, entry(3), entry(2)), choose(c, entry(1), entry(0))));
}

// A term of a sum, with the carry that negating it gives.
static inline Each<u64> term(const Operand& x, const Words& value) {
  u32 flip = x.flags & (NEGATED | INVERTED) ? ~0u : 0;
  return FOR_LANES(Each<u64>, u64(value[l] ^ flip) + (x.flags & NEGATED));
}

static inline void add_carries(const Instruction& op, Each<u64>& sum) {
  for (int k = op.outputs; HAS(X) && k < op.outputs + (op.opcode == IADD3 ? 2 : 1); k++)
    if (unsigned carry = predicate(op.predicates[k])) LANES sum[l] += carry >> l & 1;
}

static inline void write_sum(const Instruction& op, Each<u64> sum) {
  add_carries(op, sum);
  write(op.operands[0], FOR_LANES(Words, u32(sum[l])));
  bool two = op.outputs == 2 && (op.predicates[0] & 7) != PT;
  for (int k = 0; k < op.outputs; k++) write_predicate(op.predicates[k], WHERE(sum[l] >> 32 > u64(two ? k : 0)));
}

static void multiply_and_add(const Instruction& op) {
  const Operand* x = op.operands;
  Words a = integer(x[1]), b = integer(x[2]);
  if (!HAS(WIDE) && !HAS(HI)) {
    Words c = integer(x[3]);
    unsigned carry = HAS(X) ? predicate(op.predicates[op.outputs]) : 0;
    return write(x[0], FOR_LANES(Words, a[l] * b[l] + c[l] + (carry >> l & 1)));
  }
  Each<u64> product = HAS(U32) ? FOR_LANES(Each<u64>, u64(a[l]) * b[l]) : FOR_LANES(Each<u64>, u64(i64(int(a[l])) * int(b[l])));
  Each<u64> c = wide(x[3]);
  if (x[3].flags & (NEGATED | INVERTED)) LANES c[l] = ~c[l] + (x[3].flags & NEGATED);
  add_carries(op, product);
  Each<u64> sum = FOR_LANES(Each<u64>, product[l] + c[l]);
  if (HAS(HI)) write(x[0], FOR_LANES(Words, u32(sum[l] >> 32)));
  else write(x[0], sum);
  if (op.outputs) write_predicate(op.predicates[0], WHERE(sum[l] < product[l]));
}

static void shift_and_add(const Instruction& op) {
  const Operand* x = op.operands;
  Words a = bits(x[1]);
  int by = x[HAS(HI) && !HAS(SX32) ? 4 : 3].value & 31;
  if (HAS(HI)) {
    Each<u64> both = joined(a, HAS(SX32) ? FOR_LANES(Words, u32(int(a[l]) >> 31)) : bits(x[3]));
    LANES a[l] = u32(both[l] << by >> 32);
  } else {
    LANES a[l] <<= by;
  }
  Each<u64> first = term(x[1], a), second = term(x[2], bits(x[2]));
  write_sum(op, FOR_LANES(Each<u64>, first[l] + second[l]));
}

static void funnel_shift(const Instruction& op) {
  const Operand* x = op.operands;
  Each<u64> both = joined(bits(x[1]), bits(x[3]));
  Words by = bits(x[2]);
  u32 size = HAS(U64) || HAS(S64) ? 64 : 32, part = HAS(HI) ? 32 : 0;
  LANES by[l] = HAS(W) ? by[l] & (size - 1) : smaller(by[l], size);
  if (HAS(L)) LANES both[l] = by[l] < 64 ? both[l] << by[l] : 0;
  else if (HAS(S32) || HAS(S64)) LANES both[l] = i64(both[l]) >> smaller(by[l], 63u);
  else LANES both[l] = by[l] < 64 ? both[l] >> by[l] : 0;
  write(x[0], FOR_LANES(Words, u32(both[l] >> part)));
}

static inline u32 permuted(u64 bytes, u32 choice) {
  u32 result = 0;
  for (int k = 0; k < 4; k++, choice >>= 4) {
    u32 byte = bytes >> 8 * (choice & 7) & 255;
    result |= (choice & 8 ? 255 * (byte >> 7) : byte) << 8 * k;
  }
  return result;
}

static Each<i64>* differences;  // of the running warp, for each Test: see loops.h

static void compare_integers(const Instruction& op) {
  Words a = integer(op.operands[0]), b = integer(op.operands[1]);
  u32 flip = HAS(U32) ? 0x80000000 : 0;
  unsigned less = WHERE(int(a[l] ^ flip) < int(b[l] ^ flip)), equal = WHERE(a[l] == b[l]);
  unsigned result = compared(op.comparison, less, equal, ~(less | equal));
  if (HAS(EX)) result = (result & ~equal) | (predicate(op.predicates[3]) & equal);
  set_predicates(op, result);
  if (!op.test) return;
  Each<i64>& difference = differences[op.test - 1];
  EACH_LANE(l, active) {
    difference[l] = i64(int(a[l] ^ flip)) - int(b[l] ^ flip);
    if (op.low_test) difference[l] = (u64(difference[l]) << 32) + differences[op.low_test - 1][l];
  }
}

static inline Words least_or_most(const Instruction& op, const Words& a, const Words& b) {
  u32 flip = HAS(U32) ? 0x80000000 : 0;
  unsigned least = predicate(op.predicates[0]);
  Words chosen = FOR_LANES(Words, (int(a[l] ^ flip) < int(b[l] ^ flip)) == (least >> l & 1) ? a[l] : b[l]);
  if (HAS(RELU)) LANES chosen[l] = larger(int(chosen[l]), 0);
  return chosen;
}

static inline u32 reversed(u32 value) {
  u32 result = 0;
  for (int k = 0; k < 32; k++) result |= (value >> k & 1) << (31 - k);
  return result;
}

static inline u32 low_bits(u32 count) { return count < 32 ? (1u << count) - 1 : ~0u; }

static void shuffle(const Instruction& op) {
  const Operand* x = op.operands;
  Words value = bits(x[1]), by = bits(x[2]), limits = bits(x[3]), result;
  unsigned inside = 0;
  LANES {
    int segment = limits[l] >> 8 & 31, first = l & segment, last = first | (limits[l] & 31 & ~segment), b = by[l] & 31;
    int from = HAS(UP) ? l - b : HAS(DOWN) ? l + b : HAS(BFLY) ? l ^ b : first | (b & ~segment);
    bool fits = HAS(UP) ? from >= last : from <= last;
    result[l] = value[fits ? from : l], inside |= unsigned(fits) << l;
  }
  doubts = in_all_lanes(kinds_of_doubt());
  write(x[0], result), write_predicate(op.predicates[0], inside);
}

static inline u32 updated(const Instruction& op, u32 a, u32 b, bool is_signed) {
  bool less = is_signed ? int(a) < int(b) : a < b;
  return HAS(MIN) ? (less ? a : b) : HAS(MAX) ? (less ? b : a) : HAS(AND) || HAS(OR) || HAS(XOR) ? combined(op, a, b) : a + b;
}

static u32 special_register(int which, int lane) {
  const i64 *size = kernel->block, *grid = kernel->grid;
  i64 thread = 32 * warp->number + lane, number = block->number;
  u32 own = 1u << lane;
  i64 values[] = {0,  // in the order of SPECIAL in decode.py
                  thread % size[0], thread / size[0] % size[1], thread / size[0] / size[1],
                  number % grid[0], number / grid[0] % grid[1], number / grid[0] / grid[1],
                  lane, own, own - 1, own | (own - 1), ~(own | (own - 1)), ~(own - 1), 0xFFFF1, 4 * block->steps};
  return u32(values[which]);
}

static bool run_on_integers(const Instruction& op) {
  const Operand* x = op.operands;
  const int* p = op.predicates;
  switch (op.opcode) {
    case MOV:
      for (int k = 0; 4 * k < op.width; k++) write(x[0], bits(x[1], k), k);
      break;
    case SEL: {
      Words a = bits(x[1]), b = bits(x[2]);
      unsigned first = predicate(p[0]);
      write(x[0], FOR_LANES(Words, first & 1u << l ? a[l] : b[l]));
    } break;
    case IADD3: {
      if (!op.outputs && !HAS(X)) {
        Words a = integer(x[1]), b = integer(x[2]), c = integer(x[3]);
        return write(x[0], FOR_LANES(Words, a[l] + b[l] + c[l])), true;
      }
      Each<u64> a = term(x[1], bits(x[1])), b = term(x[2], bits(x[2])), c = term(x[3], bits(x[3]));
      write_sum(op, FOR_LANES(Each<u64>, a[l] + b[l] + c[l]));
    } break;
    case IMAD: multiply_and_add(op); break;
    case LEA: shift_and_add(op); break;
    case SHF: funnel_shift(op); break;
    case ISETP: compare_integers(op); break;
    case LOP3: {
      Words a = bits(x[1]), b = bits(x[2]), c = bits(x[3]);
      u32 table = x[4].value;
      Words result = FOR_LANES(Words, by_table(table, a[l], b[l], c[l]));
      unsigned with = op.outputs ? predicate(p[1]) : 0;
      write(x[0], result);
      if (op.outputs) write_predicate(p[0], HAS(AND) ? WHERE(result[l]) & with : WHERE(result[l]) | with);
    } break;
    case PLOP3: {  // a register stands for its sign
      unsigned in[3];
      int registers = 0, predicates = 2;
      for (int k = 0; k < 3; k++) {
        Words value = op.shape >> k & 1 ? bits(x[registers++]) : Words{};
        in[k] = op.shape >> k & 1 ? WHERE(int(value[l]) < 0) : predicate(p[predicates++]);
      }
      for (int k = 0; k < 2; k++) write_predicate(p[k], by_table(x[registers + k].value, in[0], in[1], in[2]));
    } break;
    case PRMT: {
      Each<u64> both = joined(bits(x[1]), bits(x[3]));
      Words choice = bits(x[2]);
      write(x[0], FOR_LANES(Words, permuted(both[l], choice[l])));
    } break;
    case IMNMX: write(x[0], least_or_most(op, integer(x[1]), integer(x[2]))); break;
    case VIADDMNMX: {  // with a shape, it is the least or most of three
      Words a = integer(x[1]), b = integer(x[2]);
      write(x[0], least_or_most(op, op.shape ? least_or_most(op, a, b) : FOR_LANES(Words, a[l] + b[l]), integer(x[3])));
    } break;
    case IABS: case POPC: case FLO: case BREV: {
      Words a = integer(x[1]);
      LANES {
        u32 v = op.opcode == FLO && !HAS(U32) && int(a[l]) < 0 ? ~a[l] : a[l];
        if (op.opcode == FLO) a[l] = !v ? ~0u : HAS(SH) ? __builtin_clz(v) : 31 - __builtin_clz(v);
        else a[l] = op.opcode == POPC ? __builtin_popcount(v) : op.opcode == BREV ? reversed(v) : int(v) < 0 ? 0 - v : v;
      }
      write(x[0], a);
    } break;
    case BMSK: case SGXT: {
      Words a = bits(x[1]), size = bits(x[2]);
      LANES {
        u32 count = HAS(W) ? size[l] & 31 : smaller(size[l], 32u), mask = low_bits(count);
        if (op.opcode == BMSK) a[l] = HAS(W) || a[l] < 32 ? mask << (a[l] & 31) : 0;
        else a[l] = !HAS(U32) && count && a[l] >> (count - 1) & 1 ? a[l] | ~mask : a[l] & mask;
      }
      write(x[0], a);
    } break;
    case IDP: {
      Words a = bits(x[1]), b = bits(x[2]), sum = bits(x[3]);
      auto byte = [](u32 word, int k, int type) { return type == S8 ? int(int8_t(word >> 8 * k)) : int(word >> 8 * k & 255); };
      for (int k = 0; k < 4; k++) LANES sum[l] += byte(a[l], k, op.to) * byte(b[l], k, op.from);
      write(x[0], sum);
    } break;
    case VABSDIFF: {
      Words a = bits(x[1]), b = bits(x[2]), c = bits(x[3]);
      write(x[0], FOR_LANES(Words, c[l] + ((HAS(U32) ? a[l] < b[l] : int(a[l]) < int(b[l])) ? b[l] - a[l] : a[l] - b[l])));
    } break;
    case P2R: case R2P: {  // `shape` is the byte, and the last operand says which predicates
      Words value = bits(x[op.opcode == P2R ? 1 : 0]);
      u32 which = bits(x[op.opcode == P2R ? 2 : 1])[0];
      for (int k = 0, bit = 8 * op.shape, first = 8 * op.uniform; k < 7; k++, bit++) {
        if (!(which >> k & 1)) continue;
        if (op.opcode == R2P) write_predicate(first + k, WHERE(value[l] >> bit & 1));
        else if (unsigned set = predicate(first + k); true) LANES value[l] = (value[l] & ~(1u << bit)) | (set >> l & 1) << bit;
      }
      if (op.opcode == P2R) write(x[0], value);
    } break;
    case S2R:
      write(x[0], FOR_LANES(Words, special_register(x[1].value, l)));
      if (op.width == 8) write(x[0], Words{}, 1);
      break;
    case SHFL: shuffle(op); break;
    case MATCH: {
      Each<u64> value = op.width == 8 ? wide(x[1]) : joined(bits(x[1]), Words{});
      Words same;
      for (int lane = 0; lane < 32; lane++) same[lane] = active & WHERE(value[l] == value[lane]);
      bool all = same[__builtin_ctz(active)] == active;
      write(x[0], HAS(ALL) && !all ? Words{} : same);
      if (HAS(ALL)) write_predicate(p[0], all ? ~0u : 0);
    } break;
    case VOTE: case R2UR: case REDUX: {  // each gives one value, which a uniform register has in all lanes
      u32 value = op.opcode == VOTE ? predicate(p[1]) & active : bits(x[1])[__builtin_ctz(active)];
      if (op.opcode == REDUX) EACH_LANE(l, active & (active - 1)) value = updated(op, value, bits(x[1])[l], HAS(S32));
      bool verdict = HAS(ALL) ? value == active : HAS(EQ) ? !value || value == active : value;
      doubts = in_all_lanes(kinds_of_doubt());
      if (op.opcode == R2UR && op.outputs) write_predicate(p[0], WHERE(bits(x[1])[l] != value));
      if (op.shape) active = ~0u;
      if (x[0].kind) write(x[0], FOR_LANES(Words, value));
      if (op.opcode == VOTE) write_predicate(p[0], verdict ? ~0u : 0);
    } break;
    default: return false;
  }
  return true;
}
