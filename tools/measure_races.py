"""Prints performance.md's table of the calls that come closest to torch's. It takes seconds."""

import math
import sys
from collections.abc import Callable, Iterator
from functools import partial

import torch
from torch import Tensor
from torch.testing import assert_close

import th2aten as ta
from th2aten_check.bench import Recording, tables
from th2aten_check.bench.timing import measure

Race = tuple[str, str, Callable[[], Tensor], Callable[[], Tensor]]  # a name, a clock, ours, torch's
SILU = ta.ElementwiseKernel("T x", "T y", "y = x / (1 + exp(-x))", "silu").tuned()


def on_cpu() -> Iterator[Race]:
    threads = torch.get_num_threads()
    for n in 10**4, 10**5, 10**6, 15 * 10**6:
        x = torch.rand(n)
        yield f"exp, {n:,}, {threads} threads", "wall", partial(ta.exp, x), partial(torch.exp, x)
    ours, theirs = (partial(exp, x, out=x.clone()) for exp in (ta.exp, torch.exp))
    yield "The same with out=", "wall", ours, theirs
    torch.set_num_threads(1)
    for n in 10**4, 10**6, 15 * 10**6:
        y = (x := torch.rand(n)).clone()
        yield (
            f"`rsub_`, {n:,}, 1 thread",
            "wall",
            partial(ta.rsub_, x, 1),
            partial(torch.sub, 1, y, out=y),
        )
    torch.set_num_threads(threads)


def on_cuda() -> Iterator[Race]:
    x = torch.rand(10_000, device="cuda")
    y, z = x.clone(), x.clone()
    yield "exp, 10,000", "wall", lambda: ta.exp(x), lambda: torch.exp(x)
    yield "The same with out=", "wall", lambda: ta.exp(x, out=y), lambda: torch.exp(x, out=z)
    yield "rsub_, 10,000", "wall", lambda: ta.rsub_(y, 1), lambda: torch.sub(1, z, out=z)
    silu = torch.nn.functional.silu
    yield "A tuned silu, 10,000", "wall", lambda: SILU(x), lambda: silu(x)
    for dtype in torch.complex64, torch.complex128:
        x = torch.randn(2**26, device="cuda", dtype=dtype)
        yield f"exp, 2²⁶, {str(dtype)[6:]}", "device", partial(ta.exp, x), partial(torch.exp, x)
    sides = 15_357, 17_403
    x = torch.rand(math.prod(sides), device="cuda", dtype=torch.float16).view(sides).T
    y, z = x.contiguous(), x.exp().contiguous()
    name = "exp, transposed, odd, float16, against a plain copy"
    yield name, "device", partial(ta.exp, x, out=y), partial(z.clone().copy_, z)


def rows(device: str) -> Iterator[list[str]]:
    for name, clock, ours, theirs in on_cpu() if device == "cpu" else on_cuda():
        assert_close(ours(), theirs())
        times = measure({"ours": ours, "torch": theirs}, device, clock, repeats=21)
        a, b = times["ours"].us, times["torch"].us
        yield [name, f"{b:,.1f}", f"{a:,.1f}", f"{b / a:.2f}×"]


if __name__ == "__main__":
    for device in sys.argv[1:] or ["cpu"]:
        header = [Recording.start(device).hardware, "torch, µs", "th2aten, µs", "Speed"]
        print(tables.markdown(header, list(rows(device))), end="\n\n")
