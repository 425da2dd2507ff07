// The last line of defence: leaving a kernel that has crashed, or that the user has interrupted.
// run_protected(work) gives NONE, CRASH or STOPPED. Another thread calls stop() until it has returned.
// It needs the handlers that catch_signals installs. They are the process's, so one library does that.
#pragma once
#include "job.h"

static volatile int running, outcome;
static volatile int uninterruptible;  // while in the C library, whose locks must not be left held

struct Uninterruptible {
  Uninterruptible() { uninterruptible = uninterruptible + 1; }
  ~Uninterruptible() { uninterruptible = uninterruptible - 1; }
};

#ifdef _WIN32
#define WIN32_LEAN_AND_MEAN
#define NOGDI
#include <windows.h>
#undef near  // from 16-bit days
#undef far

static CONTEXT recovery_point;
static DWORD runner;

static LONG WINAPI on_exception(EXCEPTION_POINTERS* found) {
  bool error = found->ExceptionRecord->ExceptionCode >= 0x80000000;
  if (!running || GetCurrentThreadId() != runner || !error) return EXCEPTION_CONTINUE_SEARCH;
  running = 0, outcome = CRASH;
  memcpy(found->ContextRecord, &recovery_point, sizeof recovery_point);
  return EXCEPTION_CONTINUE_EXECUTION;
}

// Windows passes an exception from one library's handler to the next.
static void recover(int) {}
static void catch_signals(void (*)(int)) {}
static void release_signals() {}

static void nap() { Sleep(1); }

static void stop() {
  HANDLE thread = running ? OpenThread(THREAD_ALL_ACCESS, FALSE, runner) : nullptr;
  if (!thread) return;
  SuspendThread(thread);
  CONTEXT now;
  now.ContextFlags = CONTEXT_CONTROL;
  GetThreadContext(thread, &now);  // returns only once the thread has really stopped
  if (running && !uninterruptible) running = 0, outcome = STOPPED, SetThreadContext(thread, &recovery_point);
  ResumeThread(thread);
  CloseHandle(thread);
}

__attribute__((noinline)) static void enter(void (*volatile work)()) {
  RtlCaptureContext(&recovery_point);  // returns a second time, as setjmp does
  if (outcome == NONE) running = 1, work();
  running = 0;
}

static int run_protected(void (*work)()) {
  runner = GetCurrentThreadId(), outcome = NONE, uninterruptible = 0;
  void* handler = AddVectoredExceptionHandler(1, on_exception);
  enter(work);
  RemoveVectoredExceptionHandler(handler);
  return outcome;
}

#else
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <time.h>

// SIGURG carries the interrupt, because one that comes too late is ignored.
static const int SIGNALS[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGTRAP, SIGABRT, SIGURG};
static struct sigaction earlier[32];
static sigjmp_buf recovery_point;
static pthread_t runner;

static void (*recover_thread)(int);

// Returns only if the signal is not for this library's runner.
static void recover(int number) {
  if (running && pthread_equal(pthread_self(), runner) && !(number == SIGURG && uninterruptible)) {
    running = 0, outcome = number == SIGURG ? STOPPED : CRASH;
    siglongjmp(recovery_point, 1);
  }
}

static void on_signal(int number) {
  recover_thread(number);
  if (number != SIGURG) sigaction(number, &earlier[number], nullptr), raise(number);  // not ours
}

static void catch_signals(void (*recover)(int)) {
  recover_thread = recover;
  struct sigaction action = {};
  action.sa_handler = on_signal, action.sa_flags = SA_ONSTACK | SA_RESTART;
  for (int number : SIGNALS) sigaction(number, &action, &earlier[number]);
}

static void release_signals() {
  for (int number : SIGNALS) sigaction(number, &earlier[number], nullptr);
}

static void nap() {
  timespec time = {0, 50000};
  nanosleep(&time, nullptr);
}

static void stop() {
  if (running) pthread_kill(runner, SIGURG);
}

static int run_protected(void (*work)()) {
  static char spare[1 << 17];  // the kernel's own stack may be what is broken
  static stack_t earlier_stack;
  stack_t stack = {};
  stack.ss_sp = spare, stack.ss_size = sizeof spare;
  sigaltstack(&stack, &earlier_stack);

  runner = pthread_self(), outcome = NONE, uninterruptible = 0;
  if (!sigsetjmp(recovery_point, 1)) running = 1, work();
  running = 0;

  if (earlier_stack.ss_flags & SS_DISABLE) earlier_stack.ss_size = sizeof spare;  // macOS insists
  sigaltstack(&earlier_stack, nullptr);
  return outcome;
}
#endif
