"""A module's kernels and the host see the same variables, in every build and on both devices."""

import numpy as np
import pytest
import torch

import th2aten as ta
from th2aten_cuda import signature
from th2aten_cuda.gpu import nvrtc
from th2aten_cuda.kernel_classes.module_globals import _symbol

CODE = """#include <cuda_fp16.h>
struct Pair { float a; char b; };
__constant__ float weights[4];
__constant__ int stride = 1;
__device__ unsigned count = 10;
namespace ops { __device__ half2 pairs[3][1]; }
static __constant__ Pair pair = {1, 2};
static __device__ int hidden[2] = {1, 2};
const __constant__ int fixed[2] = {1, 2};
__device__ int unseen;
__device__ int* address = &unseen;

template <class T> __global__ void weigh(T* x) {
  x[threadIdx.x * stride] *= weights[threadIdx.x] * pair.a;
  atomicAdd(&count, 1);
  atomicAdd(address, 1);
}
__global__ void tell(float* x) { x[0] = *address + hidden[int(x[0])] + fixed[int(x[0])]; }
"""
ONCE = (1,), (4,)


@pytest.fixture(scope="module")
def module():
    return ta.RawModule(code=CODE, name_expressions=["weigh<float>"])


def weighed(module, device):
    x = torch.ones(4, device=device)
    module.get_function("weigh<float>")(*ONCE, (x,))
    return x.tolist()


def test_the_host_fills_and_reads_variables(module, device):
    weights, count = module.get_global("weights"), module.get_global("count")
    assert (weights.shape, weights.dtype, count.shape) == ((4,), torch.float32, ())
    before = count.item()
    for values in ([1, 2, 3, 4], [0, 0, 0, 0], [5, 6, 7, 8]):  # also back to the initial values
        weights[:] = torch.tensor(values)
        assert weighed(module, device) == values
    assert count.item() == before + 12
    with ta.simulate():
        weights[0] = 9
        assert weighed(module, "cpu") == [9, 6, 7, 8]
    assert weighed(module, device) == [9, 6, 7, 8]
    assert module.get_global("count").item() == before + 20


def test_kernels_share_a_variable_that_the_host_never_asked_for(module, device):
    def told():
        module.get_function("tell")((1,), (1,), (x := torch.zeros(1, device=device),))
        return x.item()

    before = told()
    weighed(module, device)
    assert told() == before + 4


def test_the_sanitizer_sees_what_the_host_wrote(module):
    stride, count = module.get_global("stride"), module.get_global("count")
    module.get_global("weights").fill_(2)
    weighed(module, "cpu")
    before = count.item()
    stride.fill_(0)
    try:
        with pytest.raises(ta.KernelFault) as caught:
            weighed(module, "cpu")
    finally:
        stride.fill_(1)
    assert caught.value.kind == "race" and count.item() == before


@pytest.mark.slow
def test_vectors_and_structs_have_one_more_dimension(module, device):
    pairs, pair = module.get_global("ops::pairs"), module.get_global("pair")
    assert (pairs.shape, pairs.dtype) == ((3, 1, 2), torch.float16)
    assert pair.tolist()[:5] == [*np.float32(1).tobytes(), 2] and len(pair) == 8
    module.get_global("weights").fill_(1)
    pair.view(torch.float32)[0] = 3
    assert weighed(module, device) == [3] * 4
    pair.view(torch.float32)[0] = 1


@pytest.mark.slow
def test_a_variable_that_is_asked_for_late_has_the_kernels_value(device):
    code = f"__device__ int n = 2; __global__ void k(float*) {{ n *= 3; }}  // {device}"
    module = ta.RawModule(code)
    module.get_function("k")((1,), (1,), (torch.ones(1, device=device),))
    assert module.get_global("n").item() == 6
    for other in ("cpu", "cuda") if torch.cuda.is_available() else ("cpu", "cpu"):
        module.get_function("k")((1,), (1,), (torch.ones(1, device=other),))
    assert module.get_global("n").item() == 54


@pytest.mark.slow
def test_a_wrong_name_is_explained(module):
    with pytest.raises(ValueError, match="no variable named `oops`"):
        module.get_global("oops")
    with pytest.raises(ValueError, match="`fixed` is const"):
        module.get_global("fixed")
    with ta.simulate(), pytest.raises(ValueError, match="without `static`"):
        ta.RawModule(CODE).get_global("hidden")
    with pytest.raises(ta.CompileError, match="no kernel named `oops`"):
        module.get_function("oops")
    with pytest.raises(ta.CompileError, match=r"RawModule did not compile\. `oops` is not"):
        ta.RawModule("__device__ int n = oops;").get_global("n")


def test_bad_arguments(module):
    with pytest.raises(ValueError, match="name_expressions must list it"):
        module.get_function("weigh<double>")
    with pytest.raises(TypeError, match="must be a list"):
        ta.RawModule(CODE, name_expressions="weigh<float>")
    with pytest.raises(ValueError, match="only a GPU runs"):
        ta.RawModule(path="kernels.cubin")
    with pytest.raises(TypeError, match="code must be a string"):
        ta.RawModule()


@pytest.mark.slow
@pytest.mark.skipif(not nvrtc.available(), reason="NVRTC comes with CuPy")
def test_nvrtc_tells_the_same_shapes_and_symbols():
    probe = signature.variable_probe("decltype((::ops::pairs))")
    element, *sizes = nvrtc.parameters(CODE, probe, 90)
    assert element.item == np.float16 and [each.size for each in sizes] == [4, 3, 1]
    for name in ("ops::pairs", "pair", "count"):
        assert nvrtc.lowered_name(CODE, f"&{name}", 90) == _symbol(name)


@pytest.mark.gpu
def test_cupys_own_way_to_fill_a_variable():
    import cupy

    module = ta.RawModule(f"{CODE}// for CuPy", name_expressions=["weigh<float>"])
    weights, x = cupy.ndarray((4,), "float32", module.cupy.get_global("weights")), cupy.ones(4, "f")
    weights[...] = 2
    module.get_function("weigh<float>")(*ONCE, (x,))
    cupy.asarray(module.get_global("weights"))[...] = 3
    module.get_function("weigh<float>")(*ONCE, (x,))
    assert x.tolist() == [6] * 4 and weights.tolist() == [3] * 4
