// Linked with every program and extension. It passes their CUDA calls on to runtime.py, each with
// the user's line that made it.
#include <cxxabi.h>
#include <execinfo.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <algorithm>
#include <map>
#include <mutex>
#include <vector>

#include "include/cuda_runtime_api.h"

#define EXPORT extern "C" __attribute__((visibility("default")))

// Lines. lines.py writes these tables, and a place is a file's number and a line.
struct Line { const char* function; int offset, place; };
struct Lines { long long count; Line lines[]; };
extern "C" const Lines* const host_line_tables[];

static std::vector<std::pair<const char*, int>>* places;

// Of the user's innermost line, after so many `others`.
static int place_of_caller(int others = 0) {
  void* frames[128];
  for (int k = 0, count = backtrace(frames, 128); k < count; k++) {
    auto after = std::lower_bound(places->begin(), places->end(), std::pair((const char*)frames[k], 0));
    if (after != places->begin() && after[-1].second && !others--) return after[-1].second;
  }
  return 0;
}

// Python, whose address is in the environment while this library is loaded.
static int (*python)(const char* name, int place, const host::Word* arguments, int count);
static int crash_pipes[2];  // for a whole program: to Python, and back
void (*host_raise)();       // for an extension: throws what Python has raised

static thread_local std::pair<const volatile void*, size_t> rooms[2];

void host::note_room(const volatile void* at, size_t bytes) {
  if (bytes != size_t(-1)) rooms[1] = rooms[0], rooms[0] = {at, bytes};
}

static cudaError_t call_at(int place, const char* name, const host::Word* arguments, int count) {
  int result = python(name, place, arguments, count);
  rooms[0] = rooms[1] = {};
  if (result < 0) host_raise();
  return cudaError_t(result);
}

cudaError_t host::call(const char* name, std::initializer_list<Word> arguments) {
  return call_at(place_of_caller(), name, arguments.begin(), arguments.size());
}

// A thread of Python's says what went wrong, and whether to go on. No Python runs in a handler.
static void on_crash(int number, siginfo_t* about, void*) {
  long long report[] = {number, (long long)about->si_addr, place_of_caller()};
  char goes_on = false;
  unsigned earlier = alarm(20);  // in case the crash has left a lock held
  if (write(crash_pipes[0], report, sizeof report) > 0 && read(crash_pipes[1], &goes_on, 1) > 0 && goes_on)
    return void(alarm(earlier));
  signal(number, SIG_DFL), raise(number);
}

static void catch_crashes() {
  static char spare[1 << 17];
  stack_t stack = {};
  stack.ss_sp = spare, stack.ss_size = sizeof spare;
  sigaltstack(&stack, nullptr);
  struct sigaction action = {};
  action.sa_sigaction = on_crash, action.sa_flags = SA_ONSTACK | SA_SIGINFO;
  for (int number : {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGABRT}) sigaction(number, &action, nullptr);
}

// This file is linked first, so this runs before the program's own constructors.
__attribute__((constructor(101))) static void start() {
  places = new std::vector<std::pair<const char*, int>>;
  for (const Lines* const* table = host_line_tables; *table; table++)
    for (const Line* at = (*table)->lines; at < (*table)->lines + (*table)->count; at++)
      places->push_back({at->function + at->offset, at->place});
  std::sort(places->begin(), places->end());
  place_of_caller();  // the first backtrace loads a library, which a handler must not do
  if (sscanf(getenv("TH2ATEN_BRIDGE"), "%p %d %d", (void**)&python, crash_pipes, crash_pipes + 1) < 3) return;
  setvbuf(stdout, nullptr, _IOLBF, 0);
  catch_crashes();
  atexit([] { host::call("finish"); });
}

// Launches.
struct Configuration { dim3 grid, block; size_t shared_bytes; int place; };
static thread_local std::vector<Configuration> configurations;  // an argument may launch a kernel too
static thread_local host::Kernel* asked;
static thread_local host::Argument asked_arguments[256];

void host::configure(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t) {
  configurations.push_back({grid, block, shared_bytes, place_of_caller()});
}

void host::launch(const Kernel& kernel) {
  if (asked) {
    std::copy_n(kernel.arguments, std::min(kernel.count, 256ll), asked_arguments);
    *asked = kernel, asked->arguments = asked_arguments;
  } else if (configurations.empty()) {
    Word address = &kernel;
    call_at(place_of_caller(1), "called_without_chevrons", &address, 1);
  } else {
    auto [grid, block, shared_bytes, place] = configurations.back();
    configurations.pop_back();
    Word all[] = {&kernel, 0, grid.x, grid.y, grid.z, block.x, block.y, block.z, shared_bytes};
    call_at(place, "cudaLaunchKernel", all, 9);
  }
}

// A kernel's body on the host takes only the addresses of its parameters, so it can be asked with none.
cudaError_t host::call_about(const void* function, const char* name, std::initializer_list<Word> arguments) {
  Kernel kernel;
  asked = &kernel, ((void (*)())function)(), asked = nullptr;
  std::vector<Word> all = {&kernel};
  all.insert(all.end(), arguments);
  return call_at(place_of_caller(), name, all.data(), all.size());
}

