"""Inside the installed torch: how an op is declared, and what the dispatcher holds for it."""

import re
from collections.abc import Callable
from importlib.resources import files
from typing import Any

import torch

from th2aten_course.fingerprint import DEVICES
from th2aten_course.show import say, show_code, table
from th2aten_cuda.extensions.request import lacking
from th2aten_cuda.private_torch import TorchDispatchMode, dispatch_keys, dispatch_table

_FILES = {"native_functions.yaml": "ATen/native", "derivatives.yaml": "autograd"}


def can_build(device: str = "cpu") -> bool:
    """Whether this machine can build an extension for `device`. If not, it says what to install."""
    if missing := lacking(device):
        say(f"**Not built here.** {missing} The cells that need it show a recording.")
    return not missing


def build_device(device: str) -> str:
    """Where an extension can run: on `device`, or on the CPU if a GPU lacks its compiler."""
    if device == "cuda" and (missing := lacking(device)):
        say(f"**The extension cannot be built for this GPU,** so it runs on the CPU. {missing}")
        return DEVICES["cpu"]
    return device


def show_entries(file: str, *ops: str) -> None:
    """The entries for `ops` in one of the lists from which PyTorch's code is generated."""
    text = (files("torchgen") / "packaged" / _FILES[file] / file).read_text(encoding="utf-8")
    entries = []
    for op in ops:
        if not (found := re.search(rf"(?m)^- \w+: {re.escape(op)}\(.*(\n .*)*", text)):
            raise ValueError(
                f"{file} has no entry {op!r}. Some have an overload, as in sub.Tensor."
            )
        entries.append(found[0])
    show_code("\n\n".join(entries), "yaml", f"`{file}` of torch {torch.__version__}")


def keys(tensor: torch.Tensor) -> list[str]:
    """The tensor's dispatch keys, the highest first."""
    return re.findall(r"\w+", dispatch_keys(tensor))[:0:-1]


def show_table(ops: list[Any], keys: list[str]) -> None:
    """For each key and op, the file that registered its kernel, or that the key is passed over."""

    def kernel(op: Any, key: str) -> str:
        rows = dispatch_table(op.name())
        row = re.search(rf"(?m)^{key}: (fallthrough )?registered at (?:.*[/\\])?([^:\n]+)", rows)
        return "no kernel" if not row else "falls through" if row[1] else row[2]

    names = [op.name() for op in ops]
    table(["key", *names], [[key, *(kernel(op, key) for op in ops)] for key in keys])


def calls(function: Callable[[], object]) -> list[str]:
    """The ops that get past autograd, on their way to a device's kernel, while `function` runs."""
    seen = []

    class Watch(TorchDispatchMode):
        def __torch_dispatch__(
            self, op: Any, types: Any, args: Any = (), kwargs: Any = None
        ) -> Any:
            seen.append(op.name())
            return op(*args, **kwargs or {})

    with Watch():
        function()
    return seen
