"""cupy.ReductionKernel, on any operands."""

import copy
import math
from collections.abc import Sequence
from functools import lru_cache, partial
from typing import Any

import torch

from th2aten_cuda.arrays.layout import CPU, Sizes, broadcast_shape
from th2aten_cuda.kernel_classes import cupy_reduction, functors, generate, on_gpu, tuned
from th2aten_cuda.kernel_classes.call import Call, reduced_axes, refuse_stream
from th2aten_cuda.kernel_classes.grouping import refuse_if_grouping_matters
from th2aten_cuda.kernel_classes.includes import with_includes
from th2aten_cuda.kernel_classes.listing import Compilable
from th2aten_cuda.kernel_classes.spec import KernelSpec, parse_options, parse_parameters


class ReductionKernel(Compilable):
    """Maps each element, and folds the results. Takes the arguments of cupy.ReductionKernel.

    `map_expr` gives an element's term. `reduce_expr` joins two totals `a` and `b`, each of which
    starts as `identity`. `post_map_expr` stores the last one, `a`. Totals have the type
    `reduce_type`: by default the output's, or float if that is a 16-bit float.
    GPU operands run CuPy's class. CPU operands compile the same strings as C++.

    >>> dot = ta.ReductionKernel("T x, T y", "T z", "x * y", "a + b", "z = a", "0", "dot")
    >>> dot(torch.ones(2, 3), torch.ones(3), axis=1)
    tensor([3., 3.])
    """

    is_tuned = False

    def __init__(
        self,
        in_params: str,
        out_params: str,
        map_expr: str,
        reduce_expr: str,
        post_map_expr: str,
        identity: object,
        name: str = "reduce_kernel",
        reduce_type: str | None = None,
        reduce_dims: bool = True,
        preamble: str = "",
        options: Sequence[str] = (),
    ) -> None:
        self.parameters = parse_parameters(name, in_params, out_params)
        if not any(p.output for p in self.parameters):
            raise ValueError(f"{name}: out_params is empty; name a result, as in 'T total'")
        self.map_expr, self.reduce_expr, self.post_map_expr = map_expr, reduce_expr, post_map_expr
        self.identity = "" if identity is None else str(identity)
        self.name, self.reduce_type, self.preamble = name, reduce_type, preamble
        self.options = parse_options(name, options)
        labels = ("preamble", "reduce_type", "identity", "map_expr", "reduce_expr", "post_map_expr")
        texts = tuple((label, getattr(self, label) or "") for label in labels)
        self._spec = KernelSpec(name, self.parameters, reduce_dims, self.options, texts)

    @property
    def spec(self) -> KernelSpec:
        return with_includes(self._spec)

    @property
    def cupy(self) -> Any:
        """The cupy.ReductionKernel that GPU operands run."""
        return cupy_reduction.kernel(self.spec)

    def tuned(self) -> "ReductionKernel":
        """The same strings and the same call, on loops that suit any shape and any axes."""
        functors.refuse_untunable(self._spec)
        kernel = copy.copy(self)
        kernel.is_tuned = True
        return kernel

    def __call__(
        self,
        *arguments: Any,
        out: Any = None,
        axis: int | Sizes | None = None,
        keepdims: bool = False,
        stream: Any = None,
    ) -> Any:
        """Takes the inputs, then all of the outputs or none. Returns the first output."""
        arguments = arguments if out is None else (*arguments, out)
        on_cupy = partial(cupy_reduction.run, axis=axis, keepdims=keepdims, stream=stream)
        if self.is_tuned:
            tuned.refuse_options(self.name, {"stream": stream})
        elif on_gpu.all_cupy(arguments):
            arguments = on_gpu.checked(self._spec, arguments, in_place=False)
            spec = _checked_spec(self.spec, *on_gpu.kinds(self._spec, arguments))
            return on_gpu.call_directly(partial(on_cupy, spec), arguments)

        call = Call(self._spec, arguments)
        shape, axes, kept = self._shapes(call, axis, keepdims)
        spec = self.spec
        if not call.from_op:
            spec = _checked_spec(spec, call.dtypes, tuple(x is None for x in call.layouts))
        call.copy_overlapping_inputs(in_place=False)
        if self.is_tuned:
            tuned.run_reduction(spec, call, shape, axes, kept, keepdims)
            return call.results()[0]
        call.make_outputs(kept)
        if call.where.device != CPU:
            on_gpu.call(partial(on_cupy, spec), call.where, call.values)
        else:
            refuse_stream(self.name, stream)
            if math.prod(kept):
                call.run(generate.reduction(spec, call.layouts, axes, call.from_op))
        return call.results()[0]

    def _shapes(
        self, call: Call, axis: int | Sizes | None, keepdims: bool
    ) -> tuple[Sizes, Sizes, Sizes]:
        """The inputs' shape, the axes to reduce, and the result's shape."""
        pairs = zip(self.parameters, call.layouts, strict=False)
        looped = [x for p, x in pairs if x and not (p.raw or p.output)]
        if not looped:
            raise ValueError(f"{self.name}: at least one input must be an array that is not raw")
        shape = broadcast_shape(self.name, *looped)
        axes = reduced_axes(self.name, axis, len(shape))
        if 0 in shape and not self.identity and not math.prod(shape[d] for d in axes):
            raise ValueError(f"{self.name}: an empty reduction needs an identity")
        return shape, axes, _kept(shape, axes, bool(keepdims))


@lru_cache(maxsize=4096)
def _kept(shape: Sizes, axes: Sizes, keepdims: bool) -> Sizes:
    return tuple(1 if d in axes else n for d, n in enumerate(shape) if keepdims or d not in axes)


@lru_cache(maxsize=4096)
def _checked_spec(
    spec: KernelSpec, dtypes: tuple[torch.dtype, ...], numbers: tuple[bool, ...]
) -> KernelSpec:
    """What runs for these dtypes. `numbers` says which arguments are no arrays."""
    if not dtypes:  # they are ones that only CuPy has
        return spec
    texts = dict(spec.texts)
    result = next(dtype for p, dtype in zip(spec.parameters, dtypes, strict=True) if p.output)
    if not texts["reduce_type"] and result in (torch.float16, torch.bfloat16):
        # A total of 8 or 11 bits soon stops growing: in bfloat16, 256 + 1 is 256.
        spec = spec._replace(texts=tuple((texts | {"reduce_type": "float"}).items()))
    refuse_if_grouping_matters(spec, dtypes, numbers)
    return spec
