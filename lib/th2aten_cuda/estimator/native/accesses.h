// Loads, stores and atomics: their effect, and the requests that they add to the trace.
#pragma once
#include "floats.h"

// The high words of generic addresses. machine.py tells the kernel the same.
static const u64 SHARED_WINDOW = 0xFFFF1, LOCAL_WINDOW = 0xFFFF2;
static const int LOCAL_REGION = -1;

static Layer* layer;
static char *shared_memory, *local_memory;  // the block's; one thread's after another
static int shared_doubts, local_doubts;

static Each<u64> addresses(const Instruction& op, const Operand& x) {
  bool is_wide = op.space == IN_GLOBAL || !op.space;
  doubts = 0;  // those of its guard have been noted
  auto part = [&](int number, bool pair) { return joined(read_register(number), pair ? read_register(next_register(number, 1)) : Words{}); };
  Each<u64> first = part(x.number, is_wide && x.flags & PAIR), second = part(x.other, is_wide);
  Each<u64> at = FOR_LANES(Each<u64>, first[l] + second[l] + x.value);
  if (!is_wide) LANES at[l] &= 0xffffff;
  block->doubts |= kinds_of_doubt() | (is_wide && kinds_of_doubt() & EARLIER_LAUNCH ? ADDRESS_FROM_EARLIER : 0);
  return at;
}

static u64 atomically(const Instruction& op, u64 old, u64 given, u64 other) {
  if (HAS(CAS) || HAS(CAST)) return old == given ? other : old;
  if (HAS(EXCH)) return given;
  if (HAS(POPC)) return old + 1;
  if (HAS(INC)) return old >= given ? 0 : old + 1;
  if (HAS(DEC)) return !old || old > given ? given : old - 1;
  if (op.to == F32) return as<u32>(as<float>(u32(old)) + as<float>(u32(given)));
  if (op.to == F64) return as<u64>(as<double>(old) + as<double>(given));
  if (op.to >= F16_PAIR) {
    bool brain = op.to == BF16_PAIR;
    auto sum = [&](int by) { return to_sixteen(from_sixteen(old >> by & 0xffff, brain) + from_sixteen(given >> by & 0xffff, brain), brain) << by; };
    return sum(0) | sum(16);
  }
  if (op.width == 4) return updated(op, old, given, op.to == S32);
  bool less = op.to == S64 ? i64(old) < i64(given) : old < given;
  return HAS(MIN) ? (less ? old : given) : HAS(MAX) ? (less ? given : old)
         : HAS(AND) ? old & given : HAS(OR) ? old | given : HAS(XOR) ? old ^ given : old + given;
}

// Local memory is laid out word by word, with a warp's lanes side by side.
static void add_local_request(Step& step, Request request) {
  u64 each_warp = 32 * u64(kernel->local_bytes), first = (u64(1) << 60) + (block->number * 32 + warp->number) * each_warp;
  int words = (request.width + 3) / 4;
  EACH_LANE(l, request.lanes) request.address[l] = first + request.address[l] / 4 * 128 + 4 * l;
  request.width = 4, request.region = LOCAL_REGION;
  Step sum = step;
  sum.first_touch = block->touches.count;
  for (int k = 0; k < words; k++) {
    Step part = step;
    add_request(*block, warp->number, part, request, IN_LOCAL, kernel->worst);
    sum.touches += part.touches, sum.sectors += part.sectors, sum.passes += part.passes, sum.ideal += part.ideal;
    sum.useful_bytes += part.useful_bytes;
    EACH_LANE(l, request.lanes) request.address[l] += 128;
  }
  step = sum, step.space = IN_LOCAL, step.action = request.action;
}

