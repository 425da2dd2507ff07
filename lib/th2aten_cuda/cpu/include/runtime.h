// What a kernel in checked mode or under the simulator can ask of the runtime.
#pragma once
#include "access_kind.h"

#ifdef __clang__  // two barriers must stay two calls, so that a message can quote each
#define HOST_NO_MERGE __attribute__((nomerge))
#else
#define HOST_NO_MERGE
#endif

namespace host {

using Word = unsigned long long;
struct WarpSync { unsigned lanes; Word value; };  // the lanes that took part, and what the source lane sent

int lane();
HOST_NO_MERGE int barrier(int site, int vote);  // gives the number of votes
WarpSync warp_sync(unsigned mask, Word value, int from);  // waits for the lanes of `mask`
Word lane_value(int lane);                               // what a lane sent at the last warp sync
unsigned active(int site);
void fence();
long long clock_reads(long long ticks);
void mark_unset(void* at, __SIZE_TYPE__ bytes, int variable);  // see unset_locals.py

Word atomic_read(const void* at, int bytes, AccessKind kind);
void atomic_write(void* at, int bytes, Word value);
void* copy(void* to, const void* from, __SIZE_TYPE__ bytes);
void* fill(void* to, int byte, __SIZE_TYPE__ bytes);
int print(unsigned lanes, const char* format, ...);

[[noreturn]] HOST_NO_MERGE void bad_index(const void* array, long long index);
[[noreturn]] HOST_NO_MERGE void failed_assertion();

enum WmmaRule { WHOLE_WARP, ALIGNED_MATRIX, ALIGNED_ROWS };  // as in faults/messages.py
[[noreturn]] HOST_NO_MERGE void broken_wmma_rule(WmmaRule rule, long long value);

// What every thread is given. A kernel sees it as constant, so reading it needs no check.
template <class Dim3>
struct LaunchState {
  Dim3 thread, block, threads, blocks;
  alignas(64) char arguments[256 * 1024];
};

}  // namespace host

extern "C" {
extern long long host_element;       // of an ElementwiseKernel that runs as one thread
extern char host_dynamic_shared[];   // what `extern __shared__` names
void host_thread();                  // runs the kernel once
}
