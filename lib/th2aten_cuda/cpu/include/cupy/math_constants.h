// CuPy's own kernels include this. What they need of it, every kernel has here.
