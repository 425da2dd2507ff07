// The C library's, less what would end Python, or hand a kernel memory that is not its own.
#pragma once
#include_next <stdlib.h>

#if defined(assert) && defined(__shared__)  // in a user's kernel, and not in the runtime
#define exit(status) __trap()
#define _Exit(status) __trap()
#define quick_exit(status) __trap()
#define abort() __trap()
#define malloc(...) ({ static_assert(false, "malloc in a kernel needs a GPU"); (void*)0; })
#define calloc malloc
#define realloc malloc
#define free malloc
#endif
