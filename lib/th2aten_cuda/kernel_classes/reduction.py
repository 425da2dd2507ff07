"""cupy.ReductionKernel, on any operands."""

import math
from functools import cached_property, partial
from typing import Any

import numpy as np
from numpy.lib.array_utils import normalize_axis_tuple

from th2aten_cuda.arrays.layout import CPU, Layout, Sizes, broadcast_shape
from th2aten_cuda.kernel_classes import generate, on_gpu
from th2aten_cuda.kernel_classes.call import Call, parse, refuse_stream, whole
from th2aten_cuda.launch import Launch


class ReductionKernel:
    """Maps each element, and folds the results. Takes the arguments of cupy.ReductionKernel.

    GPU operands run CuPy's class. CPU operands compile the same strings as C++.
    """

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
        options: tuple[str, ...] = (),
    ) -> None:
        self.parameters = parse(name, in_params, False) + parse(name, out_params, True)
        if not name.isidentifier():
            raise ValueError(f"A kernel's name must be a C identifier, not {name!r}")
        if not any(p.output for p in self.parameters):
            raise ValueError(f"{name}: out_params is empty; name a result, as in 'T total'")
        self.map_expr, self.reduce_expr, self.post_map_expr = map_expr, reduce_expr, post_map_expr
        self.identity = "" if identity is None else str(identity)
        self.name, self.reduce_type = name, reduce_type
        self.preamble, self.options = preamble, options
        self._strings = (in_params, out_params, map_expr, reduce_expr, post_map_expr, identity)
        self._reduce_dims = reduce_dims

    @cached_property
    def cupy(self) -> Any:
        """The cupy.ReductionKernel that GPU operands run."""
        import cupy

        settings = (self.name, self.reduce_type, self._reduce_dims, self.preamble, self.options)
        return cupy.ReductionKernel(*self._strings, *settings)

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
        options = {"axis": axis, "keepdims": keepdims, "stream": stream}
        if on_gpu.all_cupy(arguments):
            return on_gpu.call_directly(partial(self.cupy, **options), arguments)
        call = Call(self.name, self.parameters, arguments)
        _, axes, kept = self._shapes(call, axis, keepdims)
        call.make_outputs(kept)
        if call.first.layout.device != CPU:
            on_gpu.call(partial(self.cupy, **options), call.first.layout, call.values)
            return call.results()[0]
        refuse_stream(self.name, stream)
        if math.prod(kept):
            call.run(self.describe(call.layouts, axes, call.from_op))
        return call.results()[0]

    def tuned(self) -> "ReductionKernel":
        """The same strings and the same call, on loops that suit any shape and any axes."""
        from th2aten_cuda.kernel_classes.tuned import TunedReductionKernel

        return TunedReductionKernel(self)

    def _shapes(
        self, call: Call, axis: int | Sizes | None, keepdims: bool
    ) -> tuple[Sizes, Sizes, Sizes]:
        """The inputs' shape, the axes to reduce, and the result's shape."""
        looped = [x for p, x in zip(self.parameters, call.layouts) if x and not (p.raw or p.output)]  # noqa: B905
        if not looped:
            raise ValueError(f"{self.name}: at least one input must be an array that is not raw")
        shape = broadcast_shape(self.name, *looped)
        dims = range(len(shape))
        asked: Any = dims if axis is None else axis if np.iterable(axis) else [axis]
        axes = sorted(normalize_axis_tuple([whole(self.name, "axis", d) for d in asked], len(dims)))
        kept = tuple(1 if d in axes else shape[d] for d in dims if keepdims or d not in axes)
        columns = math.prod(shape[d] for d in axes)
        if not columns and not self.identity:
            raise ValueError(f"{self.name}: an empty reduction needs an identity")
        return shape, tuple(axes), kept

    def describe(
        self, layouts: tuple[Layout | None, ...], axes: Sizes, trusted: bool = False
    ) -> Launch:
        """The launch that CuPy would make, given a layout for each array and None for a number."""
        return generate.reduction(self.strings, layouts, axes, trusted)

    @cached_property
    def strings(self) -> generate.Strings:
        names = ("preamble", "reduce_type", "identity", "map_expr", "reduce_expr", "post_map_expr")
        texts = tuple((name, getattr(self, name) or "") for name in names)
        settings = (self.name, tuple(self.parameters), self._reduce_dims, tuple(self.options))
        return generate.Strings(*settings, texts)
