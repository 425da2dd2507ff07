"""ta.load_inline and ta.load: torch's C++ and CUDA extensions, with or without a GPU."""

from th2aten_cuda.extensions.load import load, load_inline

__all__ = ["load", "load_inline"]
