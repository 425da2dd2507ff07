// Kernels include this by habit. What they need of it, cuda.h has.
