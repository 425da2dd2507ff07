"""Where the CUDA and C++ files are. kernels/ is in the package, or beside lib/ in a checkout."""

from pathlib import Path

PACKAGE = Path(__file__).resolve().parent
KERNELS = (PACKAGE if (PACKAGE / "kernels").is_dir() else PACKAGE.parents[1]) / "kernels"
CPU_HEADERS, CPU_RUNTIME = PACKAGE / "cpu" / "include", PACKAGE / "cpu" / "runtime"
GPU_HEADERS, STD_HEADERS = PACKAGE / "gpu" / "include", PACKAGE / "cuda" / "include"
HOST_HEADERS = PACKAGE / "programs" / "include"

# Each .cuh file by its name, which is all that an #include or `source` gives.
CUDA_FILES = {path.name: path for path in (*KERNELS.glob("*/*.cuh"), *PACKAGE.glob("cuda/*.cuh"))}
