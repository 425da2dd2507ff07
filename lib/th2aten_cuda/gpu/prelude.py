"""The headers with which NVRTC takes what nvcc takes: include/, and cuda/include/ for std::."""

import hashlib
import importlib.util
import re
from collections.abc import Collection, Mapping
from functools import cache
from pathlib import Path

from th2aten_cuda.cache import cached
from th2aten_cuda.files import GPU_HEADERS, STD_HEADERS

PRELUDE = GPU_HEADERS / "th2aten_prelude.h"
DEFINITION = re.compile(r"(?m)^(?:#define (?!TH2ATEN_)(\w+).*|using (\w+) = [^;]*;)$")


@cache
def names() -> frozenset[str]:
    """The prelude's types and macros."""
    return frozenset(map("".join, DEFINITION.findall(PRELUDE.read_text(encoding="utf-8"))))


@cache
def digest() -> str:
    """Of all the headers. A cache of compiled kernels knows their text and options, not files."""
    files = sorted([*GPU_HEADERS.rglob("*"), *STD_HEADERS.rglob("*")])
    return hashlib.sha256(b"".join(f.read_bytes() for f in files if f.is_file())).hexdigest()[:16]


def options(without: Collection[str] = ()) -> tuple[str, ...]:
    """NVRTC's options for these headers, `without` some names. The last names the prelude."""
    folders = (f"-I{folder}" for folder in (GPU_HEADERS, STD_HEADERS, *tritons_cuda()))
    return *folders, f"-DTH2ATEN_HEADERS=0x{digest()}", f"--pre-include={_file(without).as_posix()}"


@cache
def tritons_cuda() -> list[Path]:
    """The folder of CUDA's files that Triton brings, if it is there. include/crt/mma.h needs it."""
    triton = importlib.util.find_spec("triton")
    return [Path(triton.origin).parent / "backends" / "nvidia"] if triton and triton.origin else []


def _file(without: Collection[str]) -> Path:
    if not without:
        return PRELUDE
    text = DEFINITION.sub(
        lambda line: "" if (line[1] or line[2]) in without else line[0],
        PRELUDE.read_text(encoding="utf-8").replace("../../cuda/include", STD_HEADERS.as_posix()),
    )
    return cached(text, ".h", lambda path: path.write_text(text, encoding="utf-8"))


def as_one_text(texts: Mapping[str, str]) -> str:
    """A kernel's strings, arranged so that NVRTC sees what they declare. It need not compile."""
    inside = "\n;".join(texts.get(label, "") for label in ("loop_prep", "operation"))
    return texts.get("code") or f"{texts.get('preamble', '')}\nvoid _body() {{ {inside}\n; }}"


def with_our_cub(code: str) -> str:
    """NVRTC cannot read <cub/cub.cuh>, which has host code, and CuPy's folder comes before ours."""
    return re.sub(r'(?m)^([ \t]*#[ \t]*include[ \t]*[<"]cub/)cub(?=\.cuh)', r"\1all", code)
