"""A sampler's call that autograd or a tracer must see. As in torch, all its gradients are zero."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from th2aten.philox import Generator, Philox
from th2aten.rungs import check_rung
from th2aten.rungs.sampler import WORDS
from th2aten_cuda.arrays.dtypes import number
from th2aten_cuda.arrays.recording import is_traced
from th2aten_cuda.private_torch import is_leaf_or_view_of_one
from th2aten_cuda.registration import WithZeroGradient, register


def register_sampler(name: str, p_type: str, sampler: Callable[..., Tensor]) -> Any:
    """A pure function of `key`, which holds a seed and an offset. A compiler may merge calls."""

    def draw(x: Tensor, p: Any, key: Tensor, kernel: str) -> Tensor:
        seed, offset = (word % 2**64 for word in key.tolist())
        return sampler(torch.empty_like(x), p, generator=Philox(seed, offset), kernel=kernel)

    schema = f"{name}(Tensor x, {p_type} p, Tensor key, str kernel)"
    return register(schema, draw, lambda x, *_: torch.empty_like(x))


def record(
    sampler: Callable[..., Tensor], op: Any, x: Tensor, p: Any, generator: Generator, rung: str
) -> Tensor:
    """Fill `x` by `sampler`, or in a graph by `op`, its registered form."""
    name, given_p = sampler.__name__, p
    check_rung(name, rung)
    compiling = torch.compiler.is_dynamo_compiling()  # no other tracer would advance a Philox
    has_key = compiling and isinstance(generator, Philox) and rung in ("cupy", "tuned")
    if generator is not None and not has_key and is_traced(x):
        if not compiling:
            raise RuntimeError(f"{name}: a traced graph cannot hold a generator; pass none")
        return torch.compiler.disable(sampler)(x, p, generator=generator, kernel=rung)

    p = p.detach() if isinstance(p, Tensor) else number(name, "p", p, "a real number or a tensor")
    if is_traced(x):
        drawn = op(x.detach(), p, _key(generator), rung)
    elif x.requires_grad and is_leaf_or_view_of_one(x):  # copy_ would say so after the draw
        raise RuntimeError(f"{name}: x is a leaf that needs a gradient; use torch.no_grad()")
    else:
        drawn = sampler(torch.empty_like(x), p, generator=generator, kernel=rung)
    if isinstance(given_p, Tensor):
        drawn = WithZeroGradient.apply(drawn, given_p)
    return x.copy_(drawn)  # which gives the old x a zero gradient


def _key(generator: Generator) -> Tensor:
    if not isinstance(generator, Philox):
        return torch.randint(2**61, (2,), device="cpu") * 4
    seed, offset = generator.seed, generator.offset
    generator.offset += WORDS
    return torch.tensor([seed - 2**64 * (seed // 2**63), offset], device="cpu")
