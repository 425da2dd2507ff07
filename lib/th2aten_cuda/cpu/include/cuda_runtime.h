// Kernels include this by habit. With it, nvcc brings in the integers of fixed width.
#include <stdint.h>
