"""The counters of one source line, and what they mean."""

from dataclasses import dataclass
from typing import NamedTuple


class Request(NamedTuple):
    """One instruction of one warp."""

    block: int
    warp: int
    width: int  # bytes for each lane
    addresses: dict[int, int]  # by lane, counted from a 256-byte boundary before the array
    array: str


@dataclass(frozen=True)
class Line:
    """The loads, the stores or the atomics of one source line, in one kind of memory."""

    label: str  # "code", "operation", or a file of kernels/
    number: int
    text: str
    action: str  # "load", "store" or "atomic"
    memory: str  # "global" or "shared"
    requests: int
    sectors: int
    wavefronts: int
    wavefronts_ideal: int
    useful_bytes: int  # distinct bytes that the lanes of each request asked for
    lanes: int
    worst: Request

    @property
    def waste(self) -> float:
        """Its cost over the least that those bytes could cost."""
        if self.memory == "shared":
            return self.wavefronts / self.wavefronts_ideal
        return self.sectors / max(self.useful_bytes / 32, self.requests)

    @property
    def meaning(self) -> str:
        alone = self.lanes <= self.requests
        if self.action == "atomic" and self.useful_bytes < self.lanes * self.worst.width / 2:
            each = self.lanes * self.worst.width / self.useful_bytes
            return f"about {each:.0f} lanes of a warp update the same place"
        if self.memory == "shared":
            ways = f"{self.waste:.2g}" if self.waste < 10 else f"{self.waste:.0f}"
            return f"a {ways}-way bank conflict" if self.waste > 1.05 else "no bank conflict"
        if self.sectors == self.requests and (
            alone or self.useful_bytes < self.lanes * self.worst.width
        ):
            return "one lane at a time" if alone else "the lanes share one sector"
        used = self.useful_bytes / self.sectors
        verb = "fetch" if self.action == "load" else "touch"
        told = f"its {self.action}s use {used:.3g} of every 32 bytes that they {verb}"
        return "coalesced: every byte is used" if used > 31.5 else told
