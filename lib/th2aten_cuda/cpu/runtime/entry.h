// What Python calls.
#pragma once
#include <fenv.h>

#include "builtins.h"
#include "casts.h"
#include "team.h"

int host::print(unsigned, const char* format, ...) {
  long long used = job->printed_bytes < PRINT_LIMIT ? job->printed_bytes : PRINT_LIMIT;
  Uninterruptible guard;
  va_list values;
  va_start(values, format);
  int length = vsnprintf(printed + used, PRINT_LIMIT - used, format, values);
  va_end(values);
  job->printed_bytes += length > 0 ? length : 0;
  int arguments = 0;  // CUDA's printf gives their number, where C's gives the length
  for (const char* at = strchr(format, '%'); at && at[1]; at = strchr(at + 2, '%'))
    arguments += at[1] != '%';
  return arguments;
}

HOST_EXPORT void host_run(Job* given) {
  job = given;
  common_begin = job->regions, common_end = job->regions + job->common_regions;
  memcpy(host_launch.arguments, job->arguments, job->argument_bytes);
  for (const Region* r = common_begin; r < common_end; r++)  // on a GPU it starts as garbage too
    if (r->space == SHARED) memset((void*)r->begin, 0xff, r->size);
  memset(host_allowed, 0, sizeof host_allowed), host_pending_check = nullptr;
  host_element = -1, host_corrections = 0;
  fenv_t callers;  // a thread inherits torch.set_flush_denormal from the one that starts it
  fegetenv(&callers), fesetenv(FE_DFL_ENV);
  measure_grid();
  join_team();
  if (!job->runner) catch_signals(recover_any);
  if (int code = run_protected(run_grid)) job->fault = {code, 0, 0, 0, access_by(current, nullptr)};
  leave_team();
  if (!job->runner) release_signals();
  fesetenv(&callers);
  job->element = host_element;
  hooks::launch_ends();
  job = nullptr, common_end = common_begin;
}

HOST_EXPORT Team* host_new_team() { return &(own_team = {}); }

HOST_EXPORT void host_stop() { stop(); }

HOST_EXPORT const void* host_address(int of) {
  const void* all[] = {host_table, host_dynamic_shared, printed, &block_number, &host_element};
  return all[of];
}
