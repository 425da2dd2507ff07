"""A unit's device code, as a Launch's source: one kernel, and all that it names."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator

from th2aten_cuda.cpu.name_clashes import OWN
from th2aten_cuda.programs.declarations import Declaration, Parser
from th2aten_cuda.programs.unit import Token, Unit
from th2aten_cuda.source import WRAPPER

STD = ("algorithm", "array", "functional", "limits", "type_traits", "utility")
# What the host's headers have left in the text, or a struct that both sides use may hold.
HEAD = """#define __assert_fail(...) __trap()
#define __assert_rtn(...) __trap()
#ifdef __CUDACC_RTC__  // for an estimate
#define HOST_INLINE __forceinline__
#else
typedef struct CUstream_st* cudaStream_t;
typedef struct CUevent_st* cudaEvent_t;
enum cudaError_t { cudaSuccess };
struct cudaExtent { size_t width, height, depth; };
struct cudaPitchedPtr { void* ptr; size_t pitch, xsize, ysize; };
#endif
"""
ON_THE_DEVICE = {"__global__", "__device__", "constexpr", "default", "delete"}


class DeviceText:
    def __init__(self, unit: Unit, head: str = "") -> None:
        self.unit, self.parser = unit, Parser(unit.tokens)
        includes = "".join(f"#include <{name}>\n" for name in (*STD, *unit.headers))
        self.head = HEAD + includes + head
        self.declarations = self.parser.declarations
        self.kernels = [it for it in self.declarations if it.is_kernel and it.body]
        self.left_out: set[Declaration] = set()  # it might have been for the device, and is not
        self._tokens = {it: list(self._device_tokens(it)) for it in self.declarations}
        inside = {k for it in self.declarations for k in it.span}
        self._namespaces = [k for k in range(len(unit.tokens)) if k not in inside]
        self._spelt = {  # the host may write such a variable, which a compiler cannot see
            k: unit.tokens[k]._replace(text="__attribute__((used))")
            for it in self.declarations
            for k in (it.span if it.is_device_variable and "extern" not in it.words else ())
            if unit.tokens[k].text in ("__device__", "__managed__") and not it.members
        }
        self._by_name: dict[str, list[Declaration]] = defaultdict(list)
        for it in filter(self._may_be_for_device, self.declarations):
            names = it.names[-1:] if it.is_function else it.names
            is_directive = {"using", "namespace"} <= it.words
            for name in ["operator"] if is_directive else names:  # which are used with no name
                self._by_name[name].append(it)

    def kernel(self, name: str, overload: int) -> Declaration:
        return [it for it in self.kernels if it.names[-1] == name][overload]

    def needed(self, kernels: Iterable[Declaration], names: Iterable[str] = ()) -> set[Declaration]:
        """The kernels, and each declaration that they or `names` lead to."""
        found: set[Declaration] = set()
        seen, waiting = {"operator", *names}, list(kernels)
        for kernel in list(waiting):
            waiting += self._companions(kernel)
        waiting += [it for name in seen for it in self._by_name[name]]
        while waiting:
            if (it := waiting.pop()) not in found and it not in self.left_out:
                found.add(it)
                new = {self.parser.words[k] for k in self._tokens[it]} - seen
                seen |= new
                waiting += [other for name in new for other in self._by_name[name]]
        return found

    def source(
        self, declarations: Iterable[Declaration], renamed: Declaration | None = None
    ) -> str:
        """The function `renamed` gets OWN before its name."""
        tokens, spelt = self.unit.tokens, self._spelt
        if renamed and renamed.parameters:
            name = tokens[renamed.parameters - 1]
            spelt = spelt | {renamed.parameters - 1: name._replace(text=OWN + name.text)}
        positions = sorted(
            [*self._namespaces, *(k for it in declarations for k in self._tokens[it])]
        )
        text = "".join(_lines(spelt.get(k) or tokens[k] for k in positions))
        return f"{self.head}{text}\n{WRAPPER}".encode(errors="replace").decode()

    def at(self, label: str, line: int) -> Iterator[Declaration]:
        """Those that have a token on this line."""
        for it in self.declarations:
            if any(self.unit.tokens[k][2:4] == (label, line) for k in it.span):
                yield it

    def _companions(self, kernel: Declaration) -> Iterator[Declaration]:
        """A specialisation needs its template, whose defaults may be in a prototype."""
        words = self.parser.words
        is_special = words[kernel.begin : kernel.begin + 3] == ["template", "<", ">"]
        for it in self.declarations:
            same = it.is_kernel and it.names[-1:] == kernel.names[-1:] and it.scope == kernel.scope
            if same and words[it.begin : it.begin + 2] == ["template", "<"]:
                sizes = (len(list(self.parser.parameters_of(each))) for each in (it, kernel))
                if "template" in kernel.words and len(set(sizes)) == 1:
                    yield from [it] if is_special or not it.body else []

    def _may_be_for_device(self, it: Declaration) -> bool:
        if it.is_kernel or ("template" in it.words and self.parser.words[it.begin + 1] != "<"):
            return False
        if it.is_function:  # `const int n(4);` looks like one
            return bool(it.words & ON_THE_DEVICE) or ("const" in it.words and not it.body)
        types = {"typedef", "using", "namespace", "enum", "concept", "template"}
        is_class = bool(it.members) or self.parser.words[it.begin] in ("struct", "class", "union")
        return is_class or it.is_device_variable or bool(it.words & {"const", "constexpr", *types})

    def _device_tokens(self, it: Declaration) -> Iterator[int]:
        """All but those of a class's host functions."""
        k = it.begin
        for member in it.members:
            yield from range(k, member.begin)
            is_trait = {"template", "static"} <= member.words and not member.body  # never called
            if not member.is_function or member.words & ON_THE_DEVICE or is_trait:
                yield from self._device_tokens(member)
            k = member.end
        yield from range(k, it.end)