static void access(const Instruction& op, Step& step) {
  const Operand* x = op.operands + (op.opcode == LD || op.opcode == LDSM || op.opcode == ATOM);
  Each<u64> at = addresses(op, x[0]);
  u64 window = at[__builtin_ctz(active)] >> 32;
  Space space = op.space ? Space(op.space) : window == SHARED_WINDOW ? IN_SHARED : window == LOCAL_WINDOW ? IN_LOCAL : IN_GLOBAL;
  int action = op.opcode == ST ? WRITE : op.opcode == ATOM || op.opcode == RED ? ATOMIC : READ, width = op.width, words = (width + 3) / 4;
  int kind = HAS(CAS) || HAS(CAST) ? ATOMIC_CAS : HAS(POPC) ? ATOMIC_INCREMENT : action == ATOMIC && op.to > S64 ? ATOMIC_FLOAT
             : action != ATOMIC && HAS(STRONG) ? VOLATILE : NORMAL;
  Request request = {0, action, kind, width, 0, space == IN_SHARED, op.opcode == LDSM ? low_bits(8 * op.shape) : active};
  Words given[4], other[2];
  u32 values[32][4] = {};
  for (int k = 0; action != READ && k < words; k++) given[k] = bits(x[1], k);
  for (int k = 0; kind == ATOMIC_CAS && k < words && k < 2; k++) other[k] = bits(x[2], k);

  GlobalAccess global = {kernel->spans, kernel->span_count, layer, action != READ};
  bool swapped = false;
  EACH_LANE(l, request.lanes) {
    char *value = (char*)values[l], *place = nullptr;
    if (space != IN_GLOBAL) {
      at[l] = u32(at[l]);
      if (space == IN_SHARED && i64(at[l]) + width <= kernel->shared_bytes) place = shared_memory + at[l];
      if (space == IN_LOCAL && i64(at[l]) + width <= kernel->local_bytes) place = local_memory + (32 * warp->number + l) * kernel->local_bytes + at[l];
    }
    if (at[l] & (width - 1) || (space == IN_GLOBAL ? !global.find(at[l], width) : !place)) {
      request.lanes &= ~(1u << l), block->strays += !block->doubts && !block->skipped;
      continue;
    }
    auto move = [&](char* bytes, bool store) {
      if (!place) global.move(at[l], bytes, width, store);
      else if (width == 4) memcpy(store ? place : bytes, store ? bytes : place, 4);
      else memcpy(store ? place : bytes, store ? bytes : place, width);
    };
    request.address[l] = at[l];
    if (action != WRITE) move(value, false);
    if (action == READ) continue;
    u32 fresh[4];
    for (int k = 0; k < words; k++) fresh[k] = given[k][l];
    if (action == ATOMIC) {
      auto both = [&](const Words* of) { return of[0][l] | (words > 1 ? u64(of[1][l]) << 32 : 0); };
      u64 old = as<u64>(values[l]), now = atomically(op, old, both(given), kind == ATOMIC_CAS ? both(other) : 0);
      memcpy(fresh, &now, 8), swapped |= now != old;
      if (HAS(CAST)) values[l][0] = old == both(given), values[l][1] = 0;
    }
    move((char*)fresh, true);
  }

  int& kept = space == IN_SHARED ? shared_doubts : local_doubts;
  if (space != IN_GLOBAL) doubts |= in_all_lanes(kept |= action == READ ? 0 : kinds_of_doubt());
  else if (global.span) doubts |= in_all_lanes(global.span->doubts), request.region = global.span - kernel->spans;
  if (op.opcode == LDSM) {
    for (int k = 0; k < op.shape; k++) {
      Words matrix = FOR_LANES(Words, values[8 * k + l / 4][l % 4]);
      write(op.operands[0], HAS(MT88) ? transposed(matrix) : matrix, k);
    }
  } else if (op.opcode == LD || op.opcode == ATOM) {
    int spare = is_signed(op.to) && width < 4 ? 32 - 8 * width : 0;
    for (int k = 0; k < words; k++) write(op.operands[0], FOR_LANES(Words, u32(int(values[l][k] << spare) >> spare)), k);
    if (op.outputs) write_predicate(op.predicates[0], space == IN_GLOBAL ? ~0u : 0);
  }
  if (kind == ATOMIC_CAS && space == IN_GLOBAL && !swapped) request.kind = NORMAL;  // it makes no other retry
  if (space == IN_LOCAL) return add_local_request(step, request);
  add_request(*block, warp->number, step, request, space, kernel->worst);
  if (kind == ATOMIC_CAS && space == IN_SHARED && request.lanes) {  // it reads and writes; if it spins, one lane of each place
    int passes = HAS(CAST) ? busiest_bank(request, request.lanes) : step.passes;
    step.passes = 2 * passes, step.ideal *= 2;
  }
}

// cp.async. A lane whose predicate is false stores zeros. With ZFILL, the low bits of its address
// say how many of its last bytes are zeros. Only the read is traced.
static void copy_to_shared(const Instruction& op, Step& step) {
  Instruction store = op;
  store.space = IN_SHARED;
  Each<u64> to = addresses(store, op.operands[0]), from = addresses(op, op.operands[1]);
  Request request = {0, READ, NORMAL, op.width, 0, false, active & predicate(op.predicates[0])};
  block->doubts |= kinds_of_doubt();
  GlobalAccess global = {kernel->spans, kernel->span_count, layer, false};
  EACH_LANE(l, active) {
    char value[16] = {};
    int zeros = HAS(ZFILL) ? from[l] % op.width : 0;
    u64 at = request.address[l] = from[l] - zeros;
    bool reads = request.lanes >> l & 1;
    if ((at | to[l]) % op.width || i64(to[l]) + op.width > kernel->shared_bytes || (reads && !global.find(at, op.width - zeros))) {
      request.lanes &= ~(1u << l), block->strays += !block->doubts && !block->skipped;
      continue;
    }
    if (reads) global.move(at, value, op.width - zeros, false);
    memcpy(shared_memory + to[l], value, op.width);
  }
  if (global.span) shared_doubts |= global.span->doubts, request.region = global.span - kernel->spans;
  add_request(*block, warp->number, step, request, IN_GLOBAL, kernel->worst);
}

// The constant cache serves one address at a time.
static void load_constant(const Instruction& op, Step& step) {
  const Operand& x = op.operands[1];
  Words at = read_register(x.number);
  int size = smaller(op.width, 4), spare = is_signed(op.to) ? 32 - 8 * size : 0;
  bool same = !(active & WHERE(at[l] != at[__builtin_ctz(active)]));
  auto word = [&](u32 index, int k) { return u32(int(constant(x.other, int(index) + x.value + 4 * k, size) << spare) >> spare); };
  for (int k = 0; 4 * k < op.width; k++) {
    u32 first = word(at[__builtin_ctz(active)], k);
    write(op.operands[0], same ? FOR_LANES(Words, first) : FOR_LANES(Words, word(at[l], k)), k);
  }
  if (op.uniform) return;
  step.space = IN_CONSTANT, step.ideal = 1, step.passes = same;
  for (unsigned left = same ? 0 : active; left; step.passes++) left &= WHERE(at[l] != at[__builtin_ctz(left)]);
}
