// Here lanes run one after another, and each logs the path that it takes and what it touches.
// Laying those events side by side shows which lanes a GPU would have run as one instruction.
#pragma once
#include "optimiser.h"

struct Event {
  uint64_t order;     // deeper calls first, then lower addresses: who is behind goes next
  uintptr_t address;  // 0 for a step that log nothing
  int site, bytes;
  short region, action, kind;
  bool turns;  // a step back in the code, as a loop takes
};

static const int MAX_EVENTS = 8192;
static struct Events { Event* events; int count; bool more; } events_of[1024];

// An instruction moves 1, 2, 4, 8 or 16 aligned bytes. A struct may take several.
static void count_access(int warp, const Event& event, Request& request) {
  uintptr_t bits = event.bytes | 16;
  if (event.kind > PIECES) bits |= event.kind - PIECES;
  if (event.kind == BULK) {
    EACH_LANE(lane, request.lanes) bits |= request.address[lane];
    Pointee type = counters->pointees[event.region];
    if (type.size == event.bytes) bits |= type.alignment;
#ifndef __clang__
    else if (event.bytes == 8 || event.bytes == 16) bits |= 4;  // g++ would have said that it is aligned
#endif
  }
  request.site = event.site, request.region = event.region, request.action = event.action;
  request.shared = job->regions[event.region].space == SHARED;
  request.kind = event.kind, request.width = bits & -bits;
  for (int done = 0; done < event.bytes; done += request.width) {
    issue(warp, request);
    EACH_LANE(lane, request.lanes) request.address[lane] += request.width;
  }
}

// The lanes that are furthest behind take a step together, so those that a branch has parted
// meet again after it. A lane with more to come holds the others up once its events run out.
static void count_warp(int warp) {
  Events* lanes = events_of + 32 * warp;
  int next[32] = {};
  unsigned left_over = 0;
  for (int lane = 0; lane < 32; lane++) left_over |= unsigned(lanes[lane].count > 0) << lane;
  for (bool go_on = true; left_over && go_on;) {
    uint64_t first = ~0ull;
    Request request;
    EACH_LANE(lane, left_over) {
      uint64_t order = lanes[lane].events[next[lane]].order;
      if (order < first) first = order, request.lanes = 0;
      request.lanes |= unsigned(order == first) << lane;
    }
    int leader = __builtin_ctz(request.lanes);
    const Event event = lanes[leader].events[next[leader]];
    EACH_LANE(lane, request.lanes) {
      const Event& own = lanes[lane].events[next[lane]];
      // One instruction may reach several arrays, as in (c ? x : y)[i]. A request is for one.
      if (own.region != event.region || own.bytes != event.bytes) {
        request.lanes &= ~(1u << lane);
        continue;
      }
      request.address[lane] = own.address;
      if (++next[lane] == lanes[lane].count) left_over &= ~(1u << lane), go_on &= !lanes[lane].more;
    }
    if (event.address) count_access(warp, event, request);
    else registers[warp].turn += event.turns;
  }
  for (int lane = 0; lane < 32; lane++) {
    Events& own = lanes[lane];
    if (own.count -= next[lane]) memmove(own.events, own.events + next[lane], own.count * sizeof(Event));
  }
}

static void counters_begin_block() {
  if (!blocks_done) {
    memset(events_of, 0, sizeof events_of);
    join_evidence = (JoinEvidence(*)[4])scratch((1 + counters->site_count) * sizeof *join_evidence);
    logged = log_room = 0;
    const size_t each = 2 * MAX_EVENTS + 3;
    Event* all = (Event*)scratch(thread_count * each * sizeof(Event), false);
    for (int t = 0; t < thread_count; t++) events_of[t].events = all + t * each;
  }
  for (int warp = 0; warp < warp_count; warp++) forget_retained(warp);
}
