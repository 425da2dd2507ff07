"""Cuts a unit's tokens into declarations, and says for each which side it belongs to.

This is no C++ parser. It matches brackets, and knows the few shapes that a declaration can have
outside a function. The compiler judges all that is inside them.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field

from th2aten_cuda.programs.unit import Token

CLASS_KEYS = {"struct", "class", "union", "enum"}
# Followed by parentheses that hold no parameters.
NOT_FUNCTIONS = {"__attribute__", "__launch_bounds__", "__maxnreg__", "__align__", "alignas"}
NOT_FUNCTIONS |= {"__declspec", "decltype", "__typeof__", "noexcept", "requires", "explicit"}
NOT_FUNCTIONS |= {"__cluster_dims__", "static_assert"}
TYPE_WORDS = {"void", "bool", "char", "short", "int", "long", "float", "double", "auto"}
TYPE_WORDS |= {"signed", "unsigned"}
QUALIFIERS = {"const", "volatile", "__restrict__", "__restrict", "__grid_constant__", "register"}
SPACES = {"__device__", "__constant__", "__managed__", "__shared__"}
CLOSERS = {"(": ")", "[": "]", "{": "}"}


def is_name(word: str) -> bool:
    return bool(re.fullmatch(r"[^\W\d][\w$]*", word)) and word not in TYPE_WORDS | QUALIFIERS


@dataclass(eq=False)
class Declaration:
    """Its parts are positions among the unit's tokens."""

    begin: int
    scope: tuple[str, ...]  # the named namespaces around it
    end: int = 0
    words: set[str] = field(default_factory=set)  # outside brackets, and before any initialiser
    names: list[str] = field(default_factory=list)  # that it may declare; a function's is the last
    parameters: int | None = None  # the `(`
    initialisers: int | None = None  # the `:` of a constructor
    body: int | None = None  # the `{` of a function
    members: list["Declaration"] = field(default_factory=list)

    @property
    def span(self) -> range:
        return range(self.begin, self.end)

    @property
    def is_function(self) -> bool:
        return self.parameters is not None and not self.words & {"typedef", "using"}

    @property
    def is_kernel(self) -> bool:
        return self.is_function and "__global__" in self.words

    @property
    def is_device_variable(self) -> bool:
        return not self.is_function and bool(self.words & SPACES)


