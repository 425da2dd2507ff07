"""Runs the lessons on a GPU with little memory left, and keeps each open, as JupyterLab does.

    python tools/crowded_card.py [--leave GIB] [--quick] [LESSON...]

It takes all but 6 GiB of the card, so nothing else may use the card meanwhile. It prints what each
lesson holds once it is idle, and whether it had to give way to the others. It fails unless all
pass. The stored lessons are left as they are.
"""

import argparse
import sys
import tempfile
import time
from contextlib import ExitStack

import nbformat
import torch
from jupyter_client import KernelManager
from nbclient import NotebookClient
from nbclient.exceptions import CellExecutionError, DeadKernelError

from th2aten_course.cli import lessons
from th2aten_course.cli.kernelspec import own_kernel


def free_mib() -> int:
    return torch.cuda.mem_get_info()[0] // 2**20


def start_kernel(folder: str, kernels: ExitStack) -> KernelManager:
    """It imports torch while the earlier lessons run, which takes nothing of the card."""
    manager = KernelManager(kernel_name="python3")
    imports = "--IPKernelApp.exec_lines=__import__('th2aten.course') and None"
    manager.start_kernel(cwd=folder, extra_arguments=["--IPKernelApp.log_level=CRITICAL", imports])
    kernels.callback(manager.shutdown_kernel, now=True)
    return manager


def run(notebook: nbformat.NotebookNode, manager: KernelManager, quick: bool) -> str:
    """Why it fails, or nothing."""
    (parameters,) = (c for c in notebook.cells if "parameters" in c.metadata.get("tags", ()))
    parameters.source += f"\nquick = {quick}"
    try:
        NotebookClient(notebook, manager, timeout=900).execute()
    except (CellExecutionError, DeadKernelError) as error:
        return str(error)
    return ""


def gave_way(notebook: nbformat.NotebookNode) -> str:
    shown = str([cell.get("outputs") for cell in notebook.cells])
    if "memory is full" in shown:
        return ", on the CPU"
    count = shown.count("too little free memory")
    return f", with {count} of its experiments recalled" if count else ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="LESSON")
    parser.add_argument("--leave", type=float, default=6, metavar="GIB")
    parser.add_argument("--quick", action="store_true")
    options = parser.parse_args()
    paths, failures = lessons.find(options.names), 0
    with tempfile.TemporaryDirectory() as folder, own_kernel(), ExitStack() as kernels:
        managers = [start_kernel(folder, kernels) for _ in paths]
        taken = max(free_mib() - int(options.leave * 1024), 0)
        ballast = torch.empty(taken * 2**20, dtype=torch.uint8, device="cuda")
        print(f"{torch.cuda.get_device_name()}: {free_mib():,} MiB left", flush=True)
        for path, manager in zip(paths, managers, strict=True):
            before, start = free_mib(), time.monotonic()
            problem = run(notebook := nbformat.read(path, 4), manager, options.quick)
            failures += bool(problem)
            verdict, seconds = "FAILED" if problem else "passed", time.monotonic() - start
            memory = f"had {before:,} MiB, holds {before - free_mib():,}{gave_way(notebook)}"
            print(
                f"{verdict}  {path.stem} ({seconds:.0f} s): {memory}", problem[-2000:], flush=True
            )
        del ballast
    return min(failures, 1)


if __name__ == "__main__":
    sys.exit(main())
