"""The CPU back end: CUDA C compiled as C++, with include/ for CUDA's library and runtime/."""
