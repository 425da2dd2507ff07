"""The types of a kernel's parameters, as the compiler sees them (cuda/signature.cuh)."""

import re
from typing import NamedTuple

import ml_dtypes
import numpy as np

from th2aten_cuda.source import source, without_comments

BEFORE = source("signature.cuh")  # ahead of the user's macros
AFTER = """
#undef FLOAT
#undef BFLOAT
#ifdef __CUDA_FP16_TYPES_EXIST__
namespace th2aten_signature { TH2ATEN_ITEM(__half, FLOAT, 2) TH2ATEN_ITEM(__half2, FLOAT, 2) }
#endif
#ifdef __CUDA_BF16_TYPES_EXIST__
namespace th2aten_signature {
TH2ATEN_ITEM(__nv_bfloat16, BFLOAT, 2) TH2ATEN_ITEM(__nv_bfloat162, BFLOAT, 2)
}
#endif
"""


class ParameterType(NamedTuple):
    """For a pointer, the fields after `pointer` describe what it points at."""

    pointer: bool
    const: bool
    item: np.dtype | None  # float32 for a float and for a float4; None for other structs
    alignment: int
    size: int  # 0 for void


def probe(kernel: str) -> str:
    """The name of a function whose symbol spells out the kernel's parameters."""
    return f"th2aten_signature::th2aten_parameters<decltype(th2aten_signature::of(&::{kernel}))>"


def variable_probe(c_type: str) -> str:
    """The name of a function whose parameters tell a type's element, its size and extents."""
    return f"th2aten_signature::th2aten_variable<{c_type}>::th2aten_shape"


def bare_name(kernel: str) -> str:
    """`k` from `outer::k<float, 16>`."""
    return kernel.partition("<")[0].rpartition("::")[2].strip()


def codes(symbols: str) -> list[int]:
    """The numbers in that symbol, which is somewhere in this text."""
    symbol = re.findall(r"th2aten_parameters\w+", symbols)[0]
    return [int(code) for code in re.findall(r"Lx(\d+)E", symbol)]


def decode(code: int) -> ParameterType:
    kind, size = code & 15, code >> 6 & 63
    item = (
        np.dtype(ml_dtypes.bfloat16 if kind == 6 else f"{' iufbc'[kind]}{size}") if kind else None
    )
    return ParameterType(bool(code & 16), bool(code & 32), item, code >> 12 & 4095, code >> 24)


def declared_kernels(code: str) -> dict[str, list[str]]:
    """The names of each kernel's parameters, by the kernel's name. A macro can hide them.

    The compiler tells types but not names, so those are read from the text. They are for messages.
    """
    bare = re.sub(r"__launch_bounds__\s*\([^)]*\)", "", without_comments(code))
    return {
        kernel: re.findall(r"(\w+)\s*(?:\[[^,]*)?(?:,|$)", re.sub("<.*?>", "", listed))
        for kernel, listed in re.findall(r"__global__[^{;(]*\b(\w+)\s*\(([^)]*)\)", bare)
    }
