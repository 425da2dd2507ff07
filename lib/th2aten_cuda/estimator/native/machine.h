// Runs one block of machine code. The lanes of a warp part at a branch, and meet where the code says.
#pragma once
#include "accesses.h"
#include "loops.h"

static const int QUANTUM = 4096;  // instructions, after which another warp goes on: this one may be waiting for it

struct Barrier { int arrived, holding; };  // threads, for __syncthreads_count and its kin
static Barrier barrier, last_barrier;
static bool reduces_with_and;

static void merge_groups() {
  Group* groups = warp->groups;
  int count = 0;
  for (int k = 0; k < warp->group_count; k++) {
    int same = 0;
    auto meets = [&](const Group& other) {
      return other.waits_at && other.next == groups[k].next && (other.waits_at != WARPSYNC || other.party == groups[k].party);
    };
    while (same < count && !(groups[k].waits_at && meets(groups[same]))) same++;
    if (same < count) groups[same].lanes |= groups[k].lanes;
    else if (groups[k].lanes) groups[count++] = groups[k];
  }
  warp->group_count = count;
}

// Lets lanes go on whose party has come. With `anyway`, also those who would wait for ever.
static bool release_groups(bool anyway) {
  merge_groups();
  unsigned at_warpsync = 0;
  bool released = false;
  for (Group* it = warp->groups; it < warp->groups + warp->group_count; it++) at_warpsync |= it->waits_at == WARPSYNC ? it->lanes : 0;
  for (Group* it = warp->groups; it < warp->groups + warp->group_count; it++) {
    if (it->waits_at == BSYNC) it->party = warp->registers[kernel->instructions[it->next - 1].operands[0].number][__builtin_ctz(it->lanes)];
    unsigned come = it->waits_at == WARPSYNC ? at_warpsync : it->lanes;
    if (it->waits_at && it->waits_at != BAR && (anyway || !(it->party & warp->alive & ~come))) it->waits_at = 0, released = true;
  }
  return released;
}

static void branch(Group& group, unsigned taken, i64 target) {
  if (!taken) return;
  if (taken != group.lanes) warp->groups[warp->group_count++] = {group.next, group.previous, group.lanes & ~taken};
  group.next = target >= 0 && target < kernel->count ? target : kernel->count, group.lanes = taken;
}

// Each lane has its own target, in bytes from the start of the code.
static void branch_to(Group& group, unsigned lanes, const Words& targets, i64 offset) {
  Group* rest = &group;
  while (lanes) {
    u32 target = targets[__builtin_ctz(lanes)];
    unsigned same = lanes & WHERE(targets[l] == target);
    branch(*rest, same, (int(target) + offset) / 16);
    lanes &= ~same, rest = &warp->groups[warp->group_count - 1];
  }
}

static void run_control(const Instruction& op, Group& group) {
  const Operand* x = op.operands;
  unsigned condition = op.opcode == BAR || op.opcode == B2R ? ~0u : predicate(op.predicates[0]);
  if (op.opcode == BRX) bits(x[0]);
  block->doubts |= kinds_of_doubt(), active &= condition;
  switch (op.opcode) {
    case BRA: {
      if (!HAS(DIV) && !HAS(CONV)) return branch(group, active, x[0].value);
      bool parted = ((x[1].kind ? integer(x[0])[0] : ~0u) & warp->alive) != active;  // the guard is part of the test
      return branch(group, parted == HAS(DIV) ? group.lanes : 0, x[x[1].kind ? 1 : 0].value);
    }
    case CALL:
      if (x[0].kind == REGISTER && !HAS(ABS)) return branch_to(group, active, bits(x[0]), 0);
      if (!HAS(ABS)) return branch(group, active, x[0].value);
      doubts = in_all_lanes(UNKNOWN_INSTRUCTION);  // printf, malloc and assert are not in the code
      return write({REGISTER, 0, 4}, Each<u64>{});
    case RET: return branch_to(group, active, bits(x[0]), 0);
    case BRX: branch_to(group, active, bits(x[0]), x[1].value + 16 * group.next); break;
    case EXIT: group.lanes &= ~active, warp->alive &= ~active; break;
    case BSSY: return write(x[0], FOR_LANES(Words, active));
    case BREAK: {
      Words& parties = warp->registers[x[0].number];
      LANES parties[l] &= ~active;
    } break;
    case BSYNC: case WARPSYNC: case BAR:
      if (!active) return;
      if (active != group.lanes) branch(group, active, group.next);
      if (HAS(EXCLUSIVE)) {  // lanes with another mask come to it again, on their own
        Words masks = bits(x[0]);
        unsigned others = active & WHERE(masks[l] != masks[__builtin_ctz(active)]);
        if (others) warp->groups[warp->group_count++] = {group.next - 1, group.previous, others}, group.lanes &= ~others;
      }
      group.waits_at = op.opcode, group.party = op.opcode == WARPSYNC && x[0].kind ? bits(x[0])[__builtin_ctz(active)] : ~0u;
      if (op.opcode != BAR) return;
      barrier.arrived += __builtin_popcount(active), barrier.holding += __builtin_popcount(active & predicate(op.predicates[0]));
      if (HAS(RED)) reduces_with_and = HAS(AND), shared_doubts |= kinds_of_doubt();
      return;
    case B2R:
      doubts |= in_all_lanes(shared_doubts);
      write(x[0], FOR_LANES(Words, u32(last_barrier.holding)));
      return write_predicate(op.predicates[0], (reduces_with_and ? last_barrier.holding == last_barrier.arrived : last_barrier.holding) ? ~0u : 0);
    case YIELD: warp->yielded = true;
  }
}

