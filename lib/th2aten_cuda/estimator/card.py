"""A card's measured rates. th2aten_check/bench/calibration.py says what each one is."""

import json
import math
import os
import re
from dataclasses import asdict, dataclass, fields
from functools import cache
from pathlib import Path
from typing import Any

SHIPPED = Path(__file__).with_name("cards")
FORMAT = 1
MOST = {"max_blocks": 64, "max_warps": 128}  # that native/sm.h has room for


@dataclass(frozen=True)
class Card:
    name: str
    date: str
    capability: int
    sms: int
    max_blocks: int  # these four are for one SM
    max_warps: int
    registers: int
    shared_bytes: int
    l2_kept_bytes: int
    ghz: float
    launch_ns: float
    next_launch_ns: float
    blocks_per_ns: float
    start_ns: float
    start_ns_per_warp: float
    copy_gbps: float
    read_gbps: float
    write_gbps: float
    pages_read_per_ns: float
    pages_written_per_ns: float
    copy_queue_ns: float
    read_queue_ns: float
    l2_load_sectors_per_ns: float
    l2_load_lines_per_ns: float
    l2_store_sectors_per_ns: float
    l2_store_lines_per_ns: float
    l2_atomic_sectors_per_ns: float
    sm_load_sectors_per_ns: float
    sm_load_lines_per_ns: float
    sm_store_sectors_per_ns: float
    atomic_ns: float
    float_atomic_ns: float
    memory_ns: float
    l2_ns: float
    l1_ns: float
    shared_ns: float
    shuffle_ns: float
    special_ns: float
    float64_ns: float
    barrier_ns: float
    float32_per_ns: float
    float16_per_ns: float
    float64_per_ns: float
    integer_per_ns: float
    multiply_per_ns: float
    wide_multiply_per_ns: float
    special_per_ns: float
    conversion_per_ns: float
    tensor_flops_per_ns: float
    shuffles_per_ns: float
    passes_per_ns: float
    l1_requests_per_ns: float
    barriers_per_ns: float

    @property
    def short_name(self) -> str:
        """With its article, such as "an H100"."""
        name = re.sub(r"^(NVIDIA |Tesla )+|[ -]\d+GB.*", "", self.name)
        return f"{'an' if re.match(r'[AEIOU]|[FHLMNRSX](?![a-z])', name) else 'a'} {name}"

    @property
    def peak_gflops(self) -> dict[str, float]:
        """By kind of arithmetic. A multiply-add is two."""
        warp = 2 * 32 * self.sms
        return {
            "float32": warp * self.float32_per_ns,
            "float16": 2 * warp * self.float16_per_ns,
            "float64": warp * self.float64_per_ns,
            "tensor cores": self.sms * self.tensor_flops_per_ns,
        }

    def to_json(self) -> str:
        return json.dumps({"format": FORMAT, **asdict(self)}, indent=1) + "\n"

    def blocks_on_an_sm(self, threads: int, registers: int, shared_bytes: int) -> dict[str, int]:
        """How many blocks each of an SM's resources has room for."""
        warps = math.ceil(threads / 32)
        room = {"blocks": self.max_blocks, "warps": self.max_warps // warps}
        if registers:  # each of four schedulers gives them out, 8 a thread at a time
            room["registers"] = self.registers // 4 // (math.ceil(registers / 8) * 256) * 4 // warps
        if shared_bytes:
            room["shared memory"] = self.shared_bytes // self.shared_for(shared_bytes)
        return room

    def shared_for(self, shared_bytes: int) -> int:
        """What a block takes, with the part that the system keeps."""
        return math.ceil(shared_bytes / 128) * 128 + (1024 if self.capability >= 80 else 0)


def load_card(card: str | os.PathLike[str]) -> Card:
    """One that ships, by its name, or the file that `th2aten calibrate` wrote."""
    if not isinstance(card, str | os.PathLike):
        raise TypeError(f"card must be a name or a file, not {type(card).__name__}")
    shipped = {path.stem.upper(): path for path in sorted(SHIPPED.glob("*.json"))}
    path = shipped.get(str(card).upper(), Path(card).expanduser())
    if not path.is_file():
        raise ValueError(
            f"There is no card {str(card)!r}. Give {', '.join(map(repr, shipped))}, or a file that "
            "`th2aten calibrate --out FILE` wrote on a machine with that card."
        )
    try:
        return _parse(path.read_bytes())
    except ValueError as error:
        raise ValueError(f"{path} is not a file from `th2aten calibrate`: {error}") from None


@cache
def _parse(text: bytes) -> Card:
    data = json.loads(text)
    if not isinstance(data, dict) or data.get("format") != FORMAT:
        raise ValueError(f'it does not say "format": {FORMAT}')
    for field in fields(Card):
        value: Any = data.get(field.name)
        kinds = (int, float) if field.type is float else (field.type,)
        most = MOST.get(field.name, 1e12)
        if type(value) not in kinds or not (isinstance(value, str) or 0 < value <= most):
            raise ValueError(f"{field.name} is {'missing' if value is None else repr(value)}")
    return Card(**{field.name: data[field.name] for field in fields(Card)})
