"""Tensors, CuPy arrays and NumPy arrays, as an address and a layout."""
