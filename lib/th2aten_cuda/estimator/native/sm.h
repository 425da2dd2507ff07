// Plays the traces of some blocks on one SM, instruction by instruction. Times are in nanoseconds.
// Each of four schedulers issues from one of its warps at a time, once the results that the
// instruction waits for have come and its unit has room. The machine code says what it waits for.
#pragma once
#include "l2.h"

// Each scheduler has its own of the first; the rest serve the whole SM. As in estimator/units.py.
enum Unit { ISSUE, FLOAT32, FLOAT16, FLOAT64, INTEGER, MULTIPLY, SPECIAL, TENSOR, L1, CONSTANTS, BARRIERS, FROM_L2, TO_L2, UNITS };

struct Cost {  // of one instruction
  int unit, writes, reads;  // the last two are scoreboards, or 7
  float issue, stall;       // until its scheduler's next instruction; and its warp's
  float busy, latency;
  float misses;  // the share of its requests to L2 that go on to the memory
};

// Where one instruction's time goes, weighted. Python reads it by these names.
struct Spent {
  double busy[13];
  double waited;  // by warps, for it or for its result
  double load_sectors, load_lines, store_sectors, store_lines;  // to and from L2
  double repeats;  // atomics that wait for another lane's on the same place
};

struct Sm {  // native_library.py mirrors it
  const Cost* costs;
  Spent* spent;
  Block** blocks;
  const char* warmth;  // as in l2.h. No two blocks share a line of an ENDLESS array
  i64 count, distinct;  // blocks after the `distinct` repeat those, on other data
  i64 at_once, most;    // whole blocks that fit; and blocks, once some of their warps have ended
  double cycle, start_ns, between_starts_ns, pass_ns, l1_lines;
  double shared_ns, l1_ns, l2_ns, memory_ns, load_sector_ns, load_line_ns, store_sector_ns;
  double ns, steady_ns, longest_life;  // the results. The second is what each further block would add
};

class Replay {
  static constexpr double NEVER = 1e300;
  static const int QUEUED = 48, TAKEN_BRANCH = 8;  // cycles

  struct Player;
  struct Resident { const Block* block; u64 round, order; int alive, waiting; double began, issued, weighted_life, drained; Player* players[32]; };
  struct Player {  // a warp
    const Step *next, *end;
    Resident* resident;
    double ready, issued, drained, results[8];  // `drained`: when L1 has taken its last request
    int sources[8], blame;  // instructions
    u64 stored_line;
    double stored_at;
  };
  struct Cached { u64 line; double used_at, ready; unsigned sectors; };
  struct Scheduler { double free[L1], soonest; Player *players[32], *chosen, *last; int count; };

  Sm& sm;
  Resident residents[64] = {};
  Player players[128] = {};
  Scheduler schedulers[4] = {};
  double free[UNITS] = {}, next_start = 0, brought_in = 0, ended = 0, latest = 0, weighted_time = 0;
  i64 started = 0, waves = 0, present = 0, free_players = 0, turn = 0;
  double wave_starts[3] = {};  // the first, the second and the latest
  u32 chance = 1;

  double& unit(Scheduler& scheduler, int which) { return which < L1 ? scheduler.free[which] : free[which]; }

  // Gives when the unit is done with it.
  double use(double& free_at, int which, double from, double busy, const Step& step) {
    sm.spent[step.instruction].busy[which] += step.weight * busy;
    return free_at = larger(free_at, from) + busy;
  }

  double can_issue(Scheduler& scheduler, const Player& player) {
    if (player.ready == NEVER) return NEVER;
    int which = sm.costs[player.next->instruction].unit;
    double room = unit(scheduler, which) - (which >= L1 || which == SPECIAL ? QUEUED : 1) * sm.cycle;
    if (player.next->touches) room = larger(room, larger(free[FROM_L2], free[TO_L2]) - sm.l2_ns);
    return larger(larger(player.ready, room), scheduler.free[ISSUE]);
  }

  // It stays with its last warp while that can go on, and otherwise takes the oldest.
  void choose(Scheduler& scheduler) {
    scheduler.chosen = scheduler.last, scheduler.soonest = scheduler.last ? can_issue(scheduler, *scheduler.last) : NEVER;
    if (scheduler.soonest <= scheduler.free[ISSUE]) return;
    for (int k = 0; k < scheduler.count; k++) {
      Player& player = *scheduler.players[k];
      if (player.ready > scheduler.soonest) continue;
      double time = can_issue(scheduler, player);
      if (time < scheduler.soonest || (time == scheduler.soonest && time < NEVER && player.resident->began < scheduler.chosen->resident->began))
        scheduler.soonest = time, scheduler.chosen = &player;
    }
  }

