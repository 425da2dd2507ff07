"""Whether an op's work grows with the square of a size, so that a long input would never end."""

import itertools
from collections.abc import Callable
from typing import Any

from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from th2aten_check.shapes import Shapes, Sizes
from th2aten_cuda.private_torch import TorchDispatchMode


class ElementsMade(TorchDispatchMode):
    """Counts the elements of every tensor that torch's ops return."""

    count = 0

    def __torch_dispatch__(
        self, func: Callable[..., Any], types: Any, args: Any = (), kwargs: Any = None
    ) -> Any:
        x = func(*args, **(kwargs or {}))
        self.count += x.numel() if isinstance(x, Tensor) else 0
        return x


def squared_letters(
    shapes: Shapes, op: Callable[..., object], draw: Callable[[Sizes], list[Tensor]]
) -> tuple[str, ...]:
    """Those that `op` loops over twice, as attention does over its sequence."""

    def made(sizes: Sizes) -> int:
        inputs = draw(sizes)
        with sdpa_kernel(SDPBackend.MATH), ElementsMade() as elements:  # a fused one shows nothing
            op(*inputs)
        return elements.count

    def is_squared(letter: str) -> bool:
        sizes = [shapes.snap({**shapes.small, letter: n}) for n in (60, 120, 180)]
        try:
            near, far = (
                (made(b) - made(a)) / (b[letter] - a[letter]) for a, b in itertools.pairwise(sizes)
            )
        except Exception:  # it does not take three such sizes
            return False
        return far > 1.01 * near > 0

    return tuple(filter(is_squared, shapes.free))
