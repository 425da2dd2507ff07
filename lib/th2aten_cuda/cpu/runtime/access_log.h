// Lists what the threads do, with the values, in the order in which they do it.
// cpu/access_log.py mirrors these structures.
#pragma once
#include "sandbox.h"

enum { SHUFFLE = ATOMIC + 1, BARRIER };  // with the Actions, the kinds of entry
enum { HAS_VALUE = 1, CONTINUES = 2 };   // its flags. A wide access continues in further entries

struct LogEntry {
  uintptr_t address;  // for a shuffle, the thread that the value came from
  char value[16];     // what was read, or what a write or an atomic left there
  int block, site;
  int round;          // of its warp, since the last barrier
  short thread;
  unsigned char kind : 4, flags : 4, bytes;
};

struct LastWriters {  // for each element of an argument: 1 + the thread's number in the grid
  int* threads;
  long long item_bytes;
};

static struct AccessLog {
  LogEntry* entries;
  long long capacity, count;  // the count goes on past the capacity
  long long first_fault;      // the count at that moment, or -1
  long long blocks[2], thread;  // whose entries to keep; -1 for all
  uintptr_t begin, size;        // and at which addresses. A size of 0 keeps all, barriers included
  LastWriters* last_writers;    // null, or one for each argument
}* access_log;

static int rounds_of[32];

// A hook comes before its access, so a written value is fetched when the thread next does anything
// but read. g++ shows a struct's copy as its write and then its read, and makes both after that.
static struct { LogEntry *begin, *end, *read_end; const char* caller; } pending_write;
static bool write_is_held_up;  // by the checks of its own hook

static void fetch_values(LogEntry* begin, LogEntry* end) {
  for (LogEntry* entry = begin; entry < end; entry++)
    memcpy(entry->value, (const void*)entry->address, entry->bytes), entry->flags |= HAS_VALUE;
}

static bool holds_values(const LogEntry* begin, const LogEntry* end, const LogEntry* values) {
  for (; begin < end; begin++, values++)
    if (begin->bytes != values->bytes || memcmp((const void*)begin->address, values->value, begin->bytes)) return false;
  return true;
}

static inline void finish_logged_write() {
  if (!pending_write.begin) return;
  auto [begin, end, read_end, caller] = pending_write;
  pending_write.begin = nullptr;
  fetch_values(begin, end);
  if (!read_end || !holds_values(begin, end, end)) return;
  for (LogEntry *write = begin, *read = end; write < end; write++, read++) {  // a copy: its read goes first
    LogEntry first = *read;
    *read = *write, *write = first, read->site = first.site;
  }
}

static inline bool keeps_block() {
  return access_log && (access_log->blocks[0] < 0 || block_number == access_log->blocks[0] || block_number == access_log->blocks[1]);
}

static inline bool keeps_thread() { return keeps_block() && (access_log->thread < 0 || access_log->thread == current); }

static inline LogEntry* log_end() { return access_log->entries + smaller(access_log->count, access_log->capacity); }

static LogEntry* add_entry(int kind, uintptr_t address, int bytes, const void* site, int flags = 0) {
  if (access_log->count++ >= access_log->capacity) return nullptr;
  LogEntry* entry = log_end() - 1;
  *entry = {address, {}, int(block_number), site_number(site), rounds_of[turn], short(current)};
  entry->kind = kind, entry->flags = flags, entry->bytes = bytes;
  return entry;
}

// With no value: an access that is out of bounds has none.
static void log_place(uintptr_t at, uintptr_t bytes, int action, const void* site) {
  if (!keeps_thread()) return;
  for (uintptr_t piece = at; piece - at < bytes; piece += 16) {
    uintptr_t size = smaller<uintptr_t>(bytes - (piece - at), 16);
    if (!access_log->size || (piece < access_log->begin + access_log->size && access_log->begin < piece + size))
      add_entry(action, piece, size, site, piece > at ? CONTINUES : 0);
  }
}

static void note_writer(const Region& region, uintptr_t at, uintptr_t bytes) {
  LastWriters& of = access_log->last_writers[&region - job->regions];
  for (uintptr_t k = (at - region.begin) / of.item_bytes; k * of.item_bytes < at + bytes - region.begin; k++)
    of.threads[k] = 1 + block_number * thread_count + current;
}

static inline void log_access(const Region& region, uintptr_t at, uintptr_t bytes, int action, const void* site,
                              const void* caller) {
  if (!access_log) return;
  if (action != READ) finish_logged_write();
  if (action != READ && region.space == ARGUMENT && access_log->last_writers) note_writer(region, at, bytes);
  LogEntry* begin = log_end();
  log_place(at, bytes, action, site);
  LogEntry* end = log_end();
  if (begin == end) return;
  fetch_values(begin, end);
  if (action != READ) {
    for (LogEntry* entry = begin; entry < end; entry++) entry->flags &= ~HAS_VALUE;
    pending_write = {begin, end, nullptr, (const char*)caller}, write_is_held_up = true;
  } else if (LogEntry* write = pending_write.begin; write && pending_write.end == begin && end - begin == begin - write) {
    bool next_call = uintptr_t((const char*)caller - pending_write.caller) < 32;
    if (next_call && holds_values(write, begin, write)) pending_write.read_end = end, write_is_held_up = true;
  }
}

static void log_fault(const Fault& fault) {
  if (!access_log) return;
  if (write_is_held_up && !tracer->recording) pending_write.begin = nullptr;  // the launch ends before it is made
  if (fault.code == OUT_OF_BOUNDS) log_place(fault.address, smaller(fault.bytes, 1024), fault.access.action, fault.access.site);
  if (access_log->first_fault < 0) access_log->first_fault = access_log->count;
}

// Its new value is worked out by the kernel, in steps of its own.
static void hooks::atomic_written(const void* at) {
  if (!job || !keeps_thread() || !access_log->count || access_log->count > access_log->capacity) return;
  LogEntry* last = log_end() - 1;
  if (last->kind == ATOMIC && last->address == uintptr_t(at)) fetch_values(last, last + 1);
}

static void hooks::shuffled(int lane, Word value) {
  if (lane == current % 32 || !keeps_thread() || access_log->size) return;
  if (LogEntry* entry = add_entry(SHUFFLE, 32 * turn + lane, sizeof value, threads[current].caller, HAS_VALUE))
    memcpy(entry->value, &value, sizeof value);
}

static void log_barrier() {
  memset(rounds_of, 0, sizeof rounds_of);
  if (!keeps_block() || access_log->size) return;
  int warp = 0;
  while (!warps[warp].ready) warp++;
  add_entry(BARRIER, 0, 0, threads[32 * warp + __builtin_ctz(warps[warp].ready)].caller);
}
