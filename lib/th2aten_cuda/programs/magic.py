"""The `%%cuda` cell."""

import argparse
import codecs
import inspect
import os
import shlex
import subprocess
import sys
import tempfile
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any, NoReturn, TextIO

from th2aten_cuda.programs.run import refuse_nvcc_flags, run_program

MAX_SHOWN = 1 << 20  # bytes of each stream, so that an endless loop cannot swamp the notebook


class ProgramFailed(RuntimeError):
    """So that the cell fails too, under papermill or Run All. What went wrong is in its output."""

    def _render_traceback_(self) -> list[str]:
        return [str(self)]


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise ValueError(message)


def cuda(line: str, cell: str) -> None:
    """Build the cell as a whole CUDA program, and run it: on the GPU, or with none on the CPU.

    %%cuda [FILE...] [-I DIR] [-D NAME=VALUE] [--report] [--device auto|cpu|cuda] [-- ARGUMENT...]
    """
    from IPython.core.error import UsageError

    parser = _Parser(add_help=False)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("-I", action="append", type=Path, default=[Path()], dest="includes")
    parser.add_argument("-D", action="append", default=[], dest="defines")
    parser.add_argument("--report", action="store_true")
    parser.add_argument("--device", choices=("auto", "cpu", "cuda"), default="auto")
    with tempfile.TemporaryDirectory() as folder:
        source = Path(folder, "cell.cu")
        source.write_text("\n" + cell, encoding="utf-8")  # line 1 is the one with %%cuda
        try:
            words = shlex.split(line)
            ours = words.index("--") if "--" in words else len(words)
            if "--help" in words[:ours]:
                return print(inspect.getdoc(cuda))
            refuse_nvcc_flags(words[:ours])
            options = vars(parser.parse_intermixed_args(words[:ours]))
            options["files"].insert(0, source)
            status = run_program(**options, arguments=words[ours + 1 :], start=_in_the_cell)
        except ValueError as error:
            raise UsageError(f"%%cuda: {error}") from None
        except KeyboardInterrupt:
            raise ProgramFailed("The program was stopped.") from None
    if status:
        raise ProgramFailed(f"The program failed, with status {status}.")


def load_ipython_extension(shell: Any) -> None:
    """`%load_ext th2aten` calls this."""
    # Without this mark, IPython would take `$x` and `{x}` on the first line for Python's.
    cuda._ipython_magic_no_var_expand = True  # type: ignore[attr-defined]
    shell.register_magic_function(cuda, "cell")


def _in_the_cell(command: Sequence[str], environment: Mapping[str, str]) -> int:
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, stdin=subprocess.DEVNULL, stdout=pipe, stderr=pipe, env=environment
    ) as program:
        pairs = (program.stdout, sys.stdout), (program.stderr, sys.stderr)
        relays = [threading.Thread(target=_relay, args=pair, daemon=True) for pair in pairs]
        try:
            for relay in relays:
                relay.start()
            while any(relay.is_alive() for relay in relays):
                relays[relays[1].is_alive()].join(0.1)
            return program.wait()
        finally:
            program.kill()


def _relay(source: IO[bytes], target: TextIO) -> None:
    decode, shown = codecs.getincrementaldecoder("utf-8")("replace").decode, 0
    while data := os.read(source.fileno(), 1 << 16):
        if shown < MAX_SHOWN:
            shown += len(data)
            cut = f"\n[only the first {shown:,} bytes are shown]\n" if shown >= MAX_SHOWN else ""
            print(decode(data) + cut, end="", file=target, flush=True)
