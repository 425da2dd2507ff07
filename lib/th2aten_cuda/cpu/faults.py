"""What the runtime found, in words: the user's line, the thread, the array and the index."""

import ctypes
import math
import re
import warnings
from collections.abc import Sequence
from enum import IntEnum
from typing import Any, NamedTuple

import numpy as np

from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.cpu.assembly import indexed
from th2aten_cuda.cpu.program import Program, shared_declarations
from th2aten_cuda.diagnostics.user_code import UserCode
from th2aten_cuda.launch import Dim3, Launch
from th2aten_cuda.source import without_comments

# As in kernels/runtime/job.h.
Code = IntEnum(
    "Code",
    "OUT_OF_BOUNDS BAD_INDEX LOCAL_INDEX MISALIGNED DIVISION OTHER_BARRIER ABSENT_LANE ASSERTION "
    "NO_RETURN STACK CRASH STOPPED ODD_CAST ODD_SHIFT RACE UNINITIALIZED TOO_LONG BAD_FREE",
)
FAULT_KINDS = ("race", "out-of-bounds", "misaligned", "uninitialized", "barrier", "arithmetic")
VERBS = ("read", "wrote", "atomically updated")
BUILT_IN = {"threadIdx", "blockIdx", "blockDim", "gridDim", "warpSize"}  # variables, on the CPU
SUBSCRIPTS = r"\s*(?:\[(?:[^][]|\[[^][]*\])*\]\s*)+"  # as in a[i][at[j]]
ITEM_BYTES = {"double|long|size_t|int64": 8, "float(?!16)|int(?![18]|16)|unsigned$": 4}
ITEM_BYTES |= {"short|half(?!2)|float16|int16": 2, "char|bool|int8": 1}


class KernelFault(RuntimeError):
    """A kernel did something that has no meaning on a GPU. `kind` says what.

    `array` and `index` name the element, if there is one; `lines` are the lines that it quotes.
    """

    def __init__(self, message: str, kind: str = "") -> None:
        super().__init__(message)
        self.kind = kind
        self.array: str | None = None
        self.index: int | None = None
        self.lines: list[tuple[str, int]] = []

    def _render_traceback_(self) -> list[str]:
        """IPython shows this in place of the library's frames, which would teach nothing."""
        return [f"KernelFault: {self}"]


class IndexFault(KernelFault, IndexError):
    """An index past the end of a `raw` array."""


class Deed(ctypes.Structure):
    _fields_ = (
        ("site", ctypes.c_uint64),
        ("block", ctypes.c_int64),
        ("thread", ctypes.c_int),
        ("action", ctypes.c_int),
    )


class Fault(ctypes.Structure):
    _fields_ = (
        ("kind", ctypes.c_int),
        ("bytes", ctypes.c_int),
        ("address", ctypes.c_uint64),
        ("value", ctypes.c_int64),
        ("deed", Deed),
        ("other", Deed),
    )


class Region(NamedTuple):
    name: str
    space: str
    begin: int
    size: int
    first: int  # the address of element 0
    layout: Layout | None = None  # of an argument

    def distance(self, address: int) -> int:
        return max(self.begin - address, address - self.begin - self.size + 1, 0)


