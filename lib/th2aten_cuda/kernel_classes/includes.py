"""Makes the files that a kernel includes a part of its identity, so that an edit rebuilds it.

Our caches and CuPy's know a kernel by its text and its options. So one more option holds a hash of
those files. NVRTC cannot list what it reads, so the C++ compiler's preprocessor is asked.
"""

import hashlib
import re
from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

from th2aten_cuda.cpu.toolchain import compiler
from th2aten_cuda.kernel_classes.spec import KernelSpec

LIST_FILES = ("-MM", "-MG", "-nostdinc", "-x", "c++")  # and go on past one that is missing
ON_THE_CPU = ("-D__CUDA_ARCH__=900",)
ON_A_GPU = (*ON_THE_CPU, "-D__CUDACC__", "-D__CUDACC_RTC__")
LONG_FORMS = {"--include-path": "-I", "--define-macro": "-D", "--pre-include": "-include"}

# For each kernel, a hash of each file as it was last seen.
_seen: dict[KernelSpec, dict[Path, str]] = {}


def with_includes(spec: KernelSpec) -> KernelSpec:
    """`spec` for the present state of its files. It is `spec` itself if it includes none."""
    files = _seen.get(spec)
    if files is None or any(_hash(file) != known for file, known in files.items()):
        files = _seen[spec] = {file: _hash(file) for file in _included(spec)}
    if not any(files.values()):
        return spec
    digest = hashlib.sha256(repr(files).encode()).hexdigest()[:16]
    return spec._replace(options=(*spec.options, f"-DTH2ATEN_INCLUDES=0x{digest}"))


def _hash(file: Path) -> str:
    try:
        return hashlib.sha256(file.read_bytes()).hexdigest()
    except OSError:  # it is missing, which the compiler will say
        return ""


def _included(spec: KernelSpec) -> list[Path]:
    """On either device. The system's headers and CUDA's are left out."""
    code, flags = "\n".join(text for _, text in spec.texts), _preprocessor_flags(spec.options)
    if not re.search(r"#\s*include", code) and "-include" not in flags:
        return []
    names = set()
    for macros in (ON_THE_CPU, ON_A_GPU):
        rule = compiler().run(*LIST_FILES, *macros, *flags, "-", code=code).stdout
        names.update(re.findall(r"(?:\\ |\S)+", rule.partition(": ")[2].replace("\\\n", " ")))
    paths = (re.sub(r"\\([ #])|\$(\$)", r"\1\2", name) for name in sorted(names))  # make's escapes
    listed = [Path(path) for path in paths if not path.endswith("-stdin.cpp")]  # zig's own input
    found = [path for path in listed if path.exists()]
    # A missing one is watched wherever it could appear.
    folders = [Path(), *(path.parent for path in found)]
    folders += [Path(value) for flag, value in pairwise(flags) if flag == "-I"]
    return found + [folder / path for path in listed if path not in found for folder in folders]


def _preprocessor_flags(options: Sequence[str]) -> list[str]:
    """Those of NVRTC's options that decide what is included, as a C++ compiler spells them."""
    names = "|".join([*LONG_FORMS, *LONG_FORMS.values()])
    found = re.findall(rf"(?m)^({names})[=\s]*(.+)", "\n".join(options))
    return [part for name, value in found for part in (LONG_FORMS.get(name, name), value)]
