// Skips most turns of a long loop. After `skip_after` turns, registers that have grown by equal
// steps jump to just before the turn that ends it, and the latest turns get the weight of the skipped.
#pragma once
#include "integers.h"

struct Loop {  // one warp in one loop
  i64 turn, first_weighted;
  unsigned lanes;
  Words* registers[2];  // two turns ago, and one
  Each<i64>* differences[2];
};

static i64 skip_after;  // or 0

// How many more turns no lane's test will change its answer for, or 0 if no test counts towards one.
static i64 turns_left(const Loop& loop, int number, unsigned lanes) {
  i64 least = INT64_MAX;
  for (int k = 0; k < kernel->test_count; k++) {
    if (kernel->tests[k].loop != number) continue;
    EACH_LANE(l, lanes) {
      i64 now = differences[k][l], step = now - loop.differences[1][k][l];
      bool steady = step == loop.differences[1][k][l] - loop.differences[0][k][l];
      if (steady && step && (now < 0) != (step < 0)) least = smaller(least, now / -step);
    }
  }
  return least == INT64_MAX ? 0 : least;
}

static void skip_turns(const Loop& loop, i64 turns, unsigned lanes) {
  for (int r = 0; r <= URZ; r++) {
    const Words &first = loop.registers[0][r], &second = loop.registers[1][r];
    Words& now = warp->registers[r];
    unsigned where = r > RZ ? ~0u : lanes;
    if (where & WHERE(now[l] - second[l] != second[l] - first[l])) continue;
    EACH_LANE(l, where) now[l] += u32(turns) * (now[l] - second[l]);
  }
  float times = 1 + double(turns) / (skip_after / 2);
  List<Step>& steps = block->steps_of[warp->number];
  for (i64 k = loop.first_weighted; k < steps.count; k++) steps[k].weight *= times;
  block->skipped = true;
}

static void reach_head(Loop& loop, const Instruction& op, const Group& group) {
  bool turned = group.previous >= group.next && group.previous <= op.last;
  loop.turn = turned ? loop.turn + 1 : 0;
  if (loop.turn == skip_after / 2) loop.first_weighted = block->steps_of[warp->number].count, loop.lanes = group.lanes;
  i64 k = loop.turn - (skip_after - 2);
  if (k == 0 || k == 1) {
    size_t tests = kernel->test_count * sizeof(Each<i64>);
    if (!loop.registers[k]) loop.registers[k] = (Words*)scratch(sizeof warp->registers), loop.differences[k] = (Each<i64>*)scratch(tests);
    if (out_of_memory) return;
    memcpy(loop.registers[k], warp->registers, sizeof warp->registers), memcpy(loop.differences[k], differences, tests);
  } else if (k == 2) {
    i64 turns = loop.lanes == group.lanes ? turns_left(loop, op.loop - 1, group.lanes) - 2 : 0;
    if (turns > 0) skip_turns(loop, turns, group.lanes);
    loop.turn = 0;
  }
}
