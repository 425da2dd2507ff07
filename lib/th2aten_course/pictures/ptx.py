"""The lines of PTX that touch memory."""

import re
from collections import Counter


def traffic(ptx: str) -> str:
    """Only the loads from and stores to the GPU's main memory."""
    lines = (" ".join(line.split()) for line in ptx.splitlines())
    return "\n".join(line for line in lines if line.startswith(("ld.global", "st.global")))


def instructions(ptx: str) -> list[tuple[str, int, int]]:
    """Each kind of load or store in `traffic`, how often it appears, and its bytes."""
    rows = []
    for name, count in Counter(line.split()[0] for line in traffic(ptx).splitlines()).items():
        ((lanes, bits),) = re.findall(r"(?:\.v(\d))?\.[a-z](\d+)$", name)
        rows.append((name, count, int(lanes or 1) * int(bits) // 8))
    return rows
