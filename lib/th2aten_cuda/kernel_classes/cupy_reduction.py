"""Runs a reduction on CuPy's class, arranged so that it means there what it means on the CPU."""

import re
from functools import cache, partial
from typing import Any

import numpy as np

from th2aten_cuda.arrays.layout import Sizes
from th2aten_cuda.arrays.operands import is_array
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.kernel_classes import functors, on_gpu
from th2aten_cuda.kernel_classes.call import reduced_axes
from th2aten_cuda.kernel_classes.cupy_errors import invoke
from th2aten_cuda.kernel_classes.spec import KernelSpec, Parameter, defines

_not_for_cub: set[KernelSpec] = set()


@cache
def kernel(spec: KernelSpec) -> Any:
    import cupy

    spec = on_gpu.with_prelude(_with_safe_names(spec))
    texts = {label: text for label, text in spec.texts if text or label != "reduce_type"}
    # CuPy compiles its CUB variant without the options, so the preamble repeats them.
    prelude = spec.options[-1].removeprefix("--pre-include=")
    texts["preamble"] = f'\n#include "{prelude}"\n{defines(spec.options)}{texts["preamble"]}'
    return cupy.ReductionKernel(
        *spec.declarations(),
        name=spec.name,
        reduce_dims=spec.reduce_dims,
        options=spec.options,
        **texts,
    )


def _with_safe_names(spec: KernelSpec) -> KernelSpec:
    """For CUB, CuPy renames a lone input `in0` and the output `out0` by replacing substrings.

    That would hit the `x` of `exp(x)` too. Such a parameter gets a name that is part of no word,
    and its expression becomes a lambda that takes it under the old one.
    """
    if [p.output for p in spec.parameters] != [False, True]:
        return spec
    texts, parameters = dict(spec.texts), []
    for p, label, name in zip(
        spec.parameters, ("map_expr", "post_map_expr"), ("_lone_input", "_lone_output"), strict=True
    ):
        if re.search(rf"[\w.>'\"]{p.name}|{p.name}\w", texts[label]):
            returned = "(void)" if p.output else "return "
            takes = f"auto& {p.name}, auto& _raw_{p.name}"
            texts[label] = f"[&]({takes}) {{ {returned}({texts[label]}); }}({name}, _raw_{name})"
            p = p._replace(name=name)
        parameters.append(p)
    return spec._replace(parameters=tuple(parameters), texts=tuple(texts.items()))


def run(
    spec: KernelSpec, *arguments: Any, axis: int | Sizes | None, keepdims: bool, stream: Any
) -> Any:
    """Takes CuPy arrays and numbers: the inputs, and then all of the outputs or none."""
    count = sum(not p.output for p in spec.parameters)
    inputs, outputs = list(arguments[:count]), arguments[count:]
    if count == len(inputs) == 1 and is_array(inputs[0]) and _reads_index(spec):
        inputs[0] = inputs[0].astype(inputs[0].dtype, "C", copy=False)  # or _J follows the memory
    if axis is None or not any(p.raw for p in spec.parameters):
        return _run(spec, inputs, outputs, axis=axis, keepdims=keepdims, stream=stream)

    # Beside a raw array, CuPy reduces only leading axes. So move the axes to the front.
    import cupy

    pairs = enumerate(zip(spec.parameters, inputs, strict=False))
    looped = [k for k, (p, x) in pairs if not p.raw and is_array(x)]
    shape = np.broadcast_shapes(*(inputs[k].shape for k in looped))
    axes = reduced_axes(spec.name, axis, len(shape))
    leading = tuple(range(len(axes)))
    for k in looped:
        inputs[k] = cupy.moveaxis(cupy.broadcast_to(inputs[k], shape), axes, leading)
    pairs_out = zip(spec.parameters[count:], outputs, strict=False)
    squeezed = [y.squeeze(axes) if keepdims and not p.raw else y for p, y in pairs_out]
    result = _run(spec, inputs, squeezed, axis=leading, stream=stream)
    return outputs[0] if outputs else cupy.expand_dims(result, axes) if keepdims else result


@cache
def _reads_index(spec: KernelSpec) -> bool:
    return any(functors.mentions(spec, name) for name in ("_J", "_j"))


def _run(spec: KernelSpec, inputs: list[Any], outputs: Any, **options: Any) -> Any:
    """CuPy hands one dense input to CUB, and a second input stops that.

    CUB's variant takes less: totals of up to 32 bytes, no header that needs an option, and no name
    that its own headers define. So what it refuses is tried without it.
    """
    refusal = None
    if spec not in _not_for_cub:
        try:
            return invoke(spec, partial(kernel(spec), **options), [*inputs, *outputs])
        except CompileError as error:
            refusal = error
    unused = Parameter("_unused", "int32", raw=False, output=False)
    wider = spec._replace(parameters=(unused, *spec.parameters))
    try:
        result = invoke(wider, partial(kernel(wider), **options), [np.int32(0), *inputs, *outputs])
    except CompileError as error:
        raise refusal or error from None
    _not_for_cub.add(spec)
    return result
