"""A launch's kernel as a GPU would get it: PTX, machine code (SASS) and resources. Needs no GPU."""

import base64
import re
import subprocess
from functools import cache
from pathlib import Path
from typing import NamedTuple

from th2aten_cuda.cache import cached
from th2aten_cuda.gpu import limits
from th2aten_cuda.gpu.prelude import tritons_cuda
from th2aten_cuda.gpu.trial_build import trial_build
from th2aten_cuda.launch import Launch

NO_NVRTC = "NVRTC is missing. It comes with CuPy, on Linux and Windows"
NO_NVDISASM = "nvdisasm is missing. Run `pip install nvidia-cuda-nvdisasm`"


class NoMachineCode(RuntimeError):
    """Its message says why."""


class MachineCode(NamedTuple):
    symbol: str
    ptx: str
    log: str  # of `ptxas -v`
    cubin: str  # in base64

    @property
    def resources(self) -> limits.Resources:
        return limits.resources(self.log, self.ptx, self.symbol)

    @property
    def parameters(self) -> list[tuple[int, int]]:
        """The size and the alignment of each."""
        head = self.ptx.partition(f".entry {self.symbol}(")[2].partition(")")[0]
        found = re.findall(r"\.param (?:\.align (\d+) )?\.[a-z](\d+) [^,\[]*(?:\[(\d+)\])?", head)
        return [(int(bits) // 8 * int(n or 1), int(at or int(bits) // 8)) for at, bits, n in found]

    def disassembly(self) -> str:
        """Of the whole file, with each instruction's encoding and source lines."""
        return _disassembly(self.cubin)


def machine_code(launch: Launch, arch: int = 90) -> MachineCode:
    """Raises NoMachineCode if NVRTC is missing, or cannot read this kernel."""
    if not (build := trial_build(launch, arch, exactly=True)):
        raise NoMachineCode(NO_NVRTC)
    if not build.compiled:
        first = re.search(r"error.*", build.log)
        raise NoMachineCode(f"NVRTC cannot compile it ({first[0] if first else 'no reason given'})")
    return MachineCode(build.symbol, build.ptx, build.log, build.cubin)


def has_cupys_text(launch: Launch) -> bool:
    """If so, its arrays are CuPy's CArray. A reduction by CUB has cupy_loops.cuh's likeness."""
    return bool(launch.cupy and launch.cupy.parameters and not launch.cupy.cub)


@cache
def disassembler() -> str | None:
    """NVIDIA's own package has it, and so does Triton, which torch brings on Linux."""
    from cuda.pathfinder import find_nvidia_binary_utility

    tritons = (str(path) for folder in tritons_cuda() for path in folder.glob("bin/nvdisasm*"))
    return find_nvidia_binary_utility("nvdisasm") or next(tritons, None)


def _disassembly(cubin: str) -> str:
    def build(path: Path) -> None:
        if not (tool := disassembler()):
            raise NoMachineCode(NO_NVDISASM)
        path.write_bytes(base64.b64decode(cubin))
        done = subprocess.run([tool, "-gi", "-hex", "-ndf", path], capture_output=True)
        if done.returncode:
            raise NoMachineCode(f"{tool} cannot read it: {done.stderr.decode(errors='replace')}")
        path.write_bytes(re.sub(rb"[ \t]+", b" ", done.stdout))

    return cached(cubin, ".sass", build).read_text(encoding="utf-8", errors="replace")
