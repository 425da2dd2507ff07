"""`ta.estimate` beside the cards. In tests/, `python -m workloads.accuracy` updates the docs."""

import itertools
import json
import re
import statistics
import sys
import time
from functools import cache
from pathlib import Path
from typing import NamedTuple

import th2aten as ta
from corpus.record import METRICS
from th2aten_cuda.estimator import model
from th2aten_cuda.simulator.counters import Counters
from workloads import CASES, HELD_OUT

PAGE = Path(__file__).parents[2] / "docs" / "simulator.md"
CARDS = "H100", "H200"
RECORDED = {
    card: json.loads(path.read_text(encoding="utf-8"))
    for card in CARDS
    if (path := Path(__file__).with_name(f"{card.lower()}.json")).exists()
}


class Outcome(NamedTuple):
    us: dict[str, float]  # by card
    same_resources: bool  # as Nsight Compute saw on the H100
    counters_error: float
    seconds: float


def measured(name, card):
    return RECORDED[card]["cases"][name]["us"]


def _estimate_and_counters(call, card):
    counters, real = [], model.of_launch

    def of_launch(source, sample, *more):
        counters.append(Counters(source, sample.counts))
        return real(source, sample, *more)

    model.of_launch = of_launch
    try:
        return ta.estimate(call, card), counters
    finally:
        model.of_launch = real


@cache
def outcome(name):
    call = CASES[name].prepare("cpu")
    guess, counters = _estimate_and_counters(call, "H100")
    began = time.process_time()
    us = {"H100": guess.us, "H200": ta.estimate(call, "H200").us}
    seconds, same, errors = time.process_time() - began, True, [0]
    profiled = RECORDED["H100"]["cases"][name]["launches"]
    for launch, counted, seen in zip(guess.launches, counters, profiled, strict=False):
        blocks = min(count for key, count in seen.items() if key.startswith("blocks_by"))
        warps = blocks * -(-launch.block[0] * launch.block[1] * launch.block[2] // 32)
        registers = max(launch.registers, 16)  # Nsight Compute gives no count below that
        same &= (registers, launch.occupancy) == (seen["registers"], warps / 64)
        for key in METRICS.keys() - {"instructions"}:
            first, _, what = key.partition("_")
            ours = (
                counted.total(what, memory=first)
                if first == "shared"
                else counted.total(what, first)
            )
            errors.append(abs(ours - seen[key]) / max(seen[key], 1))
    return Outcome(us, same, max(errors), seconds)


def ratio(name, card):
    return outcome(name).us[card] / measured(name, card)


def rivals(names, card):
    """Pairs of versions of a job, with one among `names`, of which the second takes 30% longer."""
    for a, b in itertools.permutations(CASES, 2):
        is_pair = CASES[a].job == CASES[b].job and (a in names or b in names)
        if is_pair and measured(b, card) >= 1.3 * measured(a, card):
            yield a, b


def score(names, card):
    ratios, pairs = [ratio(name, card) for name in names], list(rivals(names, card))
    right = sum(outcome(a).us[card] < outcome(b).us[card] for a, b in pairs)
    profiled = [outcome(name) for name in names] if card == "H100" else []
    return {
        "Cases": len(names),
        "Within 25%": sum(abs(r - 1) <= 0.25 for r in ratios),
        "Within a factor of two": sum(0.5 <= r <= 2 for r in ratios),
        "Mean error": f"{statistics.fmean(abs(r - 1) for r in ratios):.0%}",
        "The faster of two versions picked": f"{right} of {len(pairs)}",
        "Registers and occupancy equal": sum(x.same_resources for x in profiled) or "",
        "Counters within 1%, from the sample": sum(x.counters_error <= 0.01 for x in profiled)
        or "",
    }


def figures():
    sets = {"shaped it": sorted(CASES.keys() - HELD_OUT), "held out": sorted(HELD_OUT)}
    columns = {
        f"{card}, {what}": score(names, card) for card in RECORDED for what, names in sets.items()
    }
    lines = [f"| | {' | '.join(columns)} |", "|---|" + "--:|" * len(columns)]
    for mark in next(iter(columns.values())):
        lines.append(f"| {mark} | {' | '.join(str(column[mark]) for column in columns.values())} |")
    lines += ["", "Estimate over measured, where it is off by more than 25% († is held out):", ""]
    for card, recording in RECORDED.items():
        off = [k for k in CASES if not abs(ratio(k, card) - 1) <= 0.25]
        misses = ", ".join(f"`{k}`{'†' * (k in HELD_OUT)} {ratio(k, card):.2f}" for k in off)
        lines.append(
            f"- {recording['about']['card']}, {recording['about']['date']}: {misses or 'none'}."
        )
    return "\n".join(lines)


if __name__ == "__main__":
    text = figures()
    seconds = [outcome(name).seconds for name in CASES]
    print(text, file=sys.stderr)
    print(
        f"Seconds: median {statistics.median(seconds):.1f}, most {max(seconds):.1f}",
        file=sys.stderr,
    )
    pattern = r"(?s)(?<=<!-- workloads -->\n).*?(?=<!-- end -->)"
    page = re.sub(pattern, lambda _: text + "\n", PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8", newline="\n")
