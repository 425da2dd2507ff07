// The kernel is compiled with the sanitizers' instrumentation, and without their libraries:
// before each access, and before any arithmetic that goes wrong, it calls a function here.
#pragma once
#include "heap.h"
#include "scheduler.h"

using host::NORMAL, host::VOLATILE, host::ATOMIC_CAS, host::ATOMIC_INCREMENT, host::ATOMIC_FLOAT, host::BULK, host::PIECES;

namespace hooks {
static void on_access(const Region&, uintptr_t at, uintptr_t bytes, int action, int kind, const void* site);
static bool is_in_margin(uintptr_t at, uintptr_t bytes, int action);  // into a margin
static void atomic_written(const void* at);
static void enters(const void* caller);
static bool holds_a_return_address(uintptr_t at, uintptr_t bytes);
static void allocated(void* at, size_t bytes, const void* site);
}  // namespace hooks

static inline bool is_private(uintptr_t at, uintptr_t bytes) {
  return within(uintptr_t(stack_bottom), stack_top - stack_bottom, at, bytes) ||
         within(uintptr_t(&host_launch), sizeof host_launch, at, bytes);
}

// Lets the access that is asking go ahead unasked from now on, while it stays within this range.
static inline void allow(uintptr_t begin, uintptr_t size, uintptr_t bytes) {
  if (host_pending_check) *host_pending_check = {begin, size - bytes + 1}, host_pending_check = nullptr;
}

[[noreturn]] static void fail(const Fault& fault) { report(fault), abandon_thread(); }

static void warn(const Fault& fault) {
  if (job && !job->warning.code) job->warning = fault;
}

// No instruction needs more than 16 bytes' alignment. A thread's own arrays are aligned as this
// compiler chose, which says nothing of a GPU.
static void check_alignment(uintptr_t at, int alignment, int action, const void* site) {
  if (alignment > 16) alignment = 16;
  if (at & (alignment - 1) && job && !is_private(at, 1))
    report({MISALIGNED, alignment, at, 0, current_access(site, action)});
}

__attribute__((noinline)) static void check_further(uintptr_t at, uintptr_t bytes, int action,
                                                    int kind, const void* site) {
  if (!job) return;  // the library is being loaded
  if (within(uintptr_t(&host_launch), sizeof host_launch, at, bytes))
    return allow(uintptr_t(&host_launch), sizeof host_launch, bytes);
  if (is_private(at, bytes)) return allow(uintptr_t(stack_bottom), stack_top - stack_bottom, bytes);
  for (const Region* r = job->regions + job->common_regions; r < job->regions + job->all_regions; r++)
    if (within(r->begin, r->size, at, bytes)) return hooks::on_access(*r, at, bytes, action, kind, site);
  if (heap_block(at, bytes)) return;
  report({OUT_OF_BOUNDS, int(bytes), at, 0, current_access(site, action)});
  if (!hooks::is_in_margin(at, bytes, action)) abandon_thread();
}

static const Region *common_begin, *common_end;

// The one place that finds out-of-bounds accesses.
__attribute__((always_inline)) static inline void check(const void* pointer, uintptr_t bytes,
                                                        int action, int kind, const void* site) {
  uintptr_t at = uintptr_t(pointer);
  for (const Region* r = common_begin; r < common_end; r++)
    if (__builtin_expect(within(r->begin, r->size, at, bytes), 1))
      return hooks::on_access(*r, at, bytes, action, kind, site);
  check_further(at, bytes, action, kind, site);
}

// A volatile access ends a turn, so a thread that polls lets the others run.
static void check_volatile(const void* at, uintptr_t bytes, int action, const void* site) {
  if (job && !is_private(uintptr_t(at), bytes)) wait_in(&Warp::ready);
  check(at, bytes, action, VOLATILE, site);
}

#define HOOKS_FOR(verb, action, n) \
  void __tsan_##verb##n(void* at) { check(at, n, action, NORMAL, CALLER); } \
  void __tsan_unaligned_##verb##n(void* at) { check(at, n, action, BULK, CALLER); } \
  void __tsan_volatile_##verb##n(void* at) { check_volatile(at, n, action, CALLER); } \
  void __tsan_unaligned_volatile_##verb##n(void* at) { check_volatile(at, n, action, CALLER); }
#define HOOKS(n) HOOKS_FOR(read, READ, n) HOOKS_FOR(write, WRITE, n)

static void check_bulk_write(void* to, size_t bytes, const void* site) {
  check(to, bytes, WRITE, BULK, site);
  if (job && is_private(uintptr_t(to), bytes) && hooks::holds_a_return_address(uintptr_t(to), bytes))
    fail({LOCAL_OVERRUN, 0, 0, (long long)bytes, current_access(site, WRITE)});
}

static void* checked_copy(void* to, const void* from, size_t bytes, const void* site) {
  if (bytes) check(from, bytes, READ, BULK, site), check_bulk_write(to, bytes, site);
  return memmove(to, from, bytes);
}

static void* checked_fill(void* to, int byte, size_t bytes, const void* site) {
  if (bytes) check_bulk_write(to, bytes, site);
  return memset(to, byte, bytes);
}

void* host::copy(void* to, const void* from, size_t n) { return checked_copy(to, from, n, CALLER); }
void* host::fill(void* to, int byte, size_t n) { return checked_fill(to, byte, n, CALLER); }

static inline Word atomic_read_at(const void* at, int bytes, int kind, const void* site) {
  atomics_in_a_row = last_to_use_atomic == current ? atomics_in_a_row + 1 : 0, last_to_use_atomic = current;
  if (atomics_in_a_row == 64) atomics_in_a_row = 0, wait_in(&Warp::ready);  // it may be waiting for a lock
  check_alignment(uintptr_t(at), bytes, ATOMIC, site);
  check(at, bytes, ATOMIC, kind, site);
  return bytes == 4 ? *(uint32_t*)at : bytes == 8 ? *(Word*)at : bytes == 2 ? *(uint16_t*)at : *(uint8_t*)at;
}