class Parser:
    """`declarations` are those in namespaces. The tokens that are in none open or close one."""

    def __init__(self, tokens: Sequence[Token]) -> None:
        self.words = [token.text for token in tokens] + [";"] * 3  # so that it can look ahead
        self.count = len(tokens)
        self.partner: dict[int, int] = {}
        opened: list[int] = []
        for k, word in enumerate(self.words):
            if word in CLOSERS:
                opened.append(k)
            elif opened and word == CLOSERS[self.words[opened[-1]]]:
                self.partner[k], self.partner[opened[-1]] = opened[-1], k
                opened.pop()
            elif word in CLOSERS.values():
                opened = opened if opened and self.words[opened[-1]] != "{" else [k]
                break
        self.unmatched = opened[-1] if opened else None  # if there is one, nothing else is known
        self.declarations = [] if opened else list(self._scope(0, self.count, ()))

    def past(self, k: int) -> int:
        """The position after this token, or after its partner if it opens a bracket."""
        return (self.partner[k] if self.words[k] in CLOSERS else k) + 1

    def outside_brackets(self, begin: int, end: int) -> Iterator[int]:
        while begin < min(end, self.count):
            yield begin
            begin = self.past(begin)

    def past_angles(self, k: int) -> int:
        """The position after the `>` that closes this `<`."""
        depth = 0
        for at in self.outside_brackets(k, self.count):
            depth += (self.words[at] == "<") - (self.words[at] == ">")
            if depth == 0:
                return at + 1
            if self.words[at] in (";", ")", "}"):
                break
        return k + 1

    def start_of_operand(self, end: int) -> int:
        """Where the likes of `a.b[i]` or `ns::f<int>` begin, given the position after them."""
        words, k = self.words, end - 1
        while k > 0:
            if words[k] in (")", "]") and k in self.partner:
                k = self.partner[k]
                if self._is_operand_before(k):
                    k -= 1
                    continue
                return k
            if words[k] == ">" and (opening := self._opening_angle(k)):
                k = opening - 1
            k -= words[k - 1] == "template"
            if words[k - 1] not in (".", "->", "::"):
                return k
            if words[k - 1] == "::" and not self._is_operand_before(k - 1, closers=(">",)):
                return k - 1
            k -= 2
        return 0

    def _is_operand_before(self, k: int, closers: Sequence[str] = (")", "]", ">")) -> bool:
        word = self.words[k - 1]
        if word == ")" and self.words[self.partner.get(k - 1, 1) - 1] in ("if", "for", "while"):
            return False
        if word == ">":
            return bool(self._opening_angle(k - 1))
        return word in closers or (is_name(word) and word not in ("return", "else", "do"))

    def _opening_angle(self, k: int) -> int | None:
        depth = 0
        while k > 0 and self.words[k] not in (";", "{", "(", "["):
            depth += (self.words[k] == ">") - (self.words[k] == "<")
            if depth == 0:
                return k
            k = min(k, self.partner.get(k, k)) - 1
        return None

    def _scope(self, k: int, end: int, scope: tuple[str, ...]) -> Iterator[Declaration]:
        words = self.words
        while k < min(end, self.count):
            if words[k] in ("public", "private", "protected") and words[k + 1] == ":":
                k += 2
            elif (brace := self._opens_namespace(k)) is not None:
                names = [w for w in words[k:brace] if is_name(w)]
                names = [w for w in names if w not in ("inline", "namespace", "extern")]
                yield from self._scope(brace + 1, self.partner[brace], (*scope, *names))
                k = self.past(brace)
            else:
                yield (found := self._declaration(k, min(end, self.count), scope))
                k = found.end

    def _opens_namespace(self, k: int) -> int | None:
        """The `{` of a namespace or an `extern "C"` block that begins here."""
        words = self.words
        if words[k] == "extern" and words[k + 1].startswith('"'):
            return k + 2 if words[k + 2] == "{" else None
        if words[k + (words[k] == "inline")] != "namespace":
            return None
        k = next(at for at in range(k, len(words)) if words[at] in ("{", "=", ";"))
        return k if words[k] == "{" else None

    def _declaration(self, k: int, end: int, scope: tuple[str, ...]) -> Declaration:
        words, found, in_value, has_class_body = self.words, Declaration(k, scope), False, False
        while k < end and words[k] != ";":
            word, before, following = words[k], words[k - 1], self.past(k)
            if in_value:
                in_value = word != ","
            elif word == "operator":
                found.names.append(word)
                first = k + 2 if words[k + 1] == "(" else k + 1
                following = next((at for at in range(first, end) if words[at] == "("), end)
                found.parameters, following = following, self.past(following)
            elif word == "<" and found.initialisers is None:
                following = self.past_angles(k)
            elif word == "=":
                found.words.add(words[k + 1] if found.is_function else "=")  # as in `= default`
                in_value = True
            elif word == ":" and found.is_function:
                found.initialisers = k
            elif word == "(" and before not in NOT_FUNCTIONS and found.parameters is None:
                if words[k + 1] in ("*", "&"):  # as in `float (*f)(float)`
                    found.names += filter(is_name, words[k:following])
                    following = self.past(following) if words[following] == "(" else following
                else:
                    found.parameters = k
            elif word == "{" and found.is_function:
                if found.initialisers is None or before in (")", "}", "..."):
                    found.body, k = k, following
                    while words[k] == "catch":
                        k = self.past(self.past(k + 1))
                    found.end = min(k, end)
                    return found
            elif word == "{" and "enum" in found.words:
                inside = self.outside_brackets(k + 1, following)
                found.names += [words[at] for at in inside if words[at - 1] in ("{", ",")]
            elif word == "{" and found.words & CLASS_KEYS and not has_class_body:
                has_class_body = True
                found.members = list(self._scope(k + 1, following - 1, scope))
            elif word not in CLOSERS:
                found.words.add(word)
                if found.parameters is None and self._is_declared(k):
                    found.names.append(word)
            k = following
        found.end = min(k + 1, end)
        return found

    def _is_declared(self, k: int) -> bool:
        """Whether this is the name of a class, or the last word of a declarator."""
        words = self.words
        if not is_name(words[k]) or words[k] in NOT_FUNCTIONS:
            return False
        after = self.past_angles(k + 1) if words[k + 1] == "<" else k + 1
        if words[after] == "(" and words[after + 1] in ("*", "&"):
            return False
        return words[after] in (";", ",", "=", "[", "(", "{", ":", "final", "__attribute__")

    def parameters_of(self, function: Declaration) -> Iterator[tuple[str | None, int, bool]]:
        """For each: its name if it has one, where that goes if not, and whether it is a pack."""
        assert function.parameters is not None
        words, k, end = self.words, function.parameters + 1, self.partner[function.parameters]
        while k < end and words[k : k + 2] != ["void", ")"]:
            name, place, typed, pack = None, None, False, False
            while k < end and words[k] != ",":
                word, following = words[k], self.past(k)
                if word == "<" and is_name(words[k - 1]):
                    following = self.past_angles(k)
                elif word in ("=", "["):
                    place = place or k
                elif place or word in NOT_FUNCTIONS or word in ("typename", *CLASS_KEYS):
                    pass
                elif word == "(" and words[k + 1] in ("*", "&"):
                    name, place = next(filter(is_name, words[k:following]), None), following - 1
                elif is_name(word) and typed and words[k - 1] != "::":
                    name = word
                pack |= word == "..."
                typed |= word in TYPE_WORDS or (is_name(word) and word not in CLASS_KEYS)
                typed &= word != "typename"
                k = following
            yield name, place or k, pack
            k += 1
