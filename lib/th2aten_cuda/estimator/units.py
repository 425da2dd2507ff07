"""Which unit of an SM runs each instruction, for how long, and how many flops that makes."""

import ctypes
import re
from collections.abc import Sequence
from enum import IntEnum

from th2aten_cuda.estimator.card import Card
from th2aten_cuda.estimator.native_library import Cost
from th2aten_cuda.estimator.source import Operation

# As in native/sm.h.
Unit = IntEnum(
    "Unit",
    """ISSUE FLOAT32 FLOAT16 FLOAT64 INTEGER MULTIPLY SPECIAL TENSOR
    L1 CONSTANTS BARRIERS FROM_L2 TO_L2""",
    start=0,
)
SCHEDULERS = 4  # each has its own of the units before L1
MIXED_ISSUE = 1.2  # cycles. Only float32 arithmetic keeps up a rate of one instruction a cycle

# The first pattern that fits a mnemonic gives its kind, its unit, and the Card's rate for it.
KINDS = (
    (r"[HIBD]MMA", "tensor cores", Unit.TENSOR, "tensor_flops_per_ns"),
    (r"FFMA|FMUL|FADD", "float32", Unit.FLOAT32, "float32_per_ns"),
    (r"HFMA2.MMA", "float16", Unit.TENSOR, "float16_per_ns"),
    (r"H(FMA|MUL|ADD)2", "float16", Unit.FLOAT16, "float16_per_ns"),
    (r"D(FMA|MUL|ADD|SETP|MNMX)", "float64", Unit.FLOAT64, "float64_per_ns"),
    (r"MUFU|FCHK", "special functions", Unit.SPECIAL, "special_per_ns"),
    (r"(F2F|F2I|I2F|FRND|POPC|FLO|BREV)\b", "conversions", Unit.SPECIAL, "conversion_per_ns"),
    (r"IMAD.(WIDE|HI)", "integer", Unit.MULTIPLY, "wide_multiply_per_ns"),
    (r"IMAD|IDP|VIADD\b", "integer", Unit.MULTIPLY, "multiply_per_ns"),
    (r"LDS|STS|ATOMS", "shared memory", Unit.L1, "passes_per_ns"),
    (r"LDL|STL", "local memory", Unit.L1, "l1_requests_per_ns"),
    (r"LDC", "constant memory", Unit.CONSTANTS, "passes_per_ns"),
    (r"LD|ST|ATOM|REDG?\b", "global memory", Unit.L1, "l1_requests_per_ns"),
    (r"SHFL|MATCH|REDUX|MOVM", "shuffles", Unit.L1, "shuffles_per_ns"),
    (r"BAR", "barriers", Unit.BARRIERS, "barriers_per_ns"),
    (r"U|S2|R2UR|B(RA|RX|SSY|SYNC|REAK)|CALL|RET|EXIT|NOP|WARPSYNC|YIELD", "other", Unit.ISSUE, ""),
    (r"F|H", "float32", Unit.INTEGER, "integer_per_ns"),
    (r"", "integer", Unit.INTEGER, "integer_per_ns"),
)
FLOPS = {"FFMA": 2, "FMUL": 1, "FADD": 1, "DFMA": 2, "DMUL": 1, "DADD": 1}  # for each lane
FLOPS |= {"HFMA2": 4, "HMUL2": 2, "HADD2": 2}


def kind_of(mnemonic: str) -> tuple[str, Unit, str]:
    return next(row[1:] for row in KINDS if re.match(row[0], mnemonic))


def flops_of(mnemonic: str) -> float:
    """For each lane that runs it. HADD2.F32 only converts."""
    name, _, suffixes = mnemonic.partition(".")
    if name.endswith("MMA"):
        rows, columns, depth = map(int, re.findall(r"^(16|8)x?(8)x?(\d+)", suffixes)[0])
        return 2 * rows * columns * depth / 32
    return 0 if "F32" in suffixes or "MOV" in suffixes else FLOPS.get(name, 0)


def costs(operations: Sequence[Operation], card: Card) -> ctypes.Array[Cost]:
    cycle = 1 / card.ghz
    latencies = {
        **dict.fromkeys(("special functions", "conversions"), card.special_ns),
        **{"float64": card.float64_ns, "shuffles": card.shuffle_ns, "barriers": card.barrier_ns},
    }
    by_mnemonic = {}
    for mnemonic in {op.mnemonic for op in operations}:
        kind, unit, rate = kind_of(mnemonic)
        busy = 1 / getattr(card, rate) if rate else 0
        busy *= SCHEDULERS if unit < Unit.L1 else 1
        if kind == "tensor cores":  # TF32 goes at half the rate, and 8-bit integers at twice
            busy *= 32 * flops_of(mnemonic) * (2 if "TF32" in mnemonic else 1)
            busy *= {"I": 0.5, "D": 16}.get(mnemonic[0], 1)
        if kind == "float16":  # the rate is that of two units together
            busy *= 2
        if mnemonic.startswith("MEMBAR"):
            latencies[kind := mnemonic] = card.l2_ns
        issue = cycle * (1 if unit == Unit.FLOAT32 else MIXED_ISSUE)
        by_mnemonic[mnemonic] = unit, issue, busy, latencies.get(kind, card.shared_ns)
    found = (Cost * len(operations))()
    for k, op in enumerate(operations):
        unit, issue, busy, latency = by_mnemonic[op.mnemonic]
        found[k] = Cost(
            unit, op.writes, op.reads, op.issue * issue, op.stall * cycle, busy, latency
        )
    return found
