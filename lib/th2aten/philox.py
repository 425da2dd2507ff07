"""Where a sampler's random bits come from: a seed, and a stretch of offsets reserved for it."""

import numbers
import os
import threading
from dataclasses import dataclass

import torch

from th2aten_cuda.arrays.layout import CPU

_reserving = threading.Lock()


def _new_lock() -> None:
    """A forked child may have got the lock held, by a thread that it does not have."""
    global _reserving
    _reserving = threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_new_lock)


@dataclass
class Philox:
    """A generator whose values are the same on every GPU and on the CPU.

    `offset` counts 32-bit words in each Philox subsequence, and is a multiple of 4.
    Each call of a sampler advances it by 8 (the historical rungs: as far as torch would).
    """

    seed: int
    offset: int = 0

    def __setattr__(self, name: str, value: int) -> None:
        if isinstance(value, bool) or not isinstance(value, numbers.Integral):
            raise TypeError(f"Philox: {name} must be an integer, not {type(value).__name__}")
        if not 0 <= value < 2**64:
            raise ValueError(f"Philox: {name} must be from 0 to 2**64 - 1, not {value}")
        if name == "offset" and value % 4:
            raise ValueError(f"Philox: offset must be a multiple of 4, not {value}")
        super().__setattr__(name, int(value))


Generator = Philox | torch.Generator | None


def check_generator(op: str, generator: object, device: int) -> None:
    if isinstance(generator, torch.Generator):
        wanted = "cpu" if device == CPU else "cuda"
        if generator.device.type != wanted:
            raise ValueError(
                f"{op}: generator is on {generator.device} and x is on {wanted}; "
                f"pass torch.Generator('{wanted}') or a th2aten.Philox"
            )
    elif generator is not None and not isinstance(generator, Philox):
        raise TypeError(
            f"{op}: generator must be a th2aten.Philox, a torch.Generator or None, "
            f"not {type(generator).__name__}"
        )


def reserve(generator: Generator, device: int, words: int) -> tuple[int, int]:
    """A seed, and an offset from which `words` words of every subsequence are the caller's."""
    if isinstance(generator, Philox):
        with _reserving:
            generator.offset += words
            return generator.seed, generator.offset - words
    if device == CPU:  # torch's CPU generator is no Philox: it can only give us a seed
        seed = torch.empty((), dtype=torch.int64, device="cpu")
        return int(seed.random_(-(2**63), None, generator=generator)) % 2**64, 0
    if generator is None:
        torch.cuda.init()
        generator = torch.cuda.default_generators[device]
    with _reserving:
        offset = generator.get_offset()
        generator.set_offset(offset + words)
        return generator.initial_seed(), offset
