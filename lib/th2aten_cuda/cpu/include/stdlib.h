// The C library's, less what would end Python, or hand a kernel memory that is not its own.
#pragma once
#include_next <stdlib.h>

#if defined(assert) && defined(__shared__)  // in a user's kernel, and not in the runtime
#define exit(status) __trap()
#define _Exit(status) __trap()
#define quick_exit(status) __trap()
#define abort() __trap()
#define realloc(...) ({ static_assert(false, "CUDA has no realloc"); (void*)0; })
#endif
