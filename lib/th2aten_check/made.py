"""An input that has a meaning, such as class labels: a function of the caller's makes it."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass

import torch
from torch import Tensor

from th2aten_check.shapes import LEADING, RESERVED, Pattern, Shapes, Sizes, format_sizes, shape_of


@dataclass(frozen=True)
class Maker:
    function: Callable[..., Tensor]
    position: int  # of its input
    pattern: Pattern
    parameters: tuple[str, ...]  # letters, "shape" or "dtype"

    @classmethod
    def of(cls, function: Callable[..., Tensor], position: int, shapes: Shapes) -> "Maker":
        known = [*(x for x in shapes.letters if x != LEADING), *RESERVED]
        try:
            signature = inspect.signature(function)
            takes_any = any(p.kind is p.VAR_KEYWORD for p in signature.parameters.values())
            names = tuple(x for x in known if takes_any or x in signature.parameters)
            signature.bind(**dict.fromkeys(names))
        except (TypeError, ValueError) as error:
            raise ValueError(
                f"inputs must be dtypes, or functions whose parameters are among {known}; "
                f"for input {position}: {error}"
            ) from None
        return cls(function, position, shapes.patterns[position], names)

    def __call__(self, sizes: Sizes, dtype: torch.dtype) -> Tensor:
        """Floats are cast to `dtype`, unless the function takes it and so chooses for itself."""
        shape = shape_of(self.pattern, sizes)
        known = {**sizes, "shape": shape, "dtype": dtype}
        x = self.function(**{name: known[name] for name in self.parameters})
        if not isinstance(x, Tensor) or x.shape != shape:
            found = f"shape {tuple(x.shape)}" if isinstance(x, Tensor) else type(x).__name__
            raise ValueError(
                f"the function for input {self.position} must return a tensor of shape {shape} "
                f"for {format_sizes(sizes)}, got {found}"
            )
        follows = (x.is_floating_point() or x.is_complex()) and "dtype" not in self.parameters
        return x.detach().to(dtype if follows else x.dtype).contiguous()
