"""The tables of docs/profiles, which tools/profile_misses.py records."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from th2aten_check.bench import Recording, tables

SECTOR = 32  # bytes
BUSY = {"memory": "Memory", "l2": "L2", "issue": "Issue", "occupancy": "Occupancy"}


def path_of(machine: str) -> Path:
    return Path(__file__).parents[1] / "docs" / "profiles" / f"{machine.lower()}.json"


def load(machine: str) -> dict[str, Any]:
    return json.loads(path_of(machine).read_bytes())


def kernels(recordings: Mapping[str, Recording], missed: Mapping[str, Sequence[str]]) -> str:
    """A row for each kernel that misses a target. A miss that has no profile is a KeyError."""
    rows = []
    for machine, cases in missed.items():
        profile = load(machine)
        assert profile["hardware"] == recordings[machine].hardware, "run tools/profile_misses.py"
        for s in recordings[machine].series:
            if s.name in cases and (s.contender, s.clock) == ("tuned", "device"):
                found, elements = profile["cases"][s.name], s.sizes[-1]
                asked = (found["loaded"] + found["stored"]) * SECTOR
                rows.append([s.name, machine, f"{s.us[-1]:.0f}", f"{found['ns'] / 1e3:.0f}"])
                rows[-1] += [f"{found[unit]:.0f}%" for unit in BUSY]
                rows[-1] += [f"{asked / (elements * s.bytes_per_element):.2f}×"]
                rows[-1] += [f"{found['instructions'] / elements:.0f}"]
    times = "Recorded, µs", "Profiled, µs"
    return tables.markdown(["Case", "On", *times, *BUSY.values(), "Sectors", "Instructions"], rows)


def small_exp(machines: Sequence[str]) -> str:
    layers = [load(machine)["small exp"] for machine in machines]
    rows = [[name, *(f"{each[name]:.1f}" for each in layers)] for name in layers[0]]
    return tables.markdown(["Wall time, µs", *machines], rows)
