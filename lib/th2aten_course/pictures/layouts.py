"""Views of a storage, and the four steps of TensorIterator. They draw what they are given."""

import itertools
import math
from collections.abc import Mapping, Sequence

import matplotlib.pyplot as plt
import numpy as np
import torch
from matplotlib.axes import Axes
from matplotlib.patches import Rectangle

from th2aten_course.threads import BLOCK_COLOURS
from th2aten_cuda.arrays.dtypes import dtype_name

Sizes = tuple[int, ...]


def _canvas(width: float, height: float, title: str) -> Axes:
    """Axes without a frame, measured in boxes from the top left."""
    _, ax = plt.subplots(figsize=(8.5, 0.5 + 8.3 * height / width), layout="constrained")
    ax.set(xlim=(-0.1, width), ylim=(height, 0), title=title)
    ax.set_axis_off()
    return ax


def _box(ax: Axes, x: float, y: float, text: object, colour: str, width: float = 1) -> None:
    ax.add_patch(Rectangle((x, y), width, 1, facecolor=colour, edgecolor="white", lw=1.5))
    ax.text(x + width / 2, y + 0.53, str(text), ha="center", va="center", size=9)


def _places(ax: Axes, x: float, y: float, places: np.ndarray, colours: np.ndarray | int) -> None:
    """A matrix of boxes, each holding an element's place in the storage."""
    colours = np.broadcast_to(colours, places.shape)
    for at, place in np.ndenumerate(places):
        _box(ax, x + at[1], y + at[0], place, BLOCK_COLOURS[colours[at] % len(BLOCK_COLOURS)])


def _offsets(shape: Sizes, strides: Sizes) -> np.ndarray:
    return np.tensordot(strides, np.indices(shape), 1)


def views(tensors: Mapping[str, torch.Tensor], title: str) -> None:
    """Views of a storage, each a matrix. The first covers it all, and its rows set the colours."""
    base = next(iter(tensors.values()))
    tallest = max(len(view) for view in tensors.values())
    ax = _canvas(max(5.2 * len(tensors), base.numel(), 20), 5.4 + tallest, title)
    ax.text(0, 0.7, "the storage", size=10, weight="bold")
    places = np.arange(base.numel())[None]
    _places(ax, 0, 0.9, places, places // base.shape[1])
    for k, (name, view) in enumerate(tensors.items()):
        shape, strides, offset = tuple(view.shape), view.stride(), view.storage_offset()
        ax.text(5.2 * k, 3, name, size=10, weight="bold", family="monospace")
        ax.text(5.2 * k, 3.2, f"sizes {shape}\nstrides {strides}\noffset {offset}", va="top")
        places = int(offset) + _offsets(shape, strides)
        _places(ax, 5.2 * k, 5, places, places // base.shape[1])


def broadcast(rows: Mapping[str, tuple[Sizes, Sizes]], title: str) -> None:
    """For each (sizes, strides), of three dimensions, every element's place, plane by plane."""
    heights = [shape[1] + 0.6 for shape, _ in rows.values()]
    pitch = max(shape[2] for shape, _ in rows.values()) + 0.5
    ax = _canvas(
        6.5 + pitch * max(shape[0] for shape, _ in rows.values()), sum(heights) + 0.8, title
    )
    tops = itertools.accumulate(heights, initial=0.4)
    for top, (name, (shape, strides)) in zip(tops, rows.items(), strict=False):
        ax.text(0, top + 0.35, name, size=10, weight="bold")
        ax.text(0, top + 0.95, f"sizes {shape}, strides {strides}", size=9)
        for k, plane in enumerate(_offsets(shape, strides)):
            _places(ax, 6.5 + k * pitch, top, plane, k)
    ax.text(6.5, sum(heights) + 0.45, "Each box holds a place in its tensor's storage.", size=8)


def promotion(common: Mapping[tuple[torch.dtype, torch.dtype], torch.dtype], title: str) -> None:
    """The table of the common dtype of each pair."""
    dtypes = list(dict.fromkeys(a for a, _ in common))
    ax = _canvas(3 * len(dtypes) + 3, len(dtypes) + 2.2, title)
    for k, dtype in enumerate(dtypes, 1):
        _box(ax, 3 * k, 0.2, dtype_name(dtype), "#DDDDDD", 3)
        _box(ax, 0, k + 0.2, dtype_name(dtype), "#DDDDDD", 3)
    for (a, b), result in common.items():
        colour = BLOCK_COLOURS[1] if result not in (a, b) else "#DCE9F6"
        _box(ax, 3 * dtypes.index(b) + 3, dtypes.index(a) + 1.2, dtype_name(result), colour, 3)
    ax.text(3, len(dtypes) + 1.9, "Yellow: the result has neither operand's dtype.", size=8)


def visits(orders: Mapping[str, Sequence[int]], title: str) -> None:
    """For each order of the loops, the places that it visits, one after another."""
    figure, axes = plt.subplots(
        1, len(orders), figsize=(8.5, 3.2), sharey=True, squeeze=False, layout="constrained"
    )
    for ax, (name, places) in zip(axes[0], orders.items(), strict=True):
        ax.plot(places, "o-", color="#0072B2", ms=4, lw=1)
        ax.set_xlabel("step of the loop (on a GPU, the thread)")
        ax.set_title(name, size=10)
        ax.spines[["top", "right"]].set_visible(False)
    axes[0, 0].set_ylabel("place in the storage")
    figure.suptitle(title, x=0.01, ha="left", size=11)


def loops(nests: Mapping[str, Sizes], title: str) -> None:
    """Nested loops, the outermost on top: a box for each iteration, with its counter.

    Each is given as its sizes, the innermost first.
    """
    count = max(math.prod(sizes) for sizes in nests.values())
    heights = [len(sizes) + 1.5 for sizes in nests.values()]
    ax = _canvas(count + 3.5, sum(heights), title)
    tops = itertools.accumulate(heights, initial=1.2)
    for top, (name, sizes) in zip(tops, nests.items(), strict=False):
        ax.text(0, top - 0.25, name, size=10, weight="bold")
        boxes = 1
        for depth, size in enumerate(reversed(sizes)):
            boxes *= size
            colour = BLOCK_COLOURS[(len(sizes) - 1 - depth) % len(BLOCK_COLOURS)]
            ax.text(count + 0.3, top + depth + 0.53, f"loop of {size}", va="center", size=9)
            for box in range(boxes):
                _box(ax, box * count / boxes, top + depth, box % size, colour, count / boxes)
