"""CUDA as nvcc takes it: files with host code, as a whole program or as a torch extension.

With no GPU, each file is preprocessed and split. Its host code becomes a library, in which a
kernel's body is a call to Python. Its device code is launched as a RawKernel's is.
"""