void host::device_function_was_called() { call("called_device_function"), abort(); }

EXPORT char* host_demangle(const char* type) { return abi::__cxa_demangle(type, nullptr, nullptr, nullptr); }
EXPORT void host_print(const char* text) { fputs(text, stdout), fflush(stdout); }

// The host's heap, so that a copy that is too long for it can be refused. lines.py sends the
// program's own calls here.
static std::mutex heap_lock;
static std::map<char*, size_t>& heap = *new std::map<char*, size_t>;

static void* noted(void* block, size_t bytes) {
  std::lock_guard guard(heap_lock);
  if (block && bytes) heap.erase(heap.lower_bound((char*)block), heap.lower_bound((char*)block + bytes)), heap[(char*)block] = bytes;
  return block;
}
static void* forgotten(void* block) {
  std::lock_guard guard(heap_lock);
  return heap.erase((char*)block), block;
}

// A process of its own would get fresh pages, and many programs count on their zeros. Python has used ours.
extern "C" {
void* host_malloc(size_t bytes) { return noted(calloc(bytes, 1), bytes); }
void* host_calloc(size_t count, size_t each) { return noted(calloc(count, each), count * each); }
void* host_realloc(void* block, size_t bytes) { return noted(realloc(forgotten(block), bytes), bytes); }
void host_free(void* block) { free(forgotten(block)); }
void* host_new(size_t bytes) { return noted(memset(operator new(bytes), 0, bytes), bytes); }
void host_delete(void* block) { operator delete(forgotten(block)); }
}

// How many bytes its variable or its block of the heap has from this address on, or 0 if that is unknown.
EXPORT size_t host_room(char* at) {
  for (auto [begin, bytes] : rooms)
    if (at == begin) return bytes;
  std::lock_guard guard(heap_lock);
  auto after = heap.upper_bound(at);
  if (after == heap.begin()) return 0;
  auto [begin, bytes] = *--after;
  return at < begin + bytes ? begin + bytes - at : 0;
}

// nvcc defines these, so a program may declare one and no more.
#define MIN_AND_MAX(T) \
  __attribute__((weak)) T min(T a, T b) { return b < a || a != a ? b : a; } \
  __attribute__((weak)) T max(T a, T b) { return b > a || a != a ? b : a; }
MIN_AND_MAX(int) MIN_AND_MAX(unsigned) MIN_AND_MAX(long) MIN_AND_MAX(unsigned long) MIN_AND_MAX(float) MIN_AND_MAX(double)

// What needs no Python.
const char* cudaGetErrorName(cudaError_t error) {
#define HOST_ERROR(name, number) if (error == number) return "cudaError" #name;
  HOST_ERRORS(HOST_ERROR)
  return error ? "unrecognized error code" : "cudaSuccess";
}

const char* cudaGetErrorString(cudaError_t error) {
  switch (error) {  // programs print these, and people search for them
    case cudaSuccess: return "no error";
    case cudaErrorInvalidValue: return "invalid argument";
    case cudaErrorMemoryAllocation: return "out of memory";
    case cudaErrorInvalidConfiguration: return "invalid configuration argument";
    case cudaErrorInvalidPitchValue: return "invalid pitch argument";
    case cudaErrorInvalidSymbol: return "invalid device symbol";
    case cudaErrorInvalidMemcpyDirection: return "invalid copy direction for memcpy";
    case cudaErrorInvalidDevice: return "invalid device ordinal";
    case cudaErrorInvalidResourceHandle: return "invalid resource handle";
    case cudaErrorIllegalAddress: return "an illegal memory access was encountered";
    case cudaErrorAssert: return "device-side assert triggered";
    case cudaErrorMisalignedAddress: return "misaligned address";
    default: return cudaGetErrorName(error);
  }
}

cudaError_t cudaGetDeviceProperties(cudaDeviceProp* are, int device) {
  if (device) return cudaSetDevice(device);
  *are = {"th2aten's CPU, with the limits of an H100", {}, 0, {1024, 1024, 64}, {2147483647, 65535, 65535}};
#define HOST_FIELD(type, field, value, attribute) are->field = value;
  HOST_PROPERTIES(HOST_FIELD)
  size_t free;
  return cudaMemGetInfo(&free, &are->totalGlobalMem);
}

cudaError_t cudaDeviceGetAttribute(int* result, cudaDeviceAttr attribute, int device) {
#define HOST_VALUE(type, field, value, attribute) value,
  static const int values[] = {1024, 1024, 64, 2147483647, 65535, 65535, HOST_PROPERTIES(HOST_VALUE)};
  if (device) return cudaSetDevice(device);
  if (unsigned(attribute) >= sizeof values / sizeof(int)) return cudaErrorInvalidValue;
  return *result = values[attribute], cudaSuccess;
}