class Scene:
    """One fault, with all that is needed to speak of it."""

    def __init__(
        self, fault: Fault, launch: Launch, kernel: Program, regions: Sequence[Region], element: int
    ) -> None:
        self.fault, self.launch, self.kernel, self.regions = fault, launch, kernel, regions
        self.element = element
        self.array: str | None = None
        self.index: int | None = None
        self.lines: list[tuple[str, int]] = []

    def who(self, deed: Deed) -> str:
        block, thread = deed.block, deed.thread
        if self.kernel.build.one_thread:  # it stood in for the whole grid
            if self.element < 0:
                return "a thread"
            block, thread = divmod(self.element, self.launch.block[0])
        grid = self.launch.grid
        return f"thread {_position(thread, self.launch.block)} of block {_position(block, grid)}"

    def text(self, deed: Deed) -> str:
        return self.kernel.lines.get(self.kernel.sites.get(deed.site, ("", 0)), "")

    def quote(self, deed: Deed) -> str:
        """The line, set off below the sentence that speaks of it."""
        if deed.site not in self.kernel.sites:
            return "."
        label, number = self.kernel.sites[deed.site]
        self.lines.append((label, number))
        return f":\n    {label}, line {number}:  {self.text(deed).strip()}"

    def region(self) -> Region | None:
        """The array that the address is in, or else the one that the line most likely meant."""
        address, line = self.fault.address, self.text(self.fault.deed)
        nearest = min(self.regions, key=lambda r: r.distance(address))
        if nearest.distance(address) == 0:
            return nearest
        assigned = rf"(\w+){SUBSCRIPTS}(?:\.\w+\s*)*[-+*/|&^]?=(?!=)"
        if self.fault.deed.action == 1 and (targets := re.findall(assigned, line)):
            words = subscripted = set(targets)
        else:  # a read is of no array that is only assigned to
            line = re.sub(rf"\w+({SUBSCRIPTS}=(?!=))", r"\1", line)
            words, subscripted = set(re.findall(r"\w+", line)), set(re.findall(r"(\w+)\[", line))
        words -= BUILT_IN
        named = [r for r in self.regions if r.name in words and not self._is_pointer(r)]
        if closest := min(named, key=lambda r: r.distance(address), default=None):
            near = closest.distance(address) <= max(closest.size, 4096)
            alone = len(named) == 1 and subscripted <= {closest.name}
            if near or (alone and address > 1 << 16 and nearest.distance(address) > 64):
                return closest
        return nearest if nearest.distance(address) <= 4096 else None

    def _is_pointer(self, region: Region) -> bool:
        """A variable such as `__shared__ float* p`, whose index is into another array."""
        declared = rf"__(?:shared|device|constant)__[\w\s]*\*\s*{re.escape(region.name)}\b"
        return bool(re.search(declared, self.launch.source))

    def place(self, region: Region) -> tuple[str, str]:
        """The element, such as "x[27]", and a clause that says how large its array is."""
        declared = shared_declarations(self.launch.source).get(region.name, "")
        shape = None if region.layout else _shape(region.name, declared, self.launch.source)
        item = region.layout.itemsize if region.layout else _item_bytes(declared, self.fault.bytes)
        if shape is not None and region.size % math.prod(shape) == 0:
            item = region.size // math.prod(shape) or item
        address = self.fault.address
        if region.distance(address) == 0 and self.fault.kind == Code.OUT_OF_BOUNDS:
            address = region.begin + region.size  # a wide access that runs over the end
        self.array, self.index = region.name, (address - region.first) // item
        count, shared = region.size // item, "the shared array " * (region.space == "shared")
        size = f"{shared}{region.name} has {count:,} element{'s' * (count != 1)}"
        if region.layout and region.layout.count != count:
            size = f"{region.name} spans {count:,} elements of memory"
        if "extern" in declared:
            size += f" (shared_mem={self.launch.shared_bytes} counts bytes)"
        element = f"{region.name}[{self.index}]"
        if shape:
            row, rest = divmod(self.index, math.prod(shape[1:]))
            indices = (row, *np.unravel_index(rest, shape[1:]))
            element = region.name + "".join(f"[{k}]" for k in indices)
        return region.name if shape == [] and not self.index else element, size


def _position(number: int, sizes: Dim3) -> str:
    used = 3 if sizes[2] > 1 else 2 if sizes[1] > 1 else 1
    place = [int(k) for k in np.unravel_index(number, sizes, order="F")[:used]]
    return str(tuple(place) if used > 1 else place[0])


def _shape(name: str, declaration: str, source: str) -> list[int] | None:
    """A variable's declared sizes, if the text gives them plainly. One value has none."""
    text = without_comments(source)
    declarator = rf"\b{re.escape(name)}\s*((?:\[[^]]*\]\s*)*)(?:[,;=]|$)"
    found = re.search(declarator, declaration) or re.search(
        rf"__(?:device|constant)__[\w\s]*{declarator}", text
    )
    sizes = [_constant(size, text) for size in re.findall(r"\[(.*?)\]", found[1])] if found else [0]
    return sizes if all(sizes) else None