static void run_instruction(const Instruction& op, Group& group, Step& step) {
  doubts = 0, active = group.lanes;
  unsigned guard = predicate(op.guard);
  if (op.opcode >= LD && doubts) block->doubts |= kinds_of_doubt();
  active &= guard;
  step.lanes = __builtin_popcount(active);
  if (op.opcode >= B2R) return run_control(op, group);
  if (!active || op.opcode == NOP) return;
  if (op.uniform) active = ~0u;
  if (op.opcode == LDC) return load_constant(op, step);
  if (op.opcode == QSPC) {
    Each<u64> at = addresses(op, op.operands[1]);
    u64 window = HAS(S) ? SHARED_WINDOW : LOCAL_WINDOW;
    return write_predicate(op.predicates[0], WHERE(HAS(G) ? at[l] >> 32 < SHARED_WINDOW : at[l] >> 32 == window));
  }
  if (op.opcode == LDGSTS) return copy_to_shared(op, step);
  if (op.opcode >= LD) return access(op, step);
  if (op.opcode >= FADD && op.opcode <= MOVM ? run_on_floats(op) : run_on_integers(op)) return;
  doubts = in_all_lanes(UNKNOWN_INSTRUCTION);
  if (op.space) block->doubts |= UNKNOWN_INSTRUCTION;
  for (int k = 0; op.operands[0].kind == REGISTER && 4 * k < op.width; k++) write(op.operands[0], Words{}, k);
  for (int k = 0; k < op.outputs; k++) write_predicate(op.predicates[k] & 15, 0);
}

// Gives false once the warp has ended, or all of it waits at a barrier.
static bool run_warp(Loop* loops) {
  List<Step>& steps = block->steps_of[warp->number];
  for (int budget = QUANTUM; budget > 0;) {
    Group* group = warp->groups + warp->group_count - 1;
    while (group >= warp->groups && (group->waits_at || !group->lanes)) group--;
    if (group < warp->groups) {
      if (release_groups(false) || release_groups(true)) continue;
      if (warp->alive && steps.count) steps[steps.count - 1].space = AT_BARRIER;
      return false;
    }
    for (; !group->waits_at && group->lanes && budget > 0; budget--) {
      if (group->next >= kernel->count) {
        warp->alive &= ~group->lanes, group->lanes = 0, block->strays++;
        break;
      }
      const Instruction& op = kernel->instructions[group->next];
      if (op.loop && skip_after) reach_head(loops[op.loop - 1], op, *group);
      Step& step = steps.add();
      step.instruction = group->previous = group->next++, step.weight = 1, step.waits = op.waits, block->steps++;
      run_instruction(op, *group, step);
      if (HAS(CAS) && step.space == IN_GLOBAL) budget -= QUANTUM / 8;  // it may be spinning on a lock
      if (!group->lanes) merge_groups(), group = nullptr;
      if (!group) break;
      // Between its load and its swap, other warps get in, as they do on the card.
      if (group->next < kernel->count && kernel->instructions[group->next].modifiers >> MOD_CAST & 1) return true;
    }
  }
  if (warp->yielded) {  // lanes that spin may be waiting for others of their warp
    release_groups(true), warp->yielded = false;
    Group first = warp->groups[0];
    if (warp->group_count) memmove(warp->groups, warp->groups + 1, (warp->group_count - 1) * sizeof first), warp->groups[warp->group_count - 1] = first;
  }
  return true;
}

static void run_block(i64 max_steps) {
  static Warp warps[32];
  i64 threads = kernel->block[0] * kernel->block[1] * kernel->block[2];
  shared_memory = (char*)scratch(kernel->shared_bytes), local_memory = (char*)scratch(32 * block->warps * kernel->local_bytes);
  Loop* loops = (Loop*)scratch(block->warps * kernel->loops * sizeof(Loop));
  Each<i64>* all_differences = (Each<i64>*)scratch(block->warps * kernel->test_count * sizeof(Each<i64>));
  shared_doubts = local_doubts = 0, barrier = {};
  for (int w = 0; w < block->warps; w++) {
    Warp& it = warps[w];
    memset(it.registers, 0, kernel->registers * sizeof(Words)), memset(it.doubts, 0, sizeof it.doubts);
    memset(it.predicates, 0, sizeof it.predicates), memset(it.predicate_doubts, 0, sizeof it.predicate_doubts);
    it.predicates[PT] = it.predicates[UPT] = ~0u, it.number = w, it.yielded = false;
    it.alive = low_bits(threads - 32 * w), it.groups[0] = {0, -1, it.alive}, it.group_count = 1;
  }
  unsigned alive = low_bits(block->warps), running = alive;
  while (alive && block->steps < max_steps && !out_of_memory) {
    EACH_LANE(w, running) {
      warp = &warps[w], differences = all_differences + w * kernel->test_count;
      if (!run_warp(loops + w * kernel->loops)) running &= ~(1u << w);
      if (!warp->alive) alive &= ~(1u << w), running &= alive;
    }
    if (running) continue;
    last_barrier = barrier, barrier = {}, running = alive;
    EACH_LANE(w, alive)
      for (int k = 0; k < warps[w].group_count; k++) warps[w].groups[k].waits_at = 0;
  }
  block->finished = !alive;
  free_scratch();
}
