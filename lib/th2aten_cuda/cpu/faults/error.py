"""The exception that a faulty kernel raises."""

from typing import NamedTuple

FAULT_KINDS = ("race", "out-of-bounds", "misaligned", "uninitialized", "barrier", "arithmetic")


class Side(NamedTuple):
    """One thread's part in a fault."""

    block: int
    thread: int
    action: int
    place: tuple[str, int] | None  # the label of a text, and a line of it


class KernelFault(RuntimeError):
    """A kernel did something that has no meaning on a GPU. `kind` says what.

    `array` and `index` name the element, if there is one; `lines` are the lines that it quotes.
    `fix` is the advice that ends the message, or "" where the cause is not known.
    """

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind, self.fix = kind, ""
        self.array: str | None = None
        self.index: int | None = None
        self.address = 0
        self.lines: list[tuple[str, int]] = []
        self.sides: list[Side] = []  # in the order of the message

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the library's frames, which would teach nothing."""
        return [f"KernelFault: {self}"]


class IndexFault(KernelFault, IndexError):
    """An index past the end of a `raw` array."""
