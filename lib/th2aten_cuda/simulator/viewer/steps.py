"""Lays a block's threads side by side, so that they go through the source a line at a time.

The simulator runs one thread until it must wait, and then the next. Here each thread's events are
cut into *runs*, one for each time that it passes a line. In each step, the threads that are
furthest behind take their next run together. No step crosses a barrier or a shuffle.
"""

import numpy as np

from th2aten_cuda.cpu.access_log import BARRIER

DONE = np.iinfo(np.int64).max


def number_steps(events: np.ndarray, places: list[tuple[str, int]]) -> None:
    """Fill in each event's `step`. The numbers run on from one block to the next."""
    ranks = {place: k for k, place in enumerate(sorted(set(places)))}
    line_of_site, count = np.array([ranks[place] for place in places]), 0
    for block in np.unique(events["block"]):
        (own,) = np.nonzero(events["block"] == block)
        events["step"][own] = count + _steps(events[own], line_of_site)
        count = events["step"][own].max() + 1


def _steps(events: np.ndarray, line_of_site: np.ndarray) -> np.ndarray:
    is_barrier = events["kind"] == BARRIER
    # Barriers go as a thread of their own, between the phases that they part.
    phase = 2 * np.cumsum(is_barrier) - is_barrier
    thread = np.where(is_barrier, -1, events["thread"])
    progress = phase << 40 | events["round"].astype(np.int64) << 20 | line_of_site[events["site"]]

    order = np.argsort(thread, kind="stable")
    thread, progress, site, kind = (
        thread[order],
        progress[order],
        *(events[name][order] for name in ("site", "kind")),
    )
    repeats = (np.diff(site) == 0) & (np.diff(kind) == 0)
    goes_back = ((np.diff(site) < 0) | repeats) & ~events["continues"][order][1:]
    begins = np.r_[True, (np.diff(thread) != 0) | (np.diff(progress) != 0) | goes_back]

    steps = np.empty(len(events), np.int32)
    steps[order] = _merged(thread[begins], progress[begins])[np.cumsum(begins) - 1]
    return steps


def _merged(thread: np.ndarray, progress: np.ndarray) -> np.ndarray:
    """The step of each run. A thread's runs are together, and in order."""
    is_last = np.r_[np.diff(thread) != 0, True]
    following = np.where(is_last, DONE, np.roll(progress, -1))
    (at,) = np.nonzero(np.roll(is_last, 1))
    heads, steps, step = progress[at], np.empty(len(thread), np.int32), 0
    while (least := heads.min()) != DONE:
        moving = heads == least
        runs = at[moving]
        steps[runs], heads[moving], at[moving] = step, following[runs], runs + 1
        step += 1
    return steps
