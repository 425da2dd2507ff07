"""Giving a card's memory back, since torch and CuPy keep what they have once had."""

import sys

import torch


def give_back_memory() -> None:
    """Free what no tensor or array is using, for other libraries and other processes."""
    if torch.cuda.is_initialized():
        torch.cuda.empty_cache()
        if cupy := sys.modules.get("cupy"):
            cupy.get_default_memory_pool().free_all_blocks()
