"""The four rungs, from the oldest design to the fastest."""

RUNGS = ("before", "aten", "cupy", "tuned")


def check_rung(op: str, kernel: object) -> None:
    if kernel not in RUNGS:
        raise ValueError(f"{op}: kernel must be one of {', '.join(RUNGS)}, not {kernel!r}")