def _item_bytes(declaration: str, accessed: int) -> int:
    """The size of an element of a shared array. For a type of the user's, that of the access."""
    kind = re.sub(r"\w+\(.*?\)+|\w+\s*[\[,].*|\w+\s*$", "", declaration, flags=re.DOTALL).strip()
    if not re.search(r"[a-z][234]$", kind.replace("32", "").replace("64", "")):  # not a vector
        for pattern, size in ITEM_BYTES.items():
            if re.search(pattern, kind):
                return size
    return max(accessed, 1)


def _constant(expression: str, text: str) -> int:
    """The value of `2 * TILE + 1`, if the text defines each name as one plain number. Else 0."""

    def value(word: str) -> int:
        defined = rf"(?m)\b{re.escape(word)}(?:\s*=\s*| +)(\d+)\s*(?:[;,]|$)"
        found = {word} if word.isdigit() else set(re.findall(defined, text))
        return int(found.pop()) if word and len(found) == 1 else 0

    terms = [
        math.prod(value(word.strip()) for word in term.split("*")) for term in expression.split("+")
    ]
    return sum(terms) if all(terms) else 0


def explain(
    fault: Fault, launch: Launch, kernel: Program, regions: Sequence[Region], element: int = -1
) -> KernelFault:
    scene = Scene(fault, launch, kernel, regions, element)
    kind, story, fix = STORIES[Code(fault.kind)](scene)
    message = f"{kind} in {kernel.build.title}. {story[0].upper()}{story[1:]}\n{fix}".strip()
    error = (IndexFault if fault.kind == Code.BAD_INDEX else KernelFault)(message, kind)
    error.array, error.index, error.lines = scene.array, scene.index, scene.lines
    return error


def warn_of(doubt: Fault, launch: Launch, kernel: Program, regions: Sequence[Region]) -> None:
    """Something that the CPU carried out, and a GPU would not, or not with this result."""
    if (kernel, doubt.kind) not in _warned:
        _warned.add((kernel, doubt.kind))
        warnings.warn(str(explain(doubt, launch, kernel, regions)), stacklevel=5)


_warned: set[tuple[Program, int]] = set()
Story = tuple[str, str, str]  # the kind, what happened, and what would fix it


def _did(scene: Scene, deed: Deed, what: str) -> str:
    return f"{scene.who(deed)} {what}{scene.quote(deed)}"


def _out_of_bounds(scene: Scene) -> Story:
    deed, region = scene.fault.deed, scene.region()
    what = f"the address {scene.fault.address:#x}, which is in none of its arrays"
    fix = "Check how this line's index or pointer is worked out."
    if region:
        what = "{}, but {}".format(*scene.place(region))
        near = region.distance(scene.fault.address) <= max(region.size, 1 << 14)
        each = scene.fault.bytes // region.layout.itemsize if region.layout else 1
        if region.begin == scene.kernel.dynamic_shared:
            fix = "An `extern` array gets its size at the launch. Pass shared_mem=, in bytes."
        elif region.space == "shared":
            fix = "Check the index against the array's size. Each block has its own, from 0."
        elif 0 < region.begin - scene.fault.address <= max(region.size, 1 << 14):
            fix = "Keep the index inside the array. In C, a negative one does not wrap around."
        elif near and each > 1:
            fix = f"This access moves {each} elements at once. Its guard must allow for all {each}."
        elif near and re.search(r"\bif\s*\(.*<", scene.text(deed)):
            fix = "Keep the index inside the array. The guard on this line lets it through."
        elif near:
            fix = "Keep the index inside the array, as with a guard `if (i < n)` before this line."
    return "out-of-bounds", _did(scene, deed, f"{VERBS[deed.action]} {what}"), fix


