"""The process of a whole program on the CPU. run.py starts it. It never imports torch."""

import contextlib
import ctypes
import json
import os
import re
import resource
import signal
import struct
import sys
import threading
import traceback
import warnings
from pathlib import Path
from typing import NoReturn

from th2aten_cuda.cpu.faults import KernelFault
from th2aten_cuda.diagnostics.errors import CompileError
from th2aten_cuda.programs import bridge
from th2aten_cuda.programs.build import Recipe, build
from th2aten_cuda.programs.kernel import Call, Kernel
from th2aten_cuda.programs.memory import Memory
from th2aten_cuda.programs.reporter import Reporter
from th2aten_cuda.programs.runtime import FREED_BY, Runtime

MAIN = """extern int main(int, char**, char**);
extern char** environ;
int host_main(int count, char** arguments) { return main(count, arguments, environ); }
"""
SIGNALS = {
    signal.SIGFPE: "The program divided an integer by zero",
    signal.SIGILL: "The program left a function without returning a value, or hit a trap",
    signal.SIGABRT: "The program aborted",
}
FREES = re.compile(r"\b(free|delete)\b")  # which read a header just before the block
libc = ctypes.CDLL(None)


def say(text: object) -> None:
    print(f"th2aten: {text}", file=sys.stderr, flush=True)


def main(
    files: list[str], flags: list[str], arguments: list[str], report: bool, on_fault: str
) -> NoReturn:
    """The file `on_fault` is made if there is one: the program's own status may be 0."""

    def fault(error: KernelFault) -> None:
        Path(on_fault).touch()
        say(error)

    for number in signal.SIGINT, signal.SIGPIPE:
        signal.signal(number, signal.SIG_DFL)
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    warnings.showwarning = lambda message, *_, **__: say(message)
    (requests, to_python), (from_python, answers) = os.pipe(), os.pipe()
    try:
        built = build([Path(file) for file in files], Recipe(flags), MAIN)
        runtime = Runtime(built, Reporter(built.files, fault, say), Memory(protects=True))
        if report:
            _report_launches(runtime)
        sys.stdout = runtime.printed
        threading.Thread(target=_explain_crashes, args=(runtime, requests, answers)).start()
        library = bridge.load(runtime, _stop, to_python, from_python)
    except Exception as error:
        _stop(error)
    words = [os.fsencode(word) for word in (Path(files[0]).stem, *arguments)]
    libc.exit(library.host_main(len(words), (ctypes.c_char_p * (len(words) + 1))(*words)))
    raise AssertionError


def _stop(error: BaseException) -> NoReturn:
    libc.fflush(None)
    if isinstance(error, RuntimeError | OSError):
        print(error, file=sys.stderr) if isinstance(error, CompileError) else say(error)
    elif not isinstance(error, SystemExit):
        traceback.print_exception(error)
    sys.stderr.flush()
    os._exit(1)


def _explain_crashes(runtime: Runtime, requests: int, answers: int) -> None:
    while True:
        number, address, place = struct.unpack("qQq", os.read(requests, 24))
        os.write(answers, bytes([_goes_on(runtime, number, address, place)]))


def _goes_on(runtime: Runtime, number: int, address: int, place: int) -> bool:
    reporter, it = runtime.reporter, runtime.memory.find(address)
    if number in SIGNALS:
        reporter.mistake("crash", SIGNALS[signal.Signals(number)], place=place)
    elif not it:
        what = "a null pointer" if address < 4096 else "an address that is not its own"
        reporter.mistake("crash", f"The program used {what}", place=place)
    elif it.freed_at is not None:
        what = f"Host code used {it.kind} memory that has been freed"
        reporter.mistake("use-after-free", what, reporter.history(it), place=place)
    elif it.begin - 16 <= address < it.begin and FREES.search(reporter.quote(place)):
        what = f"Host code freed {it.kind} memory as if it were its own"
        advice = f"That goes to {FREED_BY[it.kind]}."
        reporter.mistake("allocation", what, reporter.history(it), advice, place=place)
    elif it.kind == "device":
        advice = (
            "Only a kernel can reach it. Move the data with cudaMemcpy, or use cudaMallocManaged."
        )
        what = "Host code used a pointer to device memory"
        reporter.mistake("out-of-bounds", what, reporter.history(it), advice, place=place)
    elif not it.begin <= address < it.end:
        what = (
            f"Host code used byte {address - it.begin:,} of {it.size:,} bytes of {it.kind} memory"
        )
        reporter.mistake("out-of-bounds", what, reporter.history(it), place=place)
    else:
        for writer in (at for begin, end, at in it.pending if begin <= address < end):
            what = f"Host code used {it.kind} memory that a GPU may still be writing"
            began = f"That began here{reporter.quote(writer)}"
            advice = "The host does not wait for it. Call cudaDeviceSynchronize() in between."
            reporter.mistake("race", what, began, advice, place=place)
            it.pending = ()
        runtime.memory.open_around(it, address)
        return True
    with contextlib.suppress(Exception):
        runtime.finish()  # a launch that failed may be the cause
    return False


def _report_launches(runtime: Runtime) -> None:
    """Before the first launch of each kernel on each grid, count a sample of it, with no effect."""
    from th2aten_cuda.cpu.variables import variables_of
    from th2aten_cuda.estimator.call import source_of
    from th2aten_cuda.estimator.card import load_card
    from th2aten_cuda.estimator.source import Inputs
    from th2aten_cuda.simulator.report import of_any_size

    card = load_card("H100")
    seen: set[object] = set()

    def start(kernel: Kernel, call: Call) -> None:
        if (key := (kernel, call.launch.grid, call.launch.block)) not in seen:
            seen.add(key)
            with runtime.launcher.untimed():
                inputs = Inputs(call.given, variables_of(kernel.source).by_name())
                report = of_any_size(source_of(call.launch, inputs, card), card)
                print(f"\n{report}\n", file=sys.stderr)
        runtime.launcher.run_checked(kernel, call)

    runtime.launcher.start = start


if __name__ == "__main__":
    main(**json.loads(sys.argv[1]))