def linked(unit: Unit, others: Iterable[Unit]) -> Unit:
    """With the others' code after its own, if it declares device code that it does not define."""
    declared, defined = set[str](), set[str]()
    for it in Parser(unit.tokens).declarations:
        for each in (it, *it.members):
            if each.is_function and "__device__" in each.words:
                has_code = each.body or each.words & {"default", "delete"}
                (defined if has_code else declared).update(each.names[-1:])
            elif each.is_device_variable and "__shared__" not in each.words:
                (declared if "extern" in each.words else defined).update(each.names)
    for other in others if declared - defined else ():
        unit = unit._replace(
            tokens=[*unit.tokens, *(x for x in other.tokens if x.label not in unit.files)],
            files=unit.files | other.files,
            headers=list(dict.fromkeys(unit.headers + other.headers)),
        )
    return unit


def _lines(tokens: Iterable[Token]) -> Iterator[str]:
    """Each token on its own line and in its own column."""
    label, line, column = "", 0, 0
    for token in tokens:
        if (token.label, token.line) != (label, line) or token.column < column:
            follows = (token.label, token.line) == (label, line + 1)
            yield "\n" if follows else f'\n#line {token.line} "{token.label}"\n'
            label, line, column = token.label, token.line, 0
        yield " " * (token.column - column) + token.text
        line, column = line + token.text.count("\n"), token.column + len(token.text)


def name_expression(demangled: str) -> str:
    """`ns::f<16>` from `ns::f<16>(float*)::host_inside*`."""
    name = demangled.replace("(anonymous namespace)::", "").removeprefix("void ")
    name = name.rpartition("::host_inside")[0]
    depth = 0
    for k in reversed(range(len(name))) if name.endswith(")") else ():
        depth += (name[k] == ")") - (name[k] == "(")
        if depth == 0:
            name = name[:k]
            break
    # A function that is a template's argument is spelt with its parameters.
    return re.sub(r"&\((?:\w+ )*([\w:]+(?:<[^()]*>)?)\([^()]*\)\)", r"&\1", name)