def _bad_index(scene: Scene) -> Story:
    fault = scene.fault
    same = [r for r in scene.regions if r.layout and r.first == fault.address]
    region = next((r for r in same if not 0 <= fault.value < r.layout.count), same[0])  # type: ignore[union-attr]
    scene.array, scene.index, count = region.name, fault.value, region.layout.count  # type: ignore[union-attr]
    what = f"used {region.name}[{fault.value}], but {region.name} has {count} elements"
    return "out-of-bounds", _did(scene, fault.deed, what), "Guard the index, or lower size=."


def _local_index(scene: Scene) -> Story:
    fault, scene.index = scene.fault, scene.fault.value
    names = indexed(scene.text(fault.deed), fault.address)  # the address holds the column
    scene.array = names.pop() if len(names) == 1 else None
    where = f"{scene.array}, which has" if scene.array else "an array of"
    what = f"used the index {fault.value} in {where} {fault.bytes} elements"
    return "out-of-bounds", _did(scene, fault.deed, what), f"Keep it from 0 to {fault.bytes - 1}."


def _misaligned(scene: Scene) -> Story:
    fault, region = scene.fault, scene.region()
    where = scene.place(region)[0] if region else f"the address {fault.address:#x}"
    what = f"accessed {where} as a type that must start on a multiple of {fault.bytes} bytes, "
    what += f"and it starts {fault.address % fault.bytes} past one"
    fix = 'A GPU stops with "misaligned address". Move single elements there, or align the array.'
    return "misaligned", _did(scene, fault.deed, what), fix


def _division(scene: Scene) -> Story:
    fix = "A GPU goes on with a meaningless value. Test the divisor first."
    return "arithmetic", _did(scene, scene.fault.deed, "divided an integer by zero"), fix


def _other_barrier(scene: Scene) -> Story:
    first = _did(scene, scene.fault.other, "waits at one barrier")
    story = f"{first}\nwhile {_did(scene, scene.fault.deed, 'waits at another')}"
    fix = "A block's threads must meet at the same one. Move it out of the `if`, or if it is in a "
    return "barrier", story, fix + "loop, give every thread the same number of turns."


def _absent_lane(scene: Scene) -> Story:
    deed, other, mask = scene.fault.deed, scene.fault.other, f"{scene.fault.value:#010x}"
    fix = "A mask must name exactly the lanes that make the call. Or let all of them make it."
    if deed.thread == other.thread:
        return "barrier", _did(scene, deed, f"gave the mask {mask}, which leaves itself out"), fix
    first = _did(scene, deed, f"waits for the lanes of the mask {mask}")
    return "barrier", f"{first}\nbut {_did(scene, other, 'never comes, as it waits here')}", fix


def _race(scene: Scene) -> Story:
    deed, other, region = scene.fault.deed, scene.fault.other, scene.region()
    element = scene.place(region)[0] if region else "one place"
    story = _did(scene, other, f"{VERBS[other.action]} {element}")
    story += f"\nand {_did(scene, deed, f'{VERBS[deed.action]} it, with no barrier between them')}"
    line, one_line = scene.text(deed), len(set(scene.lines)) == 1
    code = " ".join(UserCode(scene.launch.name, scene.launch.source).code.values())
    fenced = "__threadfence" in code
    once = one_line and region and len(re.findall(rf"\b{region.name}\b", line)) == 1
    if once and re.search(r"[-+|&^]=|\+\+|--", line):
        fix = "Updates get lost. Use atomicAdd or its kin, or give each element one thread."
    elif one_line and deed.action == other.action == 1:
        fix = "Either may come last. Give each element one writer, or use an atomic."
    elif 2 in (deed.action, other.action) and one_line:
        fix = "An atomic is safe only among atomics. Use the value that it returns."
    elif deed.block != other.block and (other.action, deed.action) == (1, 2):
        fix = "No barrier holds between blocks. Give it its first value before the launch."
    elif deed.block != other.block and scene.fault.value and not fenced:  # after an atomic
        fix = "No barrier holds between blocks. Use a second launch, or if an atomic says that "
        fix += "the value is ready, put __threadfence() between the write and that atomic."
    elif deed.block != other.block:
        fix = "No barrier holds between blocks. Use an atomic, another array, or a second launch."
    elif _barrier_between(scene) and re.search(r"\b(for|while)\b", code):
        fix = "The barrier between these lines is not enough: the loop goes round, and the "
        fix += "next turn overtakes this one. End each turn with __syncthreads() too."
    elif deed.thread // 32 == other.thread // 32 and re.search(r"volatile|__syncwarp", code):
        fix = (
            "A warp's lanes need not move in step, and `volatile` does not make them. Put "
            "__syncwarp() between each read and write, or __syncthreads() if other warps take part."
        )
    else:
        fix = "Either may come first. Put __syncthreads() between the two, where all threads pass."
        if one_line:
            fix = (
                "Either may come first. If they are different turns of a loop, end each turn with "
                "__syncthreads(). If not, read into a variable, __syncthreads(), and then write."
            )
        if region and region.space != "shared" and math.prod(scene.launch.grid) > 1:
            fix += " If other blocks touch it too, no barrier helps: write to another array."
    if {deed.action, other.action} == {0, 2} and not one_line:
        fix += " For the value at this thread's own turn, use what the atomic returns."
    return "race", story, fix


