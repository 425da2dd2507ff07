"""The part of a scene that fits in an output, as plain data for viewer.js and still.py."""

import math
from typing import Any

import numpy as np

from th2aten_cuda.cpu.access_log import BARRIER, SHUFFLE
from th2aten_cuda.cpu.faults.context import position
from th2aten_cuda.cpu.job import ATOMIC, READ
from th2aten_cuda.simulator.viewer.arrays import KernelArray, as_text
from th2aten_cuda.simulator.viewer.scene import Scene

MAX_EVENTS, MAX_CELLS = 2**19, 2**12  # cells: of an array that is shown whole
ROW = 16  # elements, of an array that is no matrix
MAX_LINES, NEAR_LINES, MAX_COLUMNS = 120, 4, 240  # of the source


def excerpt(scene: Scene, shrink: int) -> dict[str, Any]:
    """With at most one in `shrink` of the events: those of the steps nearest to the opening."""
    kept = _nearest(scene, min(len(scene.events), MAX_EVENTS) // shrink)
    events = scene.events[kept]
    numbers, first, step_of = np.unique(events["step"], return_index=True, return_inverse=True)
    places = [scene.rerun.places[site] for site in events["site"][first].tolist()]
    lines = _lines(scene, set(places))
    line_at = {(label, number): k for k, (label, number, _) in enumerate(lines)}
    values = _texts(scene, events)
    at = {event: int(np.searchsorted(kept, event)) for event in {*scene.sides, scene.opening or 0}}
    marked = [finding.element for finding in scene.findings if finding.element]
    return {
        "title": scene.launch.title,
        "grid": scene.launch.grid,
        "block": scene.launch.block,
        "notes": _notes(scene, numbers, len(kept)),
        "findings": [finding._asdict() for finding in scene.findings],
        "lines": lines,
        "steps": {
            "line": [line_at.get(place, -1) for place in places],
            "block": events["block"][first].tolist(),
            "barrier": (events["kind"][first] == BARRIER).astype(int).tolist(),
        },
        "events": {
            "step": step_of,
            **{name: events[name] for name in ("thread", "kind", "array", "offset")},
            "value": values,
        },
        "arrays": [
            _array(scene, k, kept, [e.offset for e in marked if e.array == k], MAX_CELLS // shrink)
            for k in range(len(scene.arrays))
        ],
        "sides": [at[side] for side in scene.sides],
        "opening": None if scene.opening is None else at[scene.opening],
        "selected": scene.selected,
    }


def _nearest(scene: Scene, count: int) -> np.ndarray:
    """The events of whole steps if there is room for one, and always those of the fault."""
    events = scene.events
    if count >= len(events):
        return np.arange(len(events))
    opening = events[scene.opening or 0]
    distance = abs(events["step"] - opening["step"])
    is_kept = distance < np.partition(distance, count)[count]
    if not is_kept.any():
        threads = abs(events["thread"] - opening["thread"])
        is_kept[np.lexsort((threads, distance))[:count]] = True
    is_kept[[*scene.sides, scene.opening or 0]] = True
    return np.flatnonzero(is_kept)


def _notes(scene: Scene, steps: np.ndarray, events: int) -> list[str]:
    notes, grid = [], scene.launch.grid
    if not scene.is_whole and math.prod(grid) > 1:
        shown = " and ".join(position(block, grid) for block in sorted(set(scene.blocks)))
        notes.append(f"Of {math.prod(grid):,} blocks, this shows block {shown}.")
        notes.append("For another, use view(block=...).")
    if events < len(scene.events):
        notes.append(
            f"There is room for {len(steps):,} of its {scene.events['step'].max() + 1:,} steps. "
            "history() and follow() have them all."
        )
    if scene.is_cut:
        notes.append("It makes too many accesses, so the later ones are missing.")
    if scene.rerun.replay.stopped:
        notes.append('The launch stopped at the fault; simulate(faults="record") goes on.')
    return notes


def _lines(scene: Scene, used: set[tuple[str, int]]) -> list[tuple[str, int, str]]:
    """A short text whole, and of a long one the lines near those that are used."""
    written = scene.launch.written_lines
    labels = {label for label, _ in used} or {"code", "operation"}
    lines = sorted(place for place, text in written.items() if place[0] in labels and text.strip())
    for reach in NEAR_LINES, 0:
        if len(lines) > MAX_LINES:
            near = {(label, n + k) for label, n in used for k in range(-reach, reach + 1)}
            lines = [place for place in lines if place in near]
    return [(*place, written[place].expandtabs(4).rstrip()[:MAX_COLUMNS]) for place in lines]


def _texts(scene: Scene, events: np.ndarray) -> list[str]:
    """Each event's value. Most are repeats, so each is worded once."""
    order = np.lexsort((events["bits"], events["array"], events["has_value"]))
    keys = events[["bits", "array", "has_value"]][order]
    is_new = np.r_[True, keys[1:] != keys[:-1]][: len(events)]
    distinct = np.array([*map(as_text, scene.rerun.values(events[order[is_new]]))], object)
    texts = np.empty(len(events), object)
    texts[order] = distinct[np.cumsum(is_new) - 1]
    texts[events["kind"] > SHUFFLE] = ""
    return texts.tolist()


def _array(
    scene: Scene, k: int, kept: np.ndarray, marked: list[int], room: int
) -> dict[str, Any] | None:
    """Its `cells` are the offsets of the elements to draw: all, or else those that matter."""
    array, own = scene.arrays[k], scene.events[kept[scene.events["array"][kept] == k]]
    contents = scene.contents[k] if k < len(scene.contents) else None
    if not (contents or len(own) or marked):
        return None
    if array.count <= room:
        extra = [np.arange(array.low, array.low + array.count)]
    else:
        extra = [contents.missed[: room // 16], contents.wrong[: room // 16]] if contents else []
    cells = np.unique(np.concatenate([own["offset"], np.array(marked, np.int64), *extra]))
    is_matrix = array.is_dense and len(array.shape) > 1 and 1 < array.shape[-1] < array.count
    data: dict[str, Any] = {
        "name": array.name,
        "space": "shared" if array.region.space == "shared" else "global",
        "type": str(array.dtype or "type guessed"),
        "shape": array.shape if array.is_dense else (array.count,),
        "strided": not array.is_dense,
        "low": array.low,
        "count": array.count,
        "matrix": is_matrix,
        "width": array.shape[-1] if is_matrix else ROW,
        "cells": cells,
        "start": _start(scene, k, cells, kept),
    }
    if contents:
        is_shown = np.isin(contents.wrong, cells)
        wanted = map(as_text, contents.wanted[is_shown])
        data["wanted"] = list(zip(contents.wrong[is_shown].tolist(), wanted, strict=True))
        data["missed"] = contents.missed[np.isin(contents.missed, cells)]
        data["writers"] = _at(contents.writers, array, cells)
    return data


def _at(memory: np.ndarray, array: KernelArray, cells: np.ndarray) -> np.ndarray:
    """0 for a cell outside the array."""
    inside = (cells >= array.low) & (cells < array.low + array.count)
    found = np.zeros(len(cells), memory.dtype)
    found[inside] = memory[cells[inside] - array.low]
    return found


def _start(scene: Scene, k: int, cells: np.ndarray, kept: np.ndarray) -> list[str]:
    """What each cell holds before the first step, or "" if that is not known.

    An element that is left to a block which is not shown has its last value from the start.
    """
    array, events = scene.arrays[k], scene.events
    texts = dict.fromkeys(cells.tolist(), "")
    is_own = (events["array"] == k) & np.isin(events["offset"], cells)
    if k < len(scene.contents) and array.item in (1, 2, 4, 8):
        contents = scene.contents[k]
        blocks = (_at(contents.writers, array, cells) - 1) // scene.rerun.threads
        is_left = ~np.isin(blocks, scene.blocks) & (not scene.is_whole)
        before, after = (_at(bits, array, cells) for bits in (contents.before, contents.after))
        is_left &= ~np.isin(cells, events["offset"][is_own])
        is_known = (cells >= array.low) & (cells < array.low + array.count)
        if contents.is_only_written:  # what it held is most likely garbage
            is_known &= is_left & (blocks >= 0)
        numbers = array.numbers(np.where(is_left, after, before)[is_known])
        texts |= zip(cells[is_known].tolist(), map(as_text, numbers), strict=True)
    if not len(kept):
        return list(texts.values())
    first = events[kept[events["step"][kept].argmin()]]
    if array.region.space == "shared":
        is_own &= events["block"] == first["block"]
    else:  # earlier blocks may have changed it
        own = events[is_own]
        own = own[np.unique(own["offset"], return_index=True)[1]]
        reads = own[own["kind"] == READ]
        texts |= zip(reads["offset"].tolist(), _texts(scene, reads), strict=True)
        if not scene.is_whole and min(scene.blocks):
            texts |= dict.fromkeys(own["offset"][own["kind"] == ATOMIC].tolist(), "")
    earlier = events[is_own & (events["step"] < first["step"]) & (events["kind"] != READ)]
    texts |= zip(earlier["offset"].tolist(), _texts(scene, earlier), strict=True)
    return list(texts.values())
