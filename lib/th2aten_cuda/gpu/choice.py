"""A user's choice of device, and its refusal. It needs no torch, unlike machine.py."""

_NAMES = {"auto": "auto", "cpu": "cpu", "cuda": "cuda", "gpu": "cuda"}


class UnusableGPU(RuntimeError):
    """A GPU was asked for, or is present, and cannot be used. The message gives the fix."""

    def __init__(self, problem: str, fix: str) -> None:
        super().__init__(problem, fix)
        self.problem, self.fix = problem, fix

    def __str__(self) -> str:
        way_out = 'Or choose the CPU: device = "cpu" in a lesson, --device cpu in a terminal.'
        return f"{self.problem}\nFix: {self.fix}\n{way_out}"


def device_name(typed: object) -> str:
    """Return "auto", "cpu" or "cuda" for a name as someone typed it."""
    name = _NAMES.get(str(typed).strip().lower())
    if name is None:
        raise ValueError(f'device must be "auto", "cpu" or "cuda", got {typed!r}')
    return name
