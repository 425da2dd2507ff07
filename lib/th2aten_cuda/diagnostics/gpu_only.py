"""The parts of CUDA that the CPU does not have, by their headers and by their names.

The table only words an error that a compiler has already reported. Where cpu/include/ has a class
but not all of it, a failed `static_assert` there says "needs a GPU:" and one of these names.
"""

import re
from typing import NamedTuple


class Feature(NamedTuple):
    title: str
    headers: str = ""  # a pattern for the whole name of a header
    names: str = ""  # a pattern for a whole identifier

    @property
    def sentence(self) -> str:
        return f"{self.title} needs a GPU."


INLINE_PTX = Feature("Inline PTX (`asm`)", r"cuda/ptx", r"__cvta_\w+")
DYNAMIC_PARALLELISM = Feature(
    "A launch from inside a kernel (dynamic parallelism)",
    r"cuda_device_runtime_api\.h",
    r"cudaStream(?:TailLaunch|FireAndForget)",
)
FEATURES = (
    INLINE_PTX,
    DYNAMIC_PARALLELISM,
    Feature("Thrust", r"thrust/.*", r"thrust"),
    Feature("cuBLAS", r"cublas.*", r"cublas[A-Z]\w+|CUBLAS_\w+"),
    Feature("cuRAND", r"curand.*", r"curand(?:[A-Z_]\w+)?|CURAND_\w+"),
    Feature("cuDNN", r"cudnn.*", r"cudnn[A-Z_]\w+|CUDNN_\w+"),
    Feature("cuFFT", r"cufft.*", r"cufft[A-Z]\w+|CUFFT_\w+"),
    Feature("cuSPARSE", r"cusparse.*", r"cusparse[A-Z]\w+|CUSPARSE_\w+"),
    Feature("cuSOLVER", r"cusolver.*", r"cusolver[A-Z]\w+|CUSOLVER_\w+"),
    Feature("NPP", r"npp.*", r"npp[is][A-Z]\w+"),
    Feature("NCCL", r"nccl\.h", r"nccl[A-Z]\w+"),
    Feature("NVRTC", r"nvrtc\.h", r"nvrtc[A-Z]\w+"),
    Feature("NVML", r"nvml\.h", r"nvml[A-Z]\w+"),
    Feature("CUTLASS", r"(?:cutlass|cute)/.*", r"cutlass|cute"),
    Feature(
        "A device-wide call of CUB's",
        r"cub/(?:device/.*|util_allocator\.cuh)",
        r"Device(?:Reduce|Scan|Select|Partition|Histogram|RunLengthEncode|Segmented\w+|\w+Sort)"
        r"|CachingDeviceAllocator",
    ),
    Feature(
        "CUB, beyond its reductions, scans, loads and stores,",
        r"cub/.*",
        r"(?:Block|Warp)(?:\w+Sort|Exchange|Histogram|Discontinuity|Shuffle|AdjacentDifference)",
    ),
    Feature(
        "A texture or a surface",
        r"(?:cuda_)?(?:texture|surface)_\w+\.h",
        r"cuda(?:Create|Destroy|Bind|Unbind)?(?:Texture|Surface)\w*|(?:tex|surf)(?:[123]D|Cubemap)\w*"
        r"|cudaArray(?:_t)?|cudaMalloc(?:3D)?Array|cudaResourceDesc|cuda(?:Create)?Channel\w*Desc",
    ),
    Feature(
        "A barrier across blocks (`this_grid().sync()`)",
        names=r"cudaLaunchCooperativeKernel\w*|grid_sync",
    ),
    Feature(
        "A cluster of blocks",
        names=r"this_cluster|cluster_group|__cluster_dims__|__cluster[A-Z]\w+",
    ),
    Feature("A tile of more than 32 threads", names=r"block_tile_memory|large_tile"),
    Feature("A wmma fragment that is not of half or bfloat16", names=r"wmma_of_other_types"),
    Feature(
        "An asynchronous copy, barrier or pipeline",
        r"cuda/(?:std/)?(?:barrier|pipeline|latch|semaphore)|cuda_(?:awbarrier|pipeline).*"
        r"|cooperative_groups/memcpy_async\.h",
        r"__(?:mbarrier|pipeline)_\w+|memcpy_async",
    ),
    Feature("A float of 8 bits or fewer", r"cuda_fp[468]\.h", r"__nv_fp[468]\w+"),
    Feature("A complex number other than CuPy's", r"cuComplex\.h|cuda/std/complex"),
    Feature("A second device or process", names=r"cuda(?:\w+Peer\w*|Ipc\w+)"),
    Feature("A memory pool", names=r"cuda\w*MemPool\w*|cudaMallocFromPoolAsync"),
    Feature(
        "An attribute of a launch or a stream",
        names=r"cudaLaunch(?:KernelEx|Config|Attribute)\w*|cudaStream(?:Attr|SetAttribute)\w*",
    ),
    Feature("A CUDA graph", names=r"cudaGraph(?!ics)\w+|cudaStream(?:Begin|End)Capture"),
    Feature("Drawing with OpenGL or Vulkan", r"cuda_e?gl_interop\.h", r"cudaGraphics\w+"),
    Feature(
        "CUDA's driver API",
        r"cudaTypedefs\.h",
        r"cu(?:Init|(?:Ctx|Device|Module|Mem|Launch|TensorMap)[A-Za-z]\w*)"
        r"|CU(?:result|device|deviceptr|context|module|function|tensorMap)",
    ),
)


def for_header(header: str) -> str | None:
    """The sentence that refuses a header which was not found, such as "cublas_v2.h"."""
    return next((x.sentence for x in FEATURES if re.fullmatch(x.headers or "(?!)", header)), None)


def for_name(name: str) -> str | None:
    """The sentence that refuses a name which was not declared, such as "tex2D"."""
    return next((x.sentence for x in FEATURES if re.fullmatch(x.names or "(?!)", name)), None)
