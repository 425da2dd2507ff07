"""A unit as the host's compiler gets it: with no device code, and with calls in place of <<<>>>."""

import re
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from itertools import pairwise

from th2aten_cuda.files import CPU_HEADERS
from th2aten_cuda.programs.declarations import SPACES, Declaration, Parser
from th2aten_cuda.programs.unit import DEVICE_HEADER, Token, Unit

# The namespaces of which host code sees nothing.
DEVICE_NAMESPACES = {"cooperative_groups", "cub", "nvcuda", "wmma"}
SPELLINGS = {
    **dict.fromkeys(("__global__", "__host__", "__noinline__", "__grid_constant__", *SPACES), ""),
    "__forceinline__": "inline",
    "host": "host_",  # ours is a namespace
}
# Which arguments of a copy may point at the host's variables.
HOST_POINTERS = {
    **dict.fromkeys(("cudaMemcpy", "cudaMemcpyAsync"), (0, 1)),
    **dict.fromkeys(("cudaMemcpyToSymbol", "cudaMemcpyToSymbolAsync"), (1,)),
    **dict.fromkeys(("cudaMemcpyFromSymbol", "cudaMemcpyFromSymbolAsync"), (0,)),
}
PLAIN_ADDRESS = re.compile(r"(\( [\w ]+[ *]+\) )?(& )?(?!__null)[A-Za-z_]\w*( \[ 0 \])*")


