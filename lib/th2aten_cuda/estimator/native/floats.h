// Instructions on floats of each size. Approximate functions are exact here, so last bits may differ.
#pragma once
#include "integers.h"

static inline float from_sixteen(u32 word, bool brain) {
  if (brain) return as<float>(word << 16);
  u32 sign = (word & 0x8000) << 16, rest = (word & 0x7fff) << 13;
  // Adding to the exponent is right for all but subnormals, which a subtraction then mends.
  float size = rest >= 0x0f800000 ? as<float>(rest | 0x7f800000) : rest >= 0x00800000 ? as<float>(rest + 0x38000000)
                                                                                      : as<float>(rest + 0x38800000) - 0x1p-14f;
  return as<float>(as<u32>(size) | sign);
}

static inline u32 to_sixteen(float value, bool brain) {
  u32 word = as<u32>(value), sign = word >> 16 & 0x8000, size = word & 0x7fffffff;
  if (size > 0x7f800000) return 0x7fff;
  if (brain) return (word + 0x7fff + (word >> 16 & 1)) >> 16;
  if (size < 0x38800000) return sign | (as<u32>(as<float>(size) + 0.5f) & 0xffff);
  return sign | smaller((size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13, 0x7c00u);
}

static inline bool is_directed(const Instruction& op) { return HAS(RM) || HAS(RP) || HAS(RZ); }

static inline float rounded(const Instruction& op, double exact) {
  float near = float(exact);
  bool down = HAS(RM) || (HAS(RZ) && exact > 0), up = HAS(RP) || (HAS(RZ) && exact < 0);
  return down && near > exact ? nextafterf(near, -INFINITY) : up && near < exact ? nextafterf(near, INFINITY) : near;
}

static inline float saturated(float value) { return value > 0 ? smaller(value, 1.f) : 0; }

// a * b + c, which with a 1 or a 0 is also a sum or a product.
static inline void multiply_floats(const Instruction& op) {
  const Operand* x = op.operands;
  Each<float> a = real(x[1]), b = op.opcode == FADD ? FOR_LANES(Each<float>, 1.f) : real(x[2]);
  Each<float> c = op.opcode == FMUL ? FOR_LANES(Each<float>, -0.f) : real(x[op.opcode == FADD ? 2 : 3]), result;
  if (op.shape) LANES a[l] = ldexpf(a[l], op.shape);
  if (is_directed(op)) LANES result[l] = rounded(op, double(a[l]) * b[l] + c[l]);
  else LANES result[l] = __builtin_fmaf(a[l], b[l], c[l]);
  if (HAS(FTZ)) LANES result[l] = fabsf(result[l]) < 0x1p-126f ? copysignf(0, result[l]) : result[l];
  if (HAS(SAT)) LANES result[l] = saturated(result[l]);
  write(x[0], result);
}

template <class T>
static inline unsigned compare_floats(const Instruction& op, const Each<T>& a, const Each<T>& b) {
  return compared(op.comparison, WHERE(a[l] < b[l]), WHERE(a[l] == b[l]), WHERE(a[l] > b[l]));
}

static inline Each<float> least_or_most(const Instruction& op, const Each<float>& a, const Each<float>& b) {
  unsigned least = predicate(op.predicates[0]);
  bool keeps_nan = HAS(NAN);
  return FOR_LANES(Each<float>, a[l] != a[l] || b[l] != b[l] ? (keeps_nan == (a[l] != a[l]) ? a[l] : b[l])
                                                             : (a[l] < b[l]) == (least >> l & 1) ? a[l] : b[l]);
}

static Each<float> half_of(const Operand& x, int half, bool brain) {
  Words word = bits(x);
  int shift = 16 * x.halves[half];
  Each<float> value = x.flags & PAIR ? as<Each<float>>(word) : FOR_LANES(Each<float>, from_sixteen(word[l] >> shift & 0xffff, brain));
  return as<Each<float>>(with_sign(x, as<Words>(value)));
}

static void run_on_halves(const Instruction& op) {
  const Operand* x = op.operands + (op.opcode != HSETP2);
  bool brain = HAS(BF16);
  Words packed = {};
  for (int half = 0; half < 2; half++) {
    Each<float> a = half_of(x[0], half, brain), b = half_of(x[1], half, brain), result;
    if (op.opcode == HSETP2 || op.opcode == HSET2) {
      unsigned holds = combined(op, compare_floats(op, a, b), predicate(op.predicates[op.opcode == HSETP2 ? 2 : 0]));
      if (op.opcode == HSETP2) write_predicate(op.predicates[half], holds);
      LANES packed[l] |= (holds >> l & 1 ? (HAS(BF) ? to_sixteen(1, brain) : 0xffff) : 0) << 16 * half;
      continue;
    }
    if (op.opcode == HFMA2) result = half_of(x[2], half, brain);
    if (op.opcode == HMNMX2) result = least_or_most(op, a, b);
    else LANES result[l] = op.opcode == HADD2 ? a[l] + b[l] : op.opcode == HMUL2 ? a[l] * b[l] : a[l] * b[l] + result[l];
    if (HAS(SAT) || HAS(RELU)) LANES result[l] = HAS(SAT) ? saturated(result[l]) : larger(result[l], 0.f);
    if (HAS(F32)) return write(op.operands[0], result);
    LANES packed[l] |= to_sixteen(result[l], brain) << 16 * half;
  }
  if (op.opcode != HSETP2) write(op.operands[0], packed);
}

static inline int bytes_of(int type) { return type <= S64 ? 1 << type / 2 : type <= BF16 ? 2 : type == F64 ? 8 : 4; }
static inline bool is_signed(int type) { return type <= S64 && type % 2; }

// Between any two types, or to a whole number in the same one.
static void convert(const Instruction& op) {
  const Operand &to = op.operands[0], &from = op.operands[1];
  Each<double> value;
  if (op.from <= S64) {
    Each<u64> word = op.from >= U64 ? wide(from) : joined(bits(from), Words{});
    int size = 8 * bytes_of(op.from), spare = 64 - size, left = spare - size * (size < 32 ? from.halves[0] : 0);
    LANES value[l] = is_signed(op.from) ? double(i64(word[l] << left) >> spare) : double(word[l] << left >> spare);
  } else if (op.from == F64) {
    value = wide_real(from);
  } else {
    Each<float> narrow = op.from == F32 ? real(from) : half_of(from, 0, op.from == BF16);
    LANES value[l] = narrow[l];
  }
  if (op.to <= S64 || op.to == op.from)
    LANES value[l] = HAS(TRUNC) ? trunc(value[l]) : HAS(FLOOR) ? floor(value[l]) : HAS(CEIL) ? ceil(value[l]) : nearbyint(value[l]);
  if (op.to == F64) return write(to, value);
  if (op.to == F32) return write(to, FOR_LANES(Each<float>, rounded(op, value[l])));
  if (op.to > S64) return write(to, FOR_LANES(Words, to_sixteen(float(value[l]), op.to == BF16)));
  int size = 8 * bytes_of(op.to) - is_signed(op.to);
  double end = ldexp(1, size), least = is_signed(op.to) ? -end : 0;
  Each<u64> whole = FOR_LANES(Each<u64>, value[l] >= end ? ~u64(0) >> (64 - size) : value[l] > 0 ? u64(value[l])
                                         : value[l] < 0 ? u64(i64(larger(value[l], least))) : 0);
  if (op.to >= U64) write(to, whole);
  else write(to, FOR_LANES(Words, u32(whole[l])));
}

static void special_function(const Instruction& op) {
  const Operand* x = op.operands;
  if (HAS(RCP64H) || HAS(RSQ64H)) {
    Each<double> a = as<Each<double>>(joined(Words{}, with_sign(x[1], bits(x[1]))));
    return write(x[0], FOR_LANES(Words, u32(as<u64>(1 / (HAS(RCP64H) ? a[l] : sqrt(a[l]))) >> 32)));
  }
  bool is_half = op.to == F16 || op.to == BF16;
  Each<float> a = is_half ? half_of(x[1], 0, op.to == BF16) : real(x[1]);
  if (HAS(RSQ) || HAS(SQRT)) LANES a[l] = sqrtf(a[l]);
  if (HAS(RSQ) || HAS(RCP)) LANES a[l] = 1 / a[l];
  else if (HAS(SIN) || HAS(COS)) LANES a[l] = sinf(6.2831853f * (a[l] - floorf(a[l]) + (HAS(COS) ? 0.25f : 0)));  // of turns
  else if (!HAS(SQRT)) LANES a[l] = HAS(EX2) ? exp2f(a[l]) : HAS(LG2) ? log2f(a[l]) : tanhf(a[l]);
  if (is_half) write(x[0], FOR_LANES(Words, to_sixteen(a[l], op.to == BF16)));
  else write(x[0], a);
}

// 16 by `shape` times `shape` by 8, with the fragments laid out as the PTX manual has them for mma.
static void multiply_matrices(const Instruction& op) {
  const Operand* x = op.operands;
  int each = HAS(TF32) ? 1 : 2, depth = op.shape;  // elements in a register
  float a[16][16], b[16][8], c[16][8];
  auto elements = [&](const Operand& of, int number, int k) {
    Words word = bits(of, number);
    return each == 1 ? as<Each<float>>(word) : FOR_LANES(Each<float>, from_sixteen(word[l] >> 16 * k & 0xffff, HAS(BF16)));
  };
  for (int part = 0; part < depth / 4 / each; part++)
    for (int k = 0; k < each; k++) {
      Each<float> top = elements(x[1], 2 * part, k), bottom = elements(x[1], 2 * part + 1, k), right = elements(x[2], part, k);
      LANES {
        int along = (4 * part + l % 4) * each + k;
        a[l / 4][along] = top[l], a[l / 4 + 8][along] = bottom[l], b[along][l / 4] = right[l];
      }
    }
  for (int k = 0; k < 4; k++) {
    Each<float> sum = HAS(F32) ? as<Each<float>>(bits(x[3], k)) : elements(x[3], k / 2, k % 2);
    LANES c[l / 4 + k / 2 * 8][l % 4 * 2 + k % 2] = sum[l];
  }
  for (int k = 0; k < depth; k++)
    for (int row = 0; row < 16; row++)
      for (int column = 0; column < 8; column++) c[row][column] += a[row][k] * b[k][column];
  auto sum = [&](int k, int l) { return c[l / 4 + k / 2 * 8][l % 4 * 2 + k % 2]; };
  for (int k = 0; k < (HAS(F32) ? 4 : 2); k++)
    write(x[0], FOR_LANES(Words, HAS(F32) ? as<u32>(sum(k, l)) : to_sixteen(sum(2 * k, l), false) | to_sixteen(sum(2 * k + 1, l), false) << 16), k);
}

// An 8 by 8 matrix of halves, of which a lane has two neighbours in a row.
static inline Words transposed(const Words& m) {
  auto at = [&](int row, int column) { return m[4 * row + column / 2] >> 16 * (column % 2) & 0xffff; };
  return FOR_LANES(Words, at(l % 4 * 2, l / 4) | at(l % 4 * 2 + 1, l / 4) << 16);
}

static bool run_on_floats(const Instruction& op) {
  const Operand* x = op.operands;
  switch (op.opcode) {
    case FADD: case FMUL: case FFMA: multiply_floats(op); break;
    case FSEL: {
      Each<float> a = real(x[1]), b = real(x[2]);
      unsigned first = predicate(op.predicates[0]);
      write(x[0], FOR_LANES(Each<float>, first & 1u << l ? a[l] : b[l]));
    } break;
    case FMNMX: write(x[0], least_or_most(op, real(x[1]), real(x[2]))); break;
    case FSETP: set_predicates(op, compare_floats(op, real(x[0]), real(x[1]))); break;
    case FSET: {
      unsigned holds = combined(op, compare_floats(op, real(x[1]), real(x[2])), predicate(op.predicates[0]));
      write(x[0], FOR_LANES(Words, holds >> l & 1 ? (HAS(BF) ? 0x3f800000 : ~0u) : 0));
    } break;
    case FCHK: {  // whether a division needs the long way: for zeros, infinities and extreme exponents
      Words a = bits(x[0]), b = bits(x[1]);
      auto exponent = [](u32 word) { return int(word >> 23 & 255) - 127; };
      write_predicate(op.predicates[0], WHERE(exponent(a[l]) <= -103 || exponent(a[l]) >= 128 || exponent(b[l]) <= -126 ||
                                              exponent(b[l]) >= 125 || abs(exponent(a[l]) - exponent(b[l]) - 1) >= 126));
    } break;
    case MUFU: special_function(op); break;
    case DADD: case DMUL: case DFMA: {
      Each<double> a = wide_real(x[1]), b = wide_real(x[2]), c = op.opcode == DFMA ? wide_real(x[3]) : b;
      if (op.opcode == DFMA) LANES c[l] = __builtin_fma(a[l], b[l], c[l]);
      else LANES c[l] = op.opcode == DADD ? a[l] + b[l] : a[l] * b[l];
      write(x[0], c);
    } break;
    case DSETP: {
      Each<double> a = wide_real(x[0]), b = wide_real(x[1]);
      if (!HAS(MIN) && !HAS(MAX)) return set_predicates(op, compare_floats(op, a, b)), true;
      write_predicate(op.predicates[0], WHERE(b[l] != b[l] || (HAS(MIN) ? a[l] < b[l] : a[l] > b[l])));
      write_predicate(op.predicates[1], WHERE(a[l] != a[l] && b[l] != b[l]));
    } break;
    case HADD2: case HMUL2: case HFMA2: case HMNMX2: case HSETP2: case HSET2: run_on_halves(op); break;
    case F2FP: {
      Each<float> high = real(x[1]), low = real(x[2]);
      if (HAS(RELU)) LANES high[l] = larger(high[l], 0.f), low[l] = larger(low[l], 0.f);
      if (HAS(TF32)) write(x[0], FOR_LANES(Words, (as<u32>(low[l]) + 0x1000) & ~0x1fffu));
      else write(x[0], FOR_LANES(Words, to_sixteen(high[l], HAS(BF16)) << 16 | to_sixteen(low[l], HAS(BF16))));
    } break;
    case CONVERT: convert(op); break;
    case HMMA: multiply_matrices(op); break;
    case MOVM: write(x[0], transposed(bits(x[1]))); break;
    default: return false;
  }
  return true;
}
