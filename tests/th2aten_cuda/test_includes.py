"""After a header is edited, no cache gives the old kernel."""

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda.gpu import nvrtc


def raw(preamble):
    kernel = ta.RawKernel(f'{preamble}\nextern "C" __global__ void k(float* x) {{ *x = N; }}', "k")
    return lambda x: (kernel((1,), (1,), (x,)), x)[1]


KERNELS = {
    "raw": raw,
    "elementwise": lambda text: ta.ElementwiseKernel("T x", "T y", "y = N", preamble=text),
    "tuned": lambda text: KERNELS["elementwise"](text).tuned(),
    "reduction": lambda text: ta.ReductionKernel(
        "T v", "T y", "N", "a + b", "y = a", 0, preamble=text
    ),
}


@pytest.fixture
def headers(tmp_path):
    """The line that includes a header, and the header that this one includes in turn."""
    folder = tmp_path / "my #1 headers"
    folder.mkdir()
    (folder / "outer.h").write_text('#include "inner.h"\n')
    return f'#include "{(folder / "outer.h").as_posix()}"', folder / "inner.h"


@pytest.mark.parametrize("kind", KERNELS)
def test_an_edit_reaches_the_next_call(kind, headers, device):
    line, inner = headers
    kernel, x = KERNELS[kind](line), torch.ones(1, device=device)
    for n in (1, 2, 1):
        inner.write_text(f"#define N {n}\n")
        assert kernel(x) == kernel(x) == n


@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_compatibility_is_checked_again(headers):
    line, inner = headers
    kernel = raw(f"#ifdef __CUDACC__\n{line}\n#else\n#define N 1\n#endif")
    with pytest.raises(ta.CompileError, match="cannot be found"):
        kernel(np.ones(1, "float32"))
    inner.write_text("#define N oops\n")
    with pytest.raises(ta.CompileError, match="oops"):
        kernel(np.ones(1, "float32"))


@pytest.mark.parametrize("option", ["-I{}", "-I|{}", "--include-path={}"])
def test_a_header_is_found_through_the_options(option, headers):
    inner = headers[1]
    inner.touch()
    kernel = ta.RawKernel("#include <outer.h>", "k", option.format(inner.parent).split("|"))
    before = kernel.spec
    inner.write_text("#define N 1\n")
    assert kernel.spec != before


def test_cudas_own_headers_are_not_tracked():
    assert not ta.RawKernel("#include <cuda_fp16.h>\n#include <stdint.h>", "k").spec.options
