"""A recording: the timings of one run on one machine, as versioned JSON (docs/performance.md).

Its checks are about the fields' meaning, so a schema library would not replace them.
"""

import dataclasses
import datetime
import json
import os
import tempfile
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args, get_origin

import torch

from th2aten_cuda.version import __version__

FORMAT = 1


def case_name(op: str, case: str, dtype: str) -> str:
    return f"{op}: {case}, {dtype}"


@dataclass
class Series:
    """One contender on one case, at several sizes."""

    op: str
    case: str
    dtype: str
    contender: str
    clock: str
    bytes_per_element: float  # that the op must move
    ceiling: str  # "copy", "read", "write", or "" where none applies
    sizes: list[int] = field(default_factory=list)
    us: list[float] = field(default_factory=list)
    low: list[float] = field(default_factory=list)
    high: list[float] = field(default_factory=list)

    @property
    def name(self) -> str:
        return case_name(self.op, self.case, self.dtype)

    def add(self, size: int, timing: tuple[float, float, float]) -> None:
        columns: list[list[Any]] = [self.sizes, self.us, self.low, self.high]
        for column, value in zip(columns, (size, *timing), strict=True):
            column.append(value)

    def rates(self, times: list[float]) -> list[float]:
        pairs = zip(self.sizes, times, strict=True)
        return [size * self.bytes_per_element / us / 1e3 for size, us in pairs]

    @property
    def gbps(self) -> list[float]:
        return self.rates(self.us)


@dataclass
class Recording:
    device: str  # "cuda" or "cpu"
    hardware: str
    date: str
    versions: dict[str, str]
    series: list[Series] = field(default_factory=list)
    live: bool = field(default=False, init=False, compare=False)  # measured by this process

    @classmethod
    def start(cls, device: str) -> "Recording":
        """An empty recording that names this machine."""
        versions = {"th2aten": __version__, "torch": str(torch.__version__)}
        if device == "cpu":
            hardware = str(torch.cpu.get_capabilities()["cpu_name"])
            versions["threads"] = str(torch.get_num_threads())
        else:
            import cupy

            hardware = torch.cuda.get_device_name()
            versions |= {"CuPy": cupy.__version__, "CUDA": str(torch.version.cuda)}
        recording = cls(device, hardware, datetime.date.today().isoformat(), versions)
        recording.live = True
        return recording

    @property
    def label(self) -> str:
        """Where the figures come from, in words."""
        where = self.hardware if self.device == "cuda" else f"a CPU ({self.hardware})"
        return f"measured on {where}" if self.live else f"recorded on {where}, {self.date}"

    @property
    def software(self) -> str:
        return ", ".join(f"{name} {version}" for name, version in self.versions.items())

    def select(
        self, op: str, case: str = "contiguous", dtype: str = "float32"
    ) -> dict[str, Series]:
        """The series of one case, by contender."""
        return {s.contender: s for s in self.series if (s.op, s.case, s.dtype) == (op, case, dtype)}

    def ceiling(self, kind: str) -> float | None:
        """GB/s of the "copy", "read" or "write" ceiling at the largest size, if it was measured."""
        found = self.select("ceiling", kind)
        return max((series.gbps[-1] for series in found.values()), default=None)

    def describe_ceilings(self) -> str:
        kinds = (f"{kind} {self.ceiling(kind):,.0f}" for kind in ("copy", "read", "write"))
        return f"Ceilings in GB/s: {', '.join(kinds)}."

    def save(self, path: str | Path) -> None:
        """Write it, a series to a line. The file appears whole or not at all."""
        head = {"format": FORMAT, **dataclasses.asdict(self)}
        del head["live"]
        lines = ",\n".join(json.dumps(s, separators=(",", ":")) for s in head.pop("series"))
        with tempfile.TemporaryDirectory(dir=Path(path).parent) as scratch:
            text = f'{json.dumps(head)[:-1]}, "series": [\n{lines}\n]}}\n'
            Path(scratch, "new").write_text(text, encoding="utf-8")
            os.replace(Path(scratch, "new"), path)

    @classmethod
    def load(cls, path: str | Path) -> "Recording":
        """Read a recording. Any fault is a ValueError that names the file and the cause."""
        try:
            return cls.parse(Path(path).read_bytes(), str(path))
        except OSError as error:
            raise ValueError(f"{path} cannot be read: {error.strerror}") from None

    @classmethod
    def parse(cls, content: bytes, name: str) -> "Recording":
        try:
            data = json.loads(content)
            if not isinstance(data, dict) or type(data.get("format")) is not int:
                raise ValueError("it has no format number, so `th2aten bench` did not write it")
            if data["format"] > FORMAT:
                raise ValueError(
                    f"it has format {data['format']}, newer than this th2aten's {FORMAT}; upgrade"
                )
            recording = _checked(cls, data, "the recording")
            if recording.device not in ("cpu", "cuda"):
                raise ValueError(f"its device is {recording.device!r}, not cpu or cuda")
            for index, s in enumerate(recording.series):
                if not 0 < len(s.sizes) == len(s.us) == len(s.low) == len(s.high):
                    raise ValueError(f"series[{index}] needs one of each time for every size")
                if s.sizes != sorted(set(s.sizes)):
                    raise ValueError(f"series[{index}].sizes must rise")
                if recording.select(s.op, s.case, s.dtype)[s.contender] is not s:
                    raise ValueError(f"series[{index}] is repeated further on")
        except (json.JSONDecodeError, RecursionError) as error:
            raise ValueError(f"{name} is not a usable recording: bad JSON ({error})") from None
        except ValueError as error:
            raise ValueError(f"{name} is not a usable recording: {error}") from None
        return recording


def _checked(kind: Any, value: Any, where: str) -> Any:
    """`value` from JSON as a `kind`, which is one of the classes above or a field's type."""
    if dataclasses.is_dataclass(kind) and isinstance(kind, type) and isinstance(value, dict):
        fields = [f for f in dataclasses.fields(kind) if f.init]
        if missing := [f.name for f in fields if f.name not in value]:
            raise ValueError(f"{where} has no {missing[0]!r}")
        inside = "" if kind is Recording else f"{where}."
        return kind(*(_checked(f.type, value[f.name], inside + f.name) for f in fields))
    if get_origin(kind) is list and isinstance(value, list):
        return [_checked(get_args(kind)[0], v, f"{where}[{k}]") for k, v in enumerate(value)]
    if get_origin(kind) is dict and isinstance(value, dict):
        return {key: _checked(str, v, f"{where}.{key}") for key, v in value.items()}
    if kind is str and isinstance(value, str):
        return value
    if kind in (int, float) and type(value) in (int, kind) and 1e-6 < value < 2**63:
        return value
    wanted = {str: "text", int: "a positive integer", float: "a positive number"}.get(kind)
    wanted = wanted or ("a list" if get_origin(kind) is list else "an object")
    raise ValueError(f"{where} is {json.dumps(value)[:40]}, not {wanted}")
