"""A recording of the ops' benchmark as a table."""

from th2aten_check.bench.recording import Recording
from th2aten_check.bench.tables import figure


def summary(recording: Recording, wall: bool) -> tuple[list[str], list[list[str]]]:
    """Each case at its largest size: GB/s, or µs for the cases that have a single size."""
    keys = dict.fromkeys((s.op, s.case, s.dtype) for s in recording.series if s.op != "ceiling")
    chosen = {key: recording.select(*key) for key in keys}
    chosen = {key: found for key, found in chosen.items() if (not found["tuned"].ceiling) == wall}
    names = list(dict.fromkeys(name for found in chosen.values() for name in found))
    rows = []
    for key, found in chosen.items():
        tuned = found["tuned"]
        values = {name: (s.us if wall else s.gbps)[-1] for name, s in found.items()}
        row = [*key, *(figure(values[name]) if name in values else "" for name in names)]
        row.append(f"{found['torch'].us[-1] / tuned.us[-1]:.2f}×")
        ceiling = recording.ceiling(tuned.ceiling)
        rows.append([*row, f"{tuned.gbps[-1] / ceiling:.1%}"] if ceiling else row)
    header = ["op", "case", "dtype", *names, "tuned ÷ torch"]
    return header if wall else [*header, "of ceiling"], rows