  void await_results(Player& player, double from, int blame) {
    player.ready = from, player.blame = blame;
    EACH_LANE(k, unsigned(player.next->waits))
      if (player.results[k] > player.ready) player.ready = player.results[k], player.blame = player.sources[k];
  }

  Player& idle_player() {
    while (players[turn].resident) turn = (turn + 1) % (sm.at_once * sm.blocks[0]->warps);
    return free_players--, players[turn];
  }

  // A warp gives up its place when it ends, and a block its shared memory when all its warps have.
  void start_blocks(double time) {
    while (started < sm.count && present < sm.most && free_players >= sm.blocks[0]->warps) {
      const Block* block = sm.blocks[started % sm.distinct];
      Resident* resident = residents;
      while (resident->alive) resident++;
      time = larger(time, next_start), next_start = time + sm.between_starts_ns;
      if (started % sm.at_once == 0) wave_starts[waves < 2 ? waves : 2] = time, waves++;
      *resident = {block, u64(started / sm.distinct), u64(started), 0, 0, time, time}, started++;
      for (const List<Step>* steps = block->steps_of; steps < block->steps_of + block->warps; steps++) {
        if (!steps->count) continue;
        Player& player = idle_player() = {steps->begin(), steps->end(), resident, NEVER, time + sm.start_ns};
        await_results(player, player.issued, player.next->instruction), resident->players[resident->alive++] = &player;
      }
      present += resident->alive > 0, ended = larger(ended, time + sm.start_ns);
    }
  }

  // Gives when the values are in the registers.
  double through_l1(const Step& step, const Resident& resident, const Cost& cost, double time) {
    int sectors = 0, lines = 0;
    double ready = time + sm.l1_ns;
    Cached* filled[128];
    for (int k = 0; k < step.touches; k++) {
      const Touch& touch = resident.block->touches[step.first_touch + k];
      bool is_own = step.space == IN_LOCAL || sm.warmth[touch.region] == ENDLESS;
      u64 key = touch.line ^ (is_own ? resident.order : resident.round) << 54;
      bool is_cached = step.action == READ ? step.kind != VOLATILE : step.space == IN_LOCAL;
      unsigned absent = touch.sectors;
      if (is_cached) {
        Cached& line = cache[(key * 0x9E3779B97F4A7C15) >> (64 - CACHE_BITS)];
        if (line.line != key || brought_in - line.used_at > sm.l1_lines) line = {key}, brought_in++;
        if (step.action == READ) absent &= ~line.sectors, ready = larger(ready, line.ready);
        line.sectors |= touch.sectors, line.used_at = brought_in;
        if (absent) filled[lines] = step.action == READ ? &line : nullptr;
      } else {
        filled[lines] = nullptr;
      }
      sectors += __builtin_popcount(absent) + touch.turns - 1, lines += absent != 0;
    }
    if (!lines) return ready;
    Spent& spent = sm.spent[step.instruction];
    if (step.action == READ) {
      spent.load_sectors += step.weight * sectors, spent.load_lines += step.weight * lines;
      use(free[L1], L1, free[L1], sectors / 2.0 * sm.pass_ns, step);  // to put them in
      time = use(free[FROM_L2], FROM_L2, time, larger(sectors * sm.load_sector_ns, lines * sm.load_line_ns), step);
    } else {
      for (int k = 0; k < step.touches; k++) spent.repeats += step.weight * (resident.block->touches[step.first_touch + k].turns - 1);
      spent.store_sectors += step.weight * sectors, spent.store_lines += step.weight * lines;
      time = use(free[TO_L2], TO_L2, time, sectors * sm.store_sector_ns, step);
    }
    chance = chance * 1664525 + 1013904223;
    ready = larger(ready, time + (chance * 0x1p-32 < cost.misses ? sm.memory_ns : sm.l2_ns));
    for (int k = 0; k < lines; k++)
      if (filled[k]) filled[k]->ready = ready;
    return ready;
  }