class HostText:
    """`number` is the unit's, among those of its program. `renamed` changes the user's words."""

    def __init__(self, unit: Unit, number: int, renamed: Mapping[str, str] = {}) -> None:
        self.unit, self.number, self.parser = unit, number, Parser(unit.tokens)
        self.words = self.parser.words
        self.spellings = SPELLINGS | dict(renamed)
        self.replaced: dict[int, str] = {}
        self.before: dict[int, str] = {}
        self.device_lambda: Token | None = None
        self._device_names = set(DEVICE_NAMESPACES)
        self._overloads: Counter[str] = Counter()
        for declaration in self.parser.declarations:
            self._declaration(declaration)
        for k in self.host_code():
            self._token(k)

    def host_code(self) -> Iterator[int]:
        """The tokens that are left."""
        return (k for k in range(self.parser.count) if k not in self.replaced)

    def insert(self, k: int, text: str) -> None:
        self.before[k] = self.before.get(k, "") + text

    def __str__(self) -> str:
        """Every line keeps its number."""
        text, tokens, pieces, done = self.unit.text, self.unit.tokens, [], 0
        for k in sorted({*self.replaced, *self.before} - {len(tokens)}):
            old = tokens[k].text
            new = self.replaced.get(k, old).ljust(len(old)) + "\n" * old.count("\n")
            pieces += [text[done : tokens[k].start], self.before.get(k, ""), new]
            done = tokens[k].start + len(old)
        return "".join([*pieces, text[done:], self.before.get(len(tokens), ""), "\n"])

    def _drop(self, span: Iterable[int]) -> None:
        self.replaced |= dict.fromkeys(span, "")

    def _declaration(self, it: Declaration, is_member: bool = False) -> None:
        device_only = it.is_function and "__device__" in it.words and "__host__" not in it.words
        head = range(it.begin, it.body or it.end)
        if it.members:
            for member in it.members:
                self._declaration(member, is_member=True)
        elif it.is_kernel:
            self._kernel(it)
        elif it.is_function and not device_only:
            inside = (k for k in it.span[len(head) :] if self.words[k] == "__device__")
            self.device_lambda = self.device_lambda or next(
                (self.unit.tokens[k] for k in inside), None
            )
        elif self.words[it.begin : it.begin + 2] == ["using", "namespace"]:
            if self._names_a_device_type(head):
                self._device_names |= _types_in(self.unit.headers)
        elif "__shared__" in it.words or self._names_a_device_type(head):
            self._drop(() if "namespace" in it.words else it.span)
            if not it.is_function and not it.is_device_variable and not is_member:
                self._device_names.update(it.names)
        elif it.is_device_variable and "extern" not in it.words and "template" not in it.words:
            self._variable(it)
        elif device_only and "constexpr" not in it.words and it.body:
            self._device_function(it, is_member)

    def _names_a_device_type(self, span: range) -> bool:
        return not self._device_names.isdisjoint(self.words[span.start : span.stop])

    def _device_function(self, it: Declaration, is_member: bool) -> None:
        """It stays declared, since host code may name it as a template's argument."""
        assert it.body
        if it.initialisers and is_member:
            self._drop(range(it.initialisers, it.end))
            self.replaced[it.initialisers] = ";"
        elif it.initialisers:
            self._drop(it.span)
        else:
            self._drop(range(it.body, it.end))
            self.replaced[it.body] = "{ host::device_function_was_called(); }"

    def _kernel(self, it: Declaration) -> None:
        if not it.body:
            return
        values = []
        for k, (name, place, is_pack) in enumerate(self.parser.parameters_of(it)):
            if not name:
                self.insert(place, name := f" host_unnamed{k}")
            name = self.spellings.get(name, name)
            values.append(f", host::Passed<decltype({name})>::as({name}){'...' if is_pack else ''}")
        bound = "0"
        if "__launch_bounds__" in it.words:
            at = self.words.index("__launch_bounds__", it.begin) + 1
            text, tokens = self.unit.text, self.unit.tokens
            bound = text[tokens[at].start : tokens[self.parser.partner[at]].start + 1]
            bound = "host::first" + re.sub(r"\s", " ", bound)
        overload = self._overloads[it.names[-1]]
        self._overloads[it.names[-1]] += 1
        known = f"{self.number}, {overload}, {bound}, typeid(host_inside*)"
        self._drop(range(it.body, it.end))
        self.replaced[it.body] = (
            f"{{ struct host_inside; host::launch({known}{''.join(values)}); }}"
        )

    def _variable(self, it: Declaration) -> None:
        managed = int("__managed__" in it.words)
        for name in it.names:
            spelt = self.spellings.get(name, name)
            known = f'"{name}", {self.number}, {managed}, {spelt}'
            self.insert(it.end, f" static int host_variable_{name} = host::variable({known}); ")

    def _token(self, k: int) -> None:
        words, parser = self.words, self.parser
        if k in self.replaced or words[k : k + 2] in (["host", "::"], ["host", "{"]):
            return
        if words[k] in self.spellings:
            self.replaced[k] = self.spellings[words[k]]
        elif words[k] in ("__launch_bounds__", "__maxnreg__"):
            self._drop(range(k, parser.past(k + 1)))
        elif words[k] == "__align__":
            self.replaced[k] = "__attribute__((aligned"
            self.insert(parser.past(k + 1), "))")
        elif words[k : k + 3] == ["<"] * 3 and words[k - 1] != "operator":
            self._launch(k)
        elif words[k] in HOST_POINTERS and words[k + 1] == "(":
            self._copy(k)

    def _copy(self, k: int) -> None:
        """Have the compiler tell the size behind the likes of `values` or `(void*)&total`."""
        end = self.parser.partner[k + 1]
        commas = [at for at in self.parser.outside_brackets(k + 2, end) if self.words[at] == ","]
        for number, (before, after) in enumerate(pairwise([k + 1, *commas])):
            text = " ".join(self.spellings.get(x, x) for x in self.words[before + 1 : after])
            if number in HOST_POINTERS[self.words[k]] and PLAIN_ADDRESS.fullmatch(text):
                room = f"__builtin_object_size({text}, 0)"
                self.insert(before + 1, f"(host::note_room({text}, {room}), ")
                self.insert(after, ")")

    def _launch(self, k: int) -> None:
        """`f<<<sizes>>>(x)` becomes `(host::configure(sizes), f(x))`."""
        words, parser = self.words, self.parser
        for at in parser.outside_brackets(k + 3, parser.count):
            if words[at] == ";":
                return  # the compiler will object
            if words[at : at + 4] == [">", ">", ">", "("]:
                start = parser.start_of_operand(k)
                kernel = " ".join(self.replaced.get(j, words[j]) for j in range(start, k))
                self._drop([*range(start, k + 3), *range(at, at + 3)])
                self.replaced[k] = "(host::configure("
                self.replaced[at] = "), " + re.sub(r"(?<=[^\w\s]) (?=[^\w\s])", "", kernel)
                self.insert(parser.past(at + 3), ")")
                return


def _types_in(headers: list[str]) -> set[str]:
    """Those that these headers of the device's, or their neighbours, may define."""
    paths = [CPU_HEADERS / name for name in headers if DEVICE_HEADER.fullmatch(name)]
    paths += [
        each for path in paths if path.parent != CPU_HEADERS for each in path.parent.rglob("*.*")
    ]
    text = "".join(path.read_text(encoding="utf-8") for path in paths)
    return set(re.findall(r"(?m)^(?:template <.*> )?(?:struct|class|using) (\w\w+)", text))
