// <mma.h> includes this file, which the CUDA that pip installs with torch lacks. Triton has a copy.
#if __has_include(<include/crt/mma.h>)
#include <include/crt/mma.h>
#else
#error wmma needs a header that is missing. Run: pip install nvidia-cuda-crt
#endif
