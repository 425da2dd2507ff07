// A block's requests to memory, for a kernel that has no machine code: see estimator/logged.py.
#pragma once
#include "requests.h"
#include "sandbox.h"

struct Pointee { int size, alignment; };  // of a raw kernel's parameter; 0 if not known

static struct Counters {  // estimator/logged.py mirrors it
  const Pointee* pointees;  // for each region
  long long site_count;
  void (*consume)(void* collector, long long block, const Request* log, long long count);
  void* collector;
}* counters;  // null unless this run counts

static Request* request_log;
static long long logged, log_room;

// In the log, `site` numbers an operation, and `region` has the warp in its top half.
static long long log_request(int warp, Request request) {
  if (logged == log_room) {
    Request* old = request_log;
    request_log = (Request*)scratch((log_room = 4 * log_room + 1024) * sizeof(Request), false);
    if (logged) memcpy(request_log, old, logged * sizeof(Request));
  }
  request.site = 6 * request.site + 3 * request.shared + request.action, request.region |= warp << 16;
  request_log[logged] = request;
  return logged++;
}

static void log_barrier_of(int warp) { log_request(warp, {int(counters->site_count + 1)}); }

static void hand_over_log() {
  Uninterruptible guard;
  counters->consume(counters->collector, block_number, request_log, logged), logged = 0;
}
