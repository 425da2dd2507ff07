"""The tables of docs/profiles, which tools/profile_misses.py records."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

import targets

from th2aten_check.bench import Recording, tables
from th2aten_check.bench.recording import Series

SECTOR = 32  # bytes
BUSY = {"memory": "Memory", "l2": "L2", "issue": "Issue", "occupancy": "Occupancy"}


def path_of(machine: str) -> Path:
    return Path(__file__).parents[1] / "docs" / "profiles" / f"{machine.lower()}.json"


def load(machine: str) -> dict[str, Any]:
    return json.loads(path_of(machine).read_bytes())


def profile_cells(machine: str, recording: Recording, series: Series) -> list[str]:
    profile = load(machine)
    assert profile["hardware"] == recording.hardware, "run tools/profile_misses.py"
    found, elements = profile["cases"][series.name], series.sizes[-1]
    asked = (found["loaded"] + found["stored"]) * SECTOR
    return [
        f"{series.us[-1]:.0f}",
        f"{found['ns'] / 1e3:.0f}",
        *(f"{found[unit]:.0f}%" for unit in BUSY),
        f"{asked / (elements * series.bytes_per_element):.2f}×",
        f"{found['instructions'] / elements:.0f}",
    ]


def misses(recordings: Mapping[str, Recording]) -> str:
    """A row for each case that misses a target. A GPU's kernel with no profile is a KeyError."""
    columns = ["Recorded, µs", "Profiled, µs", *BUSY.values(), "Sectors", "Instructions"]
    rows = []
    for machine, recording in recordings.items():
        tuned = {s.name: s for s in recording.series if s.contender == "tuned"}
        for case, reached in targets.missed(machine, recording).items():
            cells = [""] * len(columns)
            if (recording.device, tuned[case].clock) == ("cuda", "device"):
                cells = profile_cells(machine, recording, tuned[case])
            rows.append([case, machine, reached, *cells])
    return tables.markdown(["Case", "On", "Reached", *columns], rows)


def small_exp(machines: Sequence[str]) -> str:
    layers = [load(machine)["small exp"] for machine in machines]
    rows = [[name, *(f"{each[name]:.1f}" for each in layers)] for name in layers[0]]
    return tables.markdown(["Wall time, µs", *machines], rows)
