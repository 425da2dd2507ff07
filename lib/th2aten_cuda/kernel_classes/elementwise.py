"""cupy.ElementwiseKernel, on any operands."""

import copy
import math
from collections.abc import Callable, Sequence
from functools import lru_cache, partial
from typing import Any

from th2aten_cuda.arrays.layout import CPU, Sizes, broadcast_shape
from th2aten_cuda.fast_path import fast_path
from th2aten_cuda.kernel_classes import functors, generate, on_gpu, tuned
from th2aten_cuda.kernel_classes.call import Call, as_integer, refuse_stream
from th2aten_cuda.kernel_classes.cupy_errors import invoke
from th2aten_cuda.kernel_classes.includes import with_includes
from th2aten_cuda.kernel_classes.listing import Compilable
from th2aten_cuda.kernel_classes.spec import KernelSpec, Layouts, parse_options, parse_parameters


class ElementwiseKernel(Compilable):
    """Runs `operation` once for each element. Takes the arguments of cupy.ElementwiseKernel.

    `in_params` and `out_params` list a type and a name for each argument. A type is a dtype's name,
    or a letter that stands for the dtype of an array. `raw` before it gives the operation the whole
    array, to index with `i` or anything else. `preamble` holds functions that the operation calls.
    GPU operands run CuPy's class. CPU operands compile the same strings as C++.

    >>> axpy = ta.ElementwiseKernel("T x, T y, float32 a", "T z", "z = a * x + y", "axpy")
    >>> axpy(torch.ones(2), torch.ones(2), 3)
    tensor([4., 4.])
    """

    is_tuned = False

    def __init__(
        self,
        in_params: str,
        out_params: str,
        operation: str,
        name: str = "kernel",
        reduce_dims: bool = True,
        preamble: str = "",
        no_return: bool = False,
        return_tuple: bool = False,
        *,
        options: Sequence[str] = (),
        loop_prep: str = "",
        after_loop: str = "",
    ) -> None:
        self.parameters = parse_parameters(name, in_params, out_params)
        if any(p.name == "i" for p in self.parameters):
            raise ValueError(f"{name}: `i` is the element's index; rename that parameter")
        self.operation, self.name, self.preamble = operation, name, preamble
        self.no_return, self.return_tuple = no_return, return_tuple
        texts = {
            "preamble": preamble,
            "loop_prep": loop_prep,
            "operation": operation,
            "after_loop": after_loop,
        }
        options = parse_options(name, options)
        self._spec = KernelSpec(name, self.parameters, reduce_dims, options, tuple(texts.items()))

    @property
    def spec(self) -> KernelSpec:
        return with_includes(self._spec)

    @property
    def cupy(self) -> Any:
        """The cupy.ElementwiseKernel that GPU operands run."""
        return _cupy_kernel(self.spec, self.no_return, self.return_tuple)

    def tuned(self) -> "ElementwiseKernel":
        """The same strings and the same call, on the loops that carry `ta.exp`."""
        functors.refuse_untunable(self._spec)
        kernel = copy.copy(self)
        kernel.is_tuned = True
        return kernel

    @fast_path
    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Takes the inputs, then all of the outputs or none, and `size=` if all arrays are raw."""
        for name in options:
            if name not in ("size", "block_size", "stream"):
                raise TypeError(f"{self.name} has no option {name}=; outputs go by position")
        spec = self.spec
        if self.is_tuned:
            tuned.refuse_options(self.name, options)
        elif on_gpu.all_cupy(arguments):
            arguments = on_gpu.checked(spec, arguments, in_place=True)
            return on_gpu.call_directly(partial(self._on_cupy, **options), arguments)

        call = Call(spec, arguments)
        call.copy_overlapping_inputs(in_place=True)
        again = None
        if self.is_tuned:
            again = tuned.run_elementwise(spec, call)
        else:
            shape = _loop_shape(spec, call.layouts, options.get("size"))
            call.make_outputs(shape)
            if call.where.device != CPU:
                on_gpu.call(partial(self._on_cupy, **options), call.where, call.values)
                again = self.launcher(call.layouts), list
            else:
                refuse_stream(self.name, options.get("stream"))
                threads = options.get("block_size", 128)
                if math.prod(shape):
                    call.run(generate.elementwise(spec, call.layouts, shape, threads, call.from_op))
        if (
            again and not (options or self.no_return) and spec is self._spec
        ):  # else its files may change
            call.remember(*again, self.return_tuple)
        results = call.results()
        if self.no_return:
            return None
        return tuple(results) if self.return_tuple or len(results) != 1 else results[0]

    def launcher(self, layouts: Layouts) -> Callable[[Sequence[Any]], None]:
        """Launches it on a GPU unchecked, given a list of numbers, the outputs and the inputs."""
        arrays = {k: x for k, x in enumerate(layouts) if x}
        order = sorted(arrays, key=lambda k: not self.parameters[k].output)
        places = [(order.index(k) + 1, x) if x else (0, None) for k, x in enumerate(layouts)]
        return partial(on_gpu.call_with_addresses, self.cupy, places, arrays[order[0]])

    def _on_cupy(self, *arguments: Any, **options: Any) -> Any:
        return invoke(self._spec, partial(self.cupy, **options), arguments)


@lru_cache(maxsize=4096)
def _cupy_kernel(spec: KernelSpec, no_return: bool, return_tuple: bool) -> Any:
    import cupy

    spec = on_gpu.with_prelude(spec)
    return cupy.ElementwiseKernel(
        *spec.declarations(),
        name=spec.name,
        reduce_dims=spec.reduce_dims,
        no_return=no_return,
        return_tuple=return_tuple,
        options=spec.options,
        **dict(spec.texts),
    )


@lru_cache(maxsize=4096, typed=True)
def _loop_shape(spec: KernelSpec, layouts: Layouts, size: int | None) -> Sizes:
    looped = [x for p, x in zip(spec.parameters, layouts, strict=False) if x and not p.raw]
    if bool(looped) == (size is not None):
        raise ValueError(f"{spec.name}: give size= if, and only if, every array is raw")
    if size is not None:
        if (size := as_integer(spec.name, "size", size)) < 0:
            raise ValueError(f"{spec.name}: size must be 0 or more, not {size}")
        return (size,)
    for p in spec.parameters[len(layouts) :]:
        if p.raw:
            raise ValueError(f"{spec.name}: the raw output {p.name} has no size; pass it in")
    return broadcast_shape(spec.name, *looped)