def _barrier_between(scene: Scene) -> bool:
    """Whether the text has a barrier between the two lines that were quoted."""
    if len(scene.lines) < 2:
        return False
    (label, above), (same, below) = sorted(scene.lines)
    lines = (scene.kernel.lines.get((label, k), "") for k in range(above + 1, below))
    between = without_comments("\n".join(lines))
    return label == same and "__syncthreads" in between and "__global__" not in between


def _uninitialized(scene: Scene) -> Story:
    region = scene.region()
    element = scene.place(region)[0] if region else "shared memory"
    what = f"{VERBS[scene.fault.deed.action]} {element}, which no thread of its block has written"
    fix = "Shared memory starts as garbage. Write each element, then __syncthreads(), then read."
    return "uninitialized", _did(scene, scene.fault.deed, what), fix


def _plainly(kind: str, what: str, fix: str = "") -> Any:
    def story(scene: Scene) -> Story:
        fault = scene.fault
        sizes = {
            "value": fault.value,
            "bits": 8 * fault.bytes,
            "kb": math.floor(fault.value / 1024),
        }
        return kind, _did(scene, fault.deed, what.format(**sizes)), fix

    return story


STORIES = {
    Code.OUT_OF_BOUNDS: _out_of_bounds,
    Code.BAD_INDEX: _bad_index,
    Code.LOCAL_INDEX: _local_index,
    Code.MISALIGNED: _misaligned,
    Code.DIVISION: _division,
    Code.OTHER_BARRIER: _other_barrier,
    Code.ABSENT_LANE: _absent_lane,
    Code.RACE: _race,
    Code.UNINITIALIZED: _uninitialized,
    Code.ASSERTION: _plainly("assertion", "failed an assert"),
    Code.BAD_FREE: _plainly(
        "out-of-bounds",
        "freed what is no block of the heap",
        "Free only what this kernel's malloc or new gave, and only once.",
    ),
    Code.NO_RETURN: _plainly(
        "no-return", "left a function without returning a value", "Return one on every path."
    ),
    Code.STACK: _plainly(
        "stack-overflow",
        "used up its {kb:,} KB of stack",
        "Look for a recursion that does not end, or a very large local array.",
    ),
    Code.CRASH: _plainly(
        "crash",
        "crashed, and was stopped",
        "Look for a pointer that runs off a local array, or a printf whose %s is given a number.",
    ),
    Code.ODD_CAST: _plainly(
        "arithmetic",
        "cast a float that does not fit to an integer of {bits} bits. A GPU gives {value}, and "
        "this compiler does not",
        "Clamp the float first.",
    ),
    Code.ODD_SHIFT: _plainly(
        "arithmetic",
        "shifted an integer of {bits} bits by {value}",
        "A GPU shifts every bit out, and a CPU may not. Treat that case apart.",
    ),
}
