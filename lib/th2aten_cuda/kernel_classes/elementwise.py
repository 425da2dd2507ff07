"""cupy.ElementwiseKernel, on any operands."""

import math
from collections.abc import Callable, Sequence
from functools import cached_property, lru_cache, partial
from typing import Any

from th2aten_cuda.arrays.layout import CPU, Layout, Sizes, broadcast_shape
from th2aten_cuda.fast_path import kernel_again
from th2aten_cuda.kernel_classes import generate, on_gpu
from th2aten_cuda.kernel_classes.call import Call, parse, refuse_stream, whole
from th2aten_cuda.launch import Launch


class ElementwiseKernel:
    """Runs `operation` once for each element. Takes the arguments of cupy.ElementwiseKernel.

    GPU operands run CuPy's class. CPU operands compile the same strings as C++.
    """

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
        **kwargs: Any,
    ) -> None:
        self.parameters = parse(name, in_params, False) + parse(name, out_params, True)
        if not name.isidentifier():
            raise ValueError(f"A kernel's name must be a C identifier, not {name!r}")
        if any(p.name == "i" for p in self.parameters):
            raise ValueError(f"{name}: `i` is the element's index; rename that parameter")
        self.operation, self.name, self.preamble = operation, name, preamble
        self.no_return, self.return_tuple, self.kwargs = no_return, return_tuple, kwargs
        self._strings = (in_params, out_params, operation, name, reduce_dims, preamble)

    @cached_property
    def cupy(self) -> Any:
        """The cupy.ElementwiseKernel that GPU operands run."""
        import cupy

        returns = (self.no_return, self.return_tuple)
        return cupy.ElementwiseKernel(*self._strings, *returns, **self.kwargs)

    def __call__(self, *arguments: Any, **options: Any) -> Any:
        """Takes the inputs, then all of the outputs or none, and `size=` if all arrays are raw."""
        if not options and (results := kernel_again(self, arguments)):
            return self._returned(results)
        if on_gpu.all_cupy(arguments):
            return on_gpu.call_directly(partial(self.cupy, **options), arguments)
        self._refuse_unknown(options)
        call = Call(self.name, self.parameters, arguments)
        shape = self._shape(call.layouts, options.get("size"))
        call.make_outputs(shape)
        if call.first.layout.device != CPU:
            on_gpu.call(partial(self.cupy, **options), call.first.layout, call.values)
            if not options:
                call.remember(self, self.starter(call.layouts))
        else:
            refuse_stream(self.name, options.get("stream"))
            if math.prod(shape):
                block_size = options.get("block_size", 128)
                call.run(self.describe(call.layouts, shape, block_size, call.from_op))
        return self._returned(call.results())

    def starter(self, layouts: tuple[Layout | None, ...]) -> Callable[[Sequence[Any]], None]:
        """Starts it on a GPU with no checks, given an address or a number for each of `layouts`."""
        return partial(on_gpu.call_again, self.cupy, layouts)

    def tuned(self) -> "ElementwiseKernel":
        """The same strings and the same call, on the loops that carry `ta.exp`."""
        from th2aten_cuda.kernel_classes.tuned import TunedElementwiseKernel

        return TunedElementwiseKernel(self)

    def _refuse_unknown(self, options: dict[str, Any]) -> None:
        for name in options:
            if name not in ("size", "block_size", "stream"):
                raise TypeError(f"{self.name} has no option {name}=; outputs go by position")

    def _returned(self, results: list[Any]) -> Any:
        if self.no_return:
            return None
        return tuple(results) if self.return_tuple or len(results) != 1 else results[0]

    def describe(
        self,
        layouts: tuple[Layout | None, ...],
        shape: Sizes,
        block_size: int = 128,
        trusted: bool = False,
    ) -> Launch:
        """The launch that CuPy would make, given a layout for each array and None for a number."""
        return generate.elementwise(self.strings, layouts, shape, block_size, trusted)

    @cached_property
    def strings(self) -> generate.Strings:
        return generate.Strings(
            self.name,
            tuple(self.parameters),
            self._strings[4],
            tuple(self.kwargs.get("options", ())),
            (
                ("preamble", self.preamble),
                ("loop_prep", self.kwargs.get("loop_prep", "")),
                ("operation", self.operation),
                ("after_loop", self.kwargs.get("after_loop", "")),
            ),
        )

    @lru_cache(maxsize=4096, typed=True)  # noqa: B019 (a kernel object is small)
    def _shape(self, layouts: tuple[Layout | None, ...], size: int | None) -> Sizes:
        looped = [x for p, x in zip(self.parameters, layouts, strict=False) if x and not p.raw]
        if bool(looped) == (size is not None):
            raise ValueError(f"{self.name}: give size= if, and only if, every array is raw")
        if size is not None:
            if (size := whole(self.name, "size", size)) < 0:
                raise ValueError(f"{self.name}: size must be 0 or more, not {size}")
            return (size,)
        for p in self.parameters[len(layouts) :]:
            if p.raw:
                raise ValueError(f"{self.name}: the raw output {p.name} has no size; pass it in")
        return broadcast_shape(self.name, *looped)