  // A store that closely follows one to the same few lines goes to L2 together with it.
  bool joins_last_store(Player& player, const Step& step, double time) {
    u64 line = step.action == WRITE && step.touches <= 4 ? player.resident->block->touches[step.first_touch].line : 0;
    bool joins = line && line == player.stored_line && time - player.stored_at < QUEUED * sm.cycle;
    return player.stored_line = line, player.stored_at = time, joins;
  }

  void issue(Scheduler& scheduler) {
    Player& player = *(scheduler.last = scheduler.chosen);
    Resident& resident = *player.resident;
    double time = can_issue(scheduler, player);
    const Step& step = *player.next;
    const Cost& cost = sm.costs[step.instruction];
    sm.spent[player.blame].waited += step.weight * (player.ready - player.issued);
    sm.spent[step.instruction].waited += step.weight * (time - player.ready);
    player.issued = time, player.next++;
    resident.weighted_life += step.weight * larger(time - resident.issued, 0.0), resident.issued = larger(resident.issued, time);
    weighted_time += step.weight * larger(time - latest, 0.0), latest = larger(latest, time);

    use(scheduler.free[ISSUE], ISSUE, time, cost.issue, step);
    double read = time, done = time + cost.latency;
    if (cost.unit != ISSUE && (step.lanes || cost.unit < L1)) {
      double busy = step.space == IN_CONSTANT ? cost.busy * step.passes : larger<double>(cost.busy, step.passes * sm.pass_ns);
      read = use(unit(scheduler, cost.unit), cost.unit, time, busy, step);
      double from = read - smaller<double>(busy, cost.busy);  // the latencies were measured with one pass
      done = step.touches && !joins_last_store(player, step, time) ? through_l1(step, resident, cost, from) : from + (step.space == IN_SHARED ? sm.shared_ns : cost.latency);
    } else if (cost.unit >= L1) {
      done = time;
    }
    if (done > player.results[cost.writes]) player.results[cost.writes] = done, player.sources[cost.writes] = step.instruction;
    if (read > player.results[cost.reads]) player.results[cost.reads] = read, player.sources[cost.reads] = step.instruction;

    if (cost.unit == L1) player.drained = read;
    resident.drained = larger(resident.drained, player.drained);

    if (player.next == player.end) {
      Player** place = resident.players;
      while (*place != &player) place++;
      *place = resident.players[--resident.alive], player.ready = NEVER, player.resident = nullptr, free_players++;
      if (!resident.alive) {
        ended = larger(ended, time), present--;
        sm.longest_life = larger(sm.longest_life, resident.weighted_life);
      }
    } else if (step.space == AT_BARRIER) {
      player.ready = NEVER, resident.waiting++;
    } else {
      bool leaps = player.next->instruction != step.instruction + 1;
      return await_results(player, time + cost.stall + leaps * TAKEN_BRANCH * sm.cycle, step.instruction);
    }
    if (resident.alive && resident.waiting == resident.alive) {  // a barrier queues behind the requests before it
      for (Player** it = resident.players; it < resident.players + resident.alive; it++) {
        int barrier = (*it)->next[-1].instruction;
        await_results(**it, larger(done, larger(time, resident.drained) + sm.costs[barrier].latency), barrier);
      }
      resident.waiting = 0;
    }
    start_blocks(larger(time, player.drained));
    for (Scheduler& other : schedulers) choose(other);
  }

  static const int CACHE_BITS = 15;
  Cached cache[1 << CACHE_BITS] = {};

 public:
  Replay(Sm& sm) : sm(sm) {}

  void run() {
    for (int k = 0; k < sm.at_once * sm.blocks[0]->warps; k++) {
      Scheduler& scheduler = schedulers[k % 4];
      players[k].ready = NEVER, scheduler.players[scheduler.count++] = &players[k];
    }
    sm.longest_life = 0;
    free_players = sm.at_once * sm.blocks[0]->warps, start_blocks(0);
    for (Scheduler& scheduler : schedulers) choose(scheduler);
    while (true) {
      Scheduler* first = schedulers;
      for (Scheduler& other : schedulers) first = other.soonest < first->soonest ? &other : first;
      if (first->soonest == NEVER) break;
      issue(*first), choose(*first);
    }
    double stretch = latest ? weighted_time / latest : 1;  // for the turns that were skipped
    sm.ns = stretch * larger(ended, larger(free[TO_L2], free[L1]));
    sm.steady_ns = waves > 5 ? stretch * (wave_starts[2] - wave_starts[1]) / ((waves - 2) * sm.at_once) : sm.ns / sm.count;
  }
};
