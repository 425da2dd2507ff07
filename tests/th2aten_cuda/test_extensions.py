"""ta.load_inline and ta.load."""

import pytest
import torch

import th2aten as ta

CUDA = """#include <ATen/AccumulateType.h>
#include <ATen/cuda/CUDAContext.h>
#include <c10/cuda/CUDAGuard.h>

template <class T> __global__ void scale(T* y, const T* x, float by, int n) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] = x[i] * by + OFFSET;
}

template <class T>
__global__ void add_rows(torch::PackedTensorAccessor32<T, 2, torch::RestrictPtrTraits> x, T* sums) {
  at::acc_type<T, true> sum = 0;
  for (int k = 0; k < x.size(1); k++) sum += x[threadIdx.x][k];
  sums[blockDim.x > x.size(0) - 1 ? threadIdx.x : 0] = sum;
}

torch::Tensor scaled(torch::Tensor x, double by, int64_t beyond) {
  TORCH_CHECK(x.is_cuda() && x.type().is_cuda() && x.device().type() == torch::kCUDA);
  const at::cuda::OptionalCUDAGuard guard(device_of(x));
  auto y = torch::empty(x.sizes(), x.options());
  int n = x.numel() + beyond;
  if (!n) return y;
  AT_DISPATCH_FLOATING_TYPES_AND2(at::kHalf, at::kBFloat16, x.scalar_type(), "scaled", [&] {
    scale<scalar_t><<<(n + 63) / 64, 64, 0, at::cuda::getCurrentCUDAStream()>>>(
        y.data_ptr<scalar_t>(), x.contiguous().const_data_ptr<scalar_t>(), by, n);
  });
  C10_CUDA_KERNEL_LAUNCH_CHECK();
  return y;
}

torch::Tensor row_sums(torch::Tensor x, int64_t threads) {
  assert(x.dim() == 2);
  auto sums = torch::zeros({x.size(0)}, torch::dtype(torch::kFloat).device(torch::kCUDA));
  auto rows = x.packed_accessor32<float, 2, torch::RestrictPtrTraits>();
  add_rows<float><<<1, threads>>>(rows, sums.data_ptr<float>());
  return sums;
}

TORCH_LIBRARY(NAMESPACE, m) { m.def("scaled(Tensor x, float by, int beyond=0) -> Tensor"); }
TORCH_LIBRARY_IMPL(NAMESPACE, CUDA, m) { m.impl("scaled", scaled); }
"""
DECLARED = """torch::Tensor scaled(torch::Tensor x, double by, int64_t beyond);
torch::Tensor row_sums(torch::Tensor x, int64_t threads);"""


def build(device, code=CUDA):
    code = code.replace("NAMESPACE", f"test_{device}")
    functions = {"scaled": 'a "quoted" word', "row_sums": ""}
    options = {"extra_cuda_cflags": ["-O2", "-DOFFSET=0"], "device": device}
    return ta.load_inline(f"test_{device}", DECLARED, code, functions, **options)


@pytest.mark.slow
def test_an_extension_from_its_first_build_to_its_last_edit(device):
    """One test, so that torch's headers are compiled by one process."""
    module, ops = build(device), getattr(torch.ops, f"test_{device}")
    x = torch.rand(5, 40, device=device)
    assert 'a "quoted" word' in module.scaled.__doc__
    torch.testing.assert_close(module.row_sums(x.T, 40), x.sum(0))
    torch.testing.assert_close(ops.scaled(x, 3), 3 * x)
    ta.check(lambda x: module.scaled(x, 2, 0), lambda x: 2 * x, device=device).assert_ok()
    with ta.simulate() as sim:
        torch.testing.assert_close(module.row_sums(x.cpu(), 5), x.cpu().sum(1))
    assert sim.launches[0].load_requests == 40
    read = [access.value for access in sim.launches[0].follow(thread=1) if access.kind == "read"]
    assert read == x[1].tolist()
    if device == "cpu":
        check_faults(module, ops, x)

    old = ops.scaled.default
    if device == "cpu":
        with pytest.raises(ta.CompileError, match=r"cuda_sources, line 7:.*x\[i\] \* bye"):
            build(device, CUDA.replace("* by", "* bye"))
    with pytest.raises(ta.CompileError, match=r"(?s)torch refuses.*schema"):
        build(device, CUDA.replace("float by, int beyond=0", "float by"))
    torch.testing.assert_close(ops.scaled(x, 3), 3 * x)
    if device == "cpu":
        with pytest.raises(ta.CompileError, match=r"Write `\.scalar_type"):
            build(device, CUDA.replace("x.scalar_type()", "x.type()"))
        by_hand = """#include <Python.h>
        extern "C" PyObject* PyInit_by_hand() {
          static PyModuleDef module = {PyModuleDef_HEAD_INIT, "by_hand", "its text", -1};
          return PyModule_Create(&module);
        }"""
        assert ta.load_inline("by_hand", "", by_hand, device=device).__doc__ == "its text"
        beyond_aten = "torch::nn::functional::relu(y);\n}\n\ntorch::Tensor row"
        code = CUDA.replace("y;\n}\n\ntorch::Tensor row", beyond_aten)
        assert not build(device, code).scaled(-x, 3, 0).any()
        edited = build(device, CUDA.replace("* by", "* -by"))
        for result in edited.scaled(x, 3, 0), ops.scaled(x, 3), old(x, 3), -module.scaled(x, 3, 0):
            torch.testing.assert_close(result, -3 * x)


def check_faults(module, ops, x):
    for scaled in module.scaled, ops.scaled:
        with pytest.raises(ta.KernelFault, match=r"(?s)x has 80 elements.*cuda_sources, line 7"):
            scaled(x[:2], 2, 1)
    with pytest.raises(ta.KernelFault, match=r"race.*sums\[0\]"):
        module.row_sums(x, 4)
    with pytest.raises(ta.KernelFault, match="would not start"):
        module.row_sums(x, 2000)
    with pytest.raises(RuntimeError, match=r"assert\(x.dim\(\) == 2\) failed"):
        module.row_sums(x[0], 1)


@pytest.mark.slow
def test_files_with_no_cuda_go_to_torchs_builder_and_can_be_edited(tmp_path):
    code = """#include <torch/library.h>
    int64_t answer() { return 42; }
    TORCH_LIBRARY(TORCH_EXTENSION_NAME, m) { m.def("answer() -> int", answer); }"""
    for number in 42, 43:
        (tmp_path / "op.cpp").write_text(code.replace("42", str(number)))
        ta.load("test_files", tmp_path / "op.cpp", is_python_module=False)
        assert torch.ops.test_files.answer() == number


def test_bad_arguments_are_refused_before_any_build(tmp_path, monkeypatch):
    with pytest.raises(ValueError, match="letters, digits"):
        ta.load_inline("my op", "")
    with pytest.raises(ValueError, match="not the name of a function"):
        ta.load_inline("op", "", functions=['f", g); //'])
    with pytest.raises(TypeError, match="cuda_sources must be a string"):
        ta.load_inline("op", "", 3)
    with pytest.raises(ValueError, match="no such file"):
        ta.load("op", [tmp_path / "absent.cu"])
    monkeypatch.setenv("CXX", "no-such-compiler")
    with pytest.raises(ta.CompileError, match=r"apt install g\+\+"):
        ta.load_inline("op", "", device="cpu")
