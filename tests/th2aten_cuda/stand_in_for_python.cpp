// Does what job.py and sandbox.py do, on a system for which there is no Python here.
//   stand_in_for_python LIBRARY COPY CASE...
// For each case it launches `kernel(int* out, int which)` on 2 blocks of 256 threads, interrupts
// it if `which` is negative, and prints how it ended, where, what it printed, and `out`.
// A case that begins with + has 3 blocks and a second runner, in the library's copy, and prints its end.
#include <tracer.h>

#ifdef _WIN32
#include <windows.h>
static void* load(const char* path) { return LoadLibraryA(path); }
static void* find(void* in, const char* name) { return (void*)GetProcAddress(HMODULE(in), name); }
static void nap() { Sleep(20); }
static void start(void* (*work)(void*)) {
  CreateThread(nullptr, 0, LPTHREAD_START_ROUTINE(work), nullptr, 0, nullptr);
}
#else
#include <dlfcn.h>
#include <pthread.h>
#include <unistd.h>
static void* load(const char* path) { return dlopen(path, RTLD_NOW); }
static void* find(void* in, const char* name) { return dlsym(in, name); }
static void nap() { usleep(20000); }
static void start(void* (*work)(void*)) {
  pthread_t thread;
  pthread_create(&thread, nullptr, work, nullptr);
}
#endif

static void *library, *copy;
static Job second;
static int finished;

static Space space(const char* name) {
  return *name == 's' ? SHARED : *name == 'g' ? GLOBAL : CONSTANT;
}

static char* zeros() { return (char*)calloc(1 << 20, 1); }

static void* run(void*) {
  ((void (*)(Job*))find(library, "host_run"))(job);
  __atomic_fetch_add(&finished, 1, __ATOMIC_SEQ_CST);
  return nullptr;
}

static void* run_second(void*) {
  ((void (*)(Job*))find(copy, "host_run"))(&second);
  __atomic_fetch_add(&finished, 1, __ATOMIC_SEQ_CST);
  return nullptr;
}

int main(int count, char** words) {
  if (!(library = load(words[1]))) return fprintf(stderr, "cannot load %s\n", words[1]);
  if (!(copy = load(words[2]))) return fprintf(stderr, "cannot load %s\n", words[2]);
  auto address = (const void* (*)(int))find(library, "host_address");
  auto table = (const uintptr_t*)address(0);  // see assembly.py
  const char* about = (const char*)(table + 1 + table[0]);
  printf("%s\n", about);

  alignas(256) static int out[512];
  static Region regions[512] = {{uintptr_t(out), sizeof out, ARGUMENT},
                                {uintptr_t(address(1)), 1024, SHARED}};
  int known = 2;
  const uintptr_t* variables = table + 1 + table[0];
  const char* names = strstr(about, "variables");
  for (const char* at = names; (at = strstr(at + 1, "[\""));) variables -= 2;
  for (const uintptr_t* next = variables; (names = strstr(names + 1, "[\"")); next += 2)
    regions[known++] = {next[0], next[1], space(strstr(names, "\", \"") + 4)};

  const uintptr_t code_size = 1 << 22, code_begin = table[1] - code_size / 2;
  static int site_at[code_size];
  for (int k = 1; table + k < variables; k++) site_at[table[k] - code_begin] = k;

  const size_t room = 64 << 20;
  char* stacks = (char*)malloc(2 * room);
  for (int k = 3; k < count; k++) {
    struct { alignas(1024) int* out; alignas(1024) int which; } given = {out, atoi(words[k])};
    Job launch = {{2, 1, 1}, {256, 1, 1}, (char*)&given, sizeof given, regions, known, known};
    launch.stacks_end = stacks + room;
    Tracer tracer = {code_begin, code_size, site_at, uintptr_t(out), sizeof out, zeros(), zeros()};
    tracer.sources = (Source*)zeros(), tracer.sources->begin = zeros();
    tracer.max_steps = tracer.sample_steps = tracer.block_steps = 1ll << 40;
    tracer.find_races = true, tracer.sample.head = -1, tracer.garbage.stack_fill = 0x7b;
    launch.tracer = &tracer;
    memset(out, 0, sizeof out);
    job = &launch, finished = 0;
    int runners = words[k][0] == '+' ? 2 : 1;
    if (runners == 2) {
      launch.team = ((void* (*)())find(library, "host_new_team"))();
      launch.blocks.x = 3, launch.runners = 2;
      second = launch, second.runner = 1, second.stacks_end += room;
      start(run_second);
    }
    start(run);
    while (nap(), __atomic_load_n(&finished, __ATOMIC_SEQ_CST) < runners)
      if (given.which < 0) ((void (*)())find(library, "host_stop"))();

    uintptr_t offset = uintptr_t(launch.fault.access.site) - code_begin;
    if (runners == 2) {
      launch.fault = second.fault;
      auto its_table = ((const void* (*)(int))find(copy, "host_address"))(0);
      offset = uintptr_t(second.fault.access.site) - uintptr_t(its_table) + uintptr_t(table) - code_begin;
    }
    int site = offset < code_size ? site_at[offset] - 1 : -1;
    int length = launch.printed_bytes < 40 ? launch.printed_bytes : 40;
    printf("[%d, %d, \"%.*s\"", launch.fault.code, site, length, (const char*)address(2));
    for (int value : out) printf(", %d", value);
    printf("]\n"), fflush(stdout);
  }
}