Word host::atomic_read(const void* at, int bytes, AccessKind kind) { return atomic_read_at(at, bytes, kind, CALLER); }

void host::atomic_write(void* at, int bytes, Word value) {
  if (bytes == 4) *(uint32_t*)at = value;
  else memcpy(at, &value, bytes);
  hooks::atomic_written(at);
}

void host::bad_index(const void* array, long long index) {
  fail({BAD_INDEX, 0, uintptr_t(array), index, current_access(CALLER)});
}

void host::failed_assertion() { fail({ASSERTION, 0, 0, 0, current_access(CALLER)}); }

void host::broken_wmma_rule(WmmaRule rule, long long value) {
  fail({WMMA, 0, uintptr_t(rule), value, current_access(CALLER)});
}

extern "C" {

HOOKS(1) HOOKS(2) HOOKS(4) HOOKS(8) HOOKS(16)
void __tsan_read_range(void* at, size_t n) { check(at, n, READ, BULK, CALLER); }
void __tsan_write_range(void* at, size_t n) { check(at, n, WRITE, BULK, CALLER); }
void* __tsan_memcpy(void* to, const void* from, size_t n) { return checked_copy(to, from, n, CALLER); }
void* __tsan_memmove(void* to, const void* from, size_t n) { return checked_copy(to, from, n, CALLER); }
void* __tsan_memset(void* to, int byte, size_t n) { return checked_fill(to, byte, n, CALLER); }

// A struct's copy under clang, as the accesses that a GPU would make: see assembly.py.
void host_copy(char* to, const char* from, size_t bytes, size_t alignment) {
  size_t bits = bytes | alignment | 16, width = bits & -bits;
  for (int action = READ; action <= WRITE; action++) {
    const char* at = action == READ ? from : to;
    if (!job || is_private(uintptr_t(at), bytes)) continue;
    check_alignment(uintptr_t(at), width, action, CALLER);
    check(at, bytes, action, width == bytes ? int(NORMAL) : PIECES + width, CALLER);
  }
  memmove(to, from, bytes);
}

void* host_malloc(size_t bytes) {
  void* block = allocate(1, bytes);
  if (block && job) hooks::allocated(block, bytes, CALLER);
  return block;
}
void* host_calloc(size_t count, size_t each) { return allocate(count, each); }
void host_free(void* at) {
  if (at && !deallocate(at) && job) fail({BAD_FREE, 0, uintptr_t(at), 0, current_access(CALLER)});
}

void __tsan_vptr_update(void* at, void*) { check(at, 8, WRITE, NORMAL, CALLER); }
void __tsan_vptr_read(void* at) { check(at, 8, READ, NORMAL, CALLER); }
void __tsan_init() {}

void __tsan_func_entry(void* caller) {
  if ((char*)__builtin_frame_address(0) < host_stack_limit && job) {
    job->fault = {STACK, 0, 0, stack_top - stack_bottom, current_access(CALLER)};
    switch_fiber(&discarded, &caller_context);  // even when recording: other stacks may be damaged
  }
  hooks::enters(caller);
}

// The undefined-behaviour sanitizer passes a description of the place, and the operands.
struct Type {
  uint16_t kind, info;
  int bits() const { return kind ? info : 1 << info / 2; }  // kind 0 is an integer, 1 a float
  bool is_signed() const { return info & 1; }
  long long value(Word raw) const {
    int spare = bits() < 64 ? 64 - bits() : 0;
    return is_signed() ? (long long)(raw << spare) >> spare : raw << spare >> spare;
  }
};
struct Check { const char* file; uint32_t line, column; const Type* first; };
struct Binary : Check { const Type* second; };
struct Alignment : Check { unsigned char log2, use; };

void __ubsan_handle_divrem_overflow(Check* of, Word, Word divisor) {
  if (of->first->bits() > 64 || !divisor) fail({DIVISION, 0, 0, 0, current_access(CALLER)});
}

// An index into an array of the thread's own. Those accesses are not shown to `check`.
void __ubsan_handle_out_of_bounds(Binary* of, Word index) {
  const char* sizes = strchr((const char*)(of->first + 1), '[');  // its type, as in 'float [4]'
  fail({LOCAL_INDEX, sizes ? atoi(sizes + 1) : 0, of->column, of->second->value(index), current_access(CALLER)});
}

void __ubsan_handle_type_mismatch_v1(Alignment* of, uintptr_t at) {
  check_alignment(at, 1 << of->log2, of->use == 1 ? WRITE : READ, CALLER);
}

static Fault wide_shift(const Binary* of, Word by, const void* site) {
  return {SHIFT_OVERFLOW, of->first->bits() / 8, 0, of->second->value(by), current_access(site)};
}

void host_refuse_shift(Binary* of, Word, Word by) { fail(wide_shift(of, by, CALLER)); }

// It goes on only where shifts.py has given the instruction a GPU's result.
void __ubsan_handle_shift_out_of_bounds(Binary* of, Word, Word by) {
  bool as_on_a_gpu = of->first->bits() <= 64;
#ifndef __clang__
  as_on_a_gpu &= int(by % 256) >= of->first->bits();
#endif
  as_on_a_gpu ? warn(wide_shift(of, by, CALLER)) : fail(wide_shift(of, by, CALLER));
}

void __ubsan_handle_missing_return(Check*) { fail({NO_RETURN, 0, 0, 0, current_access(CALLER)}); }

}  // extern "C"
