// Global memory for the machine code. What it writes goes to a layer of copies, never to the arrays.
#pragma once
#include "trace.h"

struct Span {  // an array, or several that overlap
  u64 begin, size;  // as the kernel sees it
  const char* host;
  u64 alias;   // what a pointer to it holds, if the kernel loads one
  i64 doubts;  // that come with its values
  i64 copied, read, written;  // whether some layer may have a part of it; what this launch has done to it
};

struct Copy {  // of 128 bytes of the host's
  i64 launch;  // the last to have used it
  char now[128], was[128];
};

struct Layer {
  Layer* below;
  Table<Copy> copies;
  i64 launch;

  // Where the host has written since an earlier launch did, its bytes are the newer.
  Copy* find(u64 line) {
    Copy* copy = copies.find(line);
    if (!copy || copy->launch == launch) return copy;
    const char* host = (const char*)(line << 7);
    if (memcmp(host, copy->was, 128))
      for (int k = 0; k < 128; k += 4)
        if (memcmp(host + k, copy->was + k, 4)) memcpy(copy->now + k, host + k, 4);
    memcpy(copy->was, host, 128), copy->launch = launch;
    return copy;
  }

  const char* to_read(u64 line) {
    if (Copy* copy = find(line)) return copy->now;
    return below ? below->to_read(line) : (const char*)(line << 7);
  }

  char* to_write(u64 line) {
    if (Copy* copy = find(line)) return copy->now;
    const char* old = to_read(line);
    Copy& copy = copies[line];
    memcpy(copy.now, old, 128), memcpy(copy.was, (const char*)(line << 7), 128), copy.launch = launch;
    return copy.now;
  }
};

// For the lanes of one instruction, which mostly stay in one array and one line.
struct GlobalAccess {
  Span* spans;
  i64 count;
  Layer* layer;
  bool writes;
  Span* span = nullptr;
  u64 line = 0;
  char* bytes = nullptr;

  bool find(u64& at, int width) {
    auto holds = [&](u64 begin, const Span& it) { return at - begin < it.size && at - begin + width <= it.size; };
    if (span && holds(span->begin, *span)) return true;
    for (Span* it = spans; it < spans + count; it++) {
      if (holds(it->alias, *it)) at += it->begin - it->alias;
      if (holds(it->begin, *it)) return span = it, true;
    }
    return false;
  }

  void move(u64 at, char* value, int width, bool store) {
    u64 host = u64(span->host) + (at - span->begin);
    span->read |= !store;
    if (!writes && !span->copied) return void(memcpy(value, (const char*)host, width));
    for (int done = 0, part; done < width; done += part, host += part) {
      part = smaller(width - done, int(128 - host % 128));
      if (host >> 7 != line) line = host >> 7, bytes = writes ? layer->to_write(line) : (char*)layer->to_read(line);
      if (store) memcpy(bytes + host % 128, value + done, part), span->copied = span->written = true;
      else memcpy(value + done, bytes + host % 128, part);
    }
  }
};
