// The traced build shows each access as it was written. The GPU's compiler drops some and joins others.
// Where there is no machine code to ask, these rules guess that from the addresses.
#pragma once
#include "request_log.h"

// A warp's recent requests, whose values are still in its registers.
static const int MAX_RETAINED = 32;
struct Retained : Request {
  long long turn, entry;  // the latter in the log, or -1
  unsigned valid;  // the lanes that have not stored over it since
  bool needed;     // a store that a later load may have read
};
static struct Registers {
  Retained retained[MAX_RETAINED];
  int count;
  long long turn;  // of any loop

  Retained* begin() { return retained; }
  Retained* end() { return retained + (count < MAX_RETAINED ? count : MAX_RETAINED); }
} registers[32];

static void forget_retained(int warp) { registers[warp].count = 0; }

// Whether each lane's address is `by` bytes past its address in `old`.
static bool follows(const Request& request, const Retained& old, int by) {
  if (request.lanes & ~old.valid) return false;
  EACH_LANE(lane, request.lanes)
    if (old.address[lane] + by != request.address[lane]) return false;
  return true;
}

// Any two pointers into global memory may be the same.
static bool may_alias(const Request& a, const Request& b) {
  return a.region == b.region || !(a.shared || b.shared);
}

// A load of what the thread has just loaded or stored is dropped, and so is the first of two stores.
// A later turn of a loop has only what was stored, and what the loop does not change.
static bool redundant(Registers& warp, const Request& request) {
  for (Retained& old : warp) {
    if (old.width != request.width || !follows(request, old, 0)) continue;
    if (request.action == WRITE ? old.action == WRITE && !old.needed && old.lanes == request.lanes
                                : old.turn == warp.turn || old.action == WRITE || old.site == request.site)
      return true;
  }
  return false;
}

// Both arms of a branch load element `lane` of one array: that is done once, outside the branch.
static Retained* other_arm(Registers& warp, const Request& request) {
  auto base = [](const Request& of, int lane) { return of.address[lane] - lane * of.width; };
  uintptr_t common = base(request, __builtin_ctz(request.lanes));
  for (Retained& old : warp) {
    bool fits = old.lanes && !(old.lanes & request.lanes) && old.action == request.action &&
                old.width == request.width && old.turn == warp.turn && old.site != request.site;
    if (!fits) continue;
    EACH_LANE(lane, old.lanes | request.lanes) fits &= base(old.lanes >> lane & 1 ? old : request, lane) == common;
    if (fits) return &old;
  }
  return nullptr;
}

// What has been seen of a site that speaks against joining it, for each width.
static struct JoinEvidence { uintptr_t alone_at; bool alone_twice, was_lower; } (*join_evidence)[4];

// An access joins the one just below it if the two always make an aligned pair. In global memory
// only the pointer's type can vouch for that. In shared memory, the compiler knows the addresses.
static Retained* lower_half(Registers& warp, const Request& request, int site) {
  int width = request.width;
  bool possible = request.shared || counters->pointees[request.region].alignment > width;
  if (!possible || width == 16) return nullptr;
  unsigned upper = 0;
  EACH_LANE(lane, request.lanes) upper |= unsigned(!!(request.address[lane] & width)) << lane;
  JoinEvidence& seen = join_evidence[site][__builtin_ctz(width)];
  seen.was_lower |= upper != request.lanes;
  if (!upper || seen.alone_twice) return nullptr;
  for (Retained& old : warp) {
    bool paired = old.site == request.site || !seen.was_lower;  // in a loop, one site is both halves
    if (paired && old.lanes == upper && old.width == width && old.action == request.action && !old.needed &&
        follows(request, old, width))
      return &old;
  }
  uintptr_t address = request.address[__builtin_ctz(upper)];
  seen.alone_twice = seen.alone_at && seen.alone_at != address, seen.alone_at = address;
  return nullptr;
}

static void uncount(Retained& old) {
  if (old.entry >= 0) request_log[old.entry].lanes = 0;
  old.lanes = old.valid = 0;
}

static void issue(int number, Request request) {
  Registers& warp = registers[number];
  bool plain = request.action != ATOMIC && request.kind != VOLATILE;
  bool dropped = plain && redundant(warp, request);
  if (dropped && request.action == READ) return;
  unsigned lanes = request.lanes, valid = lanes;
  int site = request.site;
  if (plain && !dropped) {
    if (Retained* arm = lanes == ~0u || request.action != READ ? nullptr : other_arm(warp, request)) {
      EACH_LANE(lane, arm->lanes) request.address[lane] = arm->address[lane];
      request.lanes |= arm->lanes, request.site = arm->site, valid |= arm->valid;
      uncount(*arm);
    }
    while (Retained* lower = lower_half(warp, request, site))
      request = *lower, request.width *= 2, uncount(*lower);
  }
  long long entry = dropped ? -1 : log_request(number, request);
  for (Retained& old : warp) {
    if (!(old.valid & lanes) || !may_alias(old, request)) continue;
    if (old.action == WRITE && request.action == WRITE && follows(request, old, old.width)) continue;  // yet to be joined
    if (request.action != READ) old.valid &= ~lanes;
    else if (old.action == WRITE) old.needed = true;
    else if (old.site == site && old.turn != warp.turn && !old.shared) old.valid = 0;
  }
  if (plain) warp.retained[warp.count++ % MAX_RETAINED] = {request, warp.turn, entry, valid, false};
}
