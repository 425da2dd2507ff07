"""Every private name of CuPy that th2aten uses. tests/test_structure.py tries each."""

from collections.abc import Sequence
from types import ModuleType
from typing import Any

import numpy as np


def cuda_bindings() -> tuple[ModuleType, ModuleType]:
    """CuPy's bindings of CUDA's driver and runtime, which take raw streams and raw bytes."""
    from cupy_backends.cuda.api import driver, runtime

    return driver, runtime


def nvrtc() -> ModuleType:
    from cupy_backends.cuda.libs import nvrtc

    return nvrtc


def cupy_options(*options: str) -> tuple[str, ...]:
    """`options` with those that CuPy adds when it compiles, such as its include folders."""
    from cupy._core.core import assemble_cupy_compiler_options

    return tuple(assemble_cupy_compiler_options(options))


def cupy_kernel_text(
    name: str,
    texts: dict[str, str],
    parameters: Sequence[tuple[str, bool, np.dtype, int | None, bool]],
) -> str:
    """What CuPy would compile for an ElementwiseKernel or ReductionKernel. It needs no GPU.

    A parameter is its declaration, whether it is an output, its dtype, an array's ndim, and
    whether that is contiguous.
    """
    from cupy._core import _kernel, _reduction, core

    array, indexer, number = 1, 2, 3  # CuPy's kinds of argument
    declared: tuple[Any, ...] = ()
    letters: dict[str, np.dtype] = {}
    given, ndims = [], {False: 1, True: 1}
    for declaration, output, dtype, ndim, dense in parameters:
        declared += _kernel._get_param_info(declaration, not output)
        given += [_kernel._ArgInfo(array if ndim else number, object, dtype, ndim or 0, dense, 1)]
        *raw, letter, _ = declaration.split()
        letters |= {letter: dtype} if len(letter) == 1 else {}
        ndims |= {output: ndim} if ndim and not raw else {}

    def index(ndim: int) -> object:
        return _kernel._ArgInfo(indexer, object, None, ndim, 1, 1)

    if "operation" in texts:
        text = _kernel._get_elementwise_kernel_code(
            (*given, index(max(ndims.values()))),
            _kernel._TypeMap(tuple(letters.items())),
            declared + _kernel._get_param_info("CIndexer _ind", False),
            *(texts["operation"], name, texts["preamble"], texts["loop_prep"], texts["after_loop"]),
        )
    else:
        outputs = [p for p, (_, output, *_) in zip(declared, parameters, strict=True) if output]
        declared += _kernel._get_param_info("CIndexer _in_ind, CIndexer _out_ind", False)
        stride = _kernel._ArgInfo(number, object, np.dtype("int32"), 0, 1, 1)
        text = _reduction._ReductionKernel_get_cached_function_code(
            *(len(parameters) - len(outputs), len(outputs)),
            declared + _kernel._get_param_info("int32 _block_stride", True),
            (*given, index(ndims[False]), index(ndims[True]), stride),
            _kernel._TypeMap((*letters.items(), ("IndexT", np.dtype("int32")))),
            *(name, 512, texts["reduce_type"] or outputs[0].ctype, texts["identity"]),
            *(
                texts["map_expr"],
                texts["reduce_expr"],
                texts["post_map_expr"],
                texts["preamble"],
                (),
            ),
        )
    return "".join(f"#include <{header}>\n" for header in core._cupy_header_list) + text
