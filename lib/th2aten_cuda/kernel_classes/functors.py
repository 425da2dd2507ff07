"""CuPy's strings as a functor, for `.tuned()`."""

import re
from collections.abc import Sequence

from th2aten_cuda.arrays.dtypes import NAMES
from th2aten_cuda.arrays.layout import Layout
from th2aten_cuda.kernel_classes.generate import ADDRESSES, THREADED
from th2aten_cuda.kernel_classes.spec import KernelSpec, c_types, defines
from th2aten_cuda.launch import UserKernel
from th2aten_cuda.loops.loop import Functor
from th2aten_cuda.source import WRAPPER, labelled, without_comments

# What only CuPy's own loops have.
CUPY_ONLY = rf"{THREADED}|\b(?:_ind|_in_ind|_out_ind)\b(?!\s*\.size)|\b(?:_raw_\w+|_i|_j)\b"
# What keeps a functor out of the CPU's fast mode, whatever the compiler finds.
NEEDS_CHECKED_MODE = r'\b(?:for|while|goto|(?:__)?asm(?:__)?|static|assert|__trap|atomic\w+)\b|["#]'
LARGEST_TOTAL = 128  # bytes: a block's totals must fit in shared memory

HEAD = """
#include <cupy/complex.cuh>
#ifdef __CUDACC_RTC__  // for M_PI and the like
#include <cupy/carray.cuh>
#include <cupy/math_constants.h>
#endif
struct _Count {{ long long n; __device__ ptrdiff_t size() const {{ return n; }} }};
{definitions}{preamble}
"""
# The strings have a struct of their own, in which every name of ours begins with an underscore.
ELEMENTWISE = """
struct _Strings {{
  _Count _ind; {numbers}
  __device__ void _element({parameters}) const {{ do {{ {operation}; }} while (false); }}
}};
struct _Functor : _Strings {{
  template <{types}>
  __device__ auto operator()({takes}) const {{ {before} _element({gives}); {after} }}
}};
"""
REDUCTION = """
typedef {reduce_type} _type_reduce;
typedef long long IndexT;
static_assert(sizeof(_type_reduce) <= {size}, ".tuned() takes a reduce_type of up to {size} bytes");
struct _Strings {{
  _Count _in_ind, _out_ind; {numbers}
  __device__ _type_reduce _identity() const {{ return _type_reduce({identity}); }}
  __device__ _type_reduce _map({inputs}) const {{ return static_cast<_type_reduce>({map_expr}); }}
  __device__ _type_reduce _reduce(_type_reduce a, _type_reduce b) const {{
    return ({reduce_expr});
  }}
  __device__ void _finish(_type_reduce _s, {outputs}) const {{
    {{ _type_reduce& a = _s; {post_map_expr}; }}
  }}
}};
struct _Functor : _Strings {{
  using Total = _type_reduce;
  __device__ Total identity() const {{ return _identity(); }}
  __device__ Total reduce(Total a, Total b) const {{ return _reduce(a, b); }}
  template <class... _In>
  __device__ Total map({index}const _In&... in) const {{ return _map({gives}in...); }}
  template <class... _In, {types}>
  __device__ void finish(Total a, {takes}, const _In&...) const {{ _finish(a, {results}); }}
}};
"""
# For fast.is_safe_unchecked: all the strings, run on values that the compiler cannot know.
PROBE = """
__device__ int _unknown(int x) {{ __asm__ volatile("" : "+r"(x)); return x; }}
template <class _T, int... _K> __device__ void _hide(_T& x, host::Numbers<_K...>) {{
  struct Bytes {{ unsigned char at[sizeof x]; }} bytes = __builtin_bit_cast(Bytes, x);
  ((bytes.at[_K] = _unknown(bytes.at[_K])), ...);
  x = __builtin_bit_cast(_T, bytes);
}}
#define _HIDE(x) _hide(x, host::UpTo<sizeof x>())
extern "C" __attribute__((flatten)) void _probe() {{
  _Strings _s{{}}; _HIDE(_s);
  {variables} {calls} {results}
}}
"""
REDUCING = "auto _a = _s._identity(); _HIDE(_a); _s._finish(_s._reduce(_a, _s._map({})), {});"


def refuse_untunable(spec: KernelSpec) -> None:
    """Name what only CuPy's loop can do."""
    texts = dict(spec.texts)
    found = [f"raw {p.type} {p.name}" for p in spec.parameters if p.raw]
    found += [name for name in ("loop_prep", "after_loop") if texts.get(name)]
    found += spec.find(CUPY_ONLY)
    found += [o for o in spec.options if not defines([o]) and "std=" not in o]
    if found:
        raise ValueError(
            f"{spec.name}: .tuned() cannot take `{found[0]}`, which needs CuPy's own loop; "
            "call the kernel without .tuned()"
        )
    if not any(p.output for p in spec.parameters):
        raise ValueError(f"{spec.name}: .tuned() needs an output; name one in out_params")


def elementwise(spec: KernelSpec, layouts: Sequence[Layout | None], given: bool) -> Functor:
    """`layouts` has None for each number. `given` says whether the caller passed the outputs."""
    parts = _Parts(spec, layouts, "i", "operation", given)
    outputs, inputs = parts.outputs, parts.inputs
    takes, gives = [], []
    for k, name in enumerate(outputs | inputs):
        takes.append(f"_T{k}& _{k}" if name in outputs else f"_T{k} _{k}")
        gives.append(f"_{k}" + (".value" if name in outputs else ".index" if name == "i" else ""))
    types, before, after = [f"class _T{k}" for k in range(len(takes))], "", ""
    if parts.reads == (False,) and inputs:  # the usual kind, which returns its result as `Exp` does
        (c_type,) = outputs.values()
        before, after, gives[0], parts.reads = f"{c_type} _y{{}};", "return _y;", "_y", ()
        types, takes = types[1:], takes[1:]
    return parts.functor(
        ELEMENTWISE,
        f"_s._element({', '.join(outputs | inputs)});",
        parameters=", ".join(_declared(outputs, "&") + _declared(inputs, " const")),
        types=", ".join(types),
        takes=", ".join(takes),
        gives=", ".join(gives),
        before=before,
        after=after,
    )


def reduction(spec: KernelSpec, layouts: Sequence[Layout | None], given: bool) -> Functor:
    parts = _Parts(spec, layouts, "_J", "post_map_expr", given)
    outputs, indexed = range(len(parts.outputs)), "_J" in parts.inputs
    if not dict(spec.texts)["reduce_type"]:
        parts.pieces["reduce_type"] = next(iter(parts.outputs.values()))
    return parts.functor(
        REDUCTION,
        REDUCING.format(", ".join(parts.inputs), ", ".join(parts.outputs)),
        size=total_size(spec, layouts),
        inputs=", ".join(_declared(parts.inputs, " const")),
        outputs=", ".join(_declared(parts.outputs, "&")),
        index="_loops::RowMajor at, " if indexed else "",
        gives="at.index, " if indexed else "",
        types=", ".join(f"class _T{k}" for k in outputs),
        takes=", ".join(f"_T{k}& _{k}" for k in outputs),
        results=", ".join(f"_{k}.value" for k in outputs),
    )


def total_size(spec: KernelSpec, layouts: Sequence[Layout | None]) -> int:
    """The size of reduce_type in bytes if it is a number, and otherwise a bound on it."""
    letters, types = c_types(spec.parameters, layouts)
    name = dict(spec.texts)["reduce_type"] or next(c for p, c in types.items() if p.output)
    sizes = {names.c: dtype.itemsize for dtype, names in NAMES.items()}
    return sizes.get(letters.get(name, name), LARGEST_TOTAL)


def mentions(spec: KernelSpec, index: str) -> bool:
    """Whether the strings may use the element's index."""
    text = next(text for label, text in spec.texts if label in ("operation", "map_expr"))
    seen = without_comments(text) + _macros(spec, text)
    return bool(re.search(rf"(?<![.\w]){index}\b", seen))


def _macros(spec: KernelSpec, text: str) -> str:
    """The definitions of all macros, if `text` uses one: it may stand for anything."""
    code = "\n".join([defines(spec.options), *(piece for _, piece in spec.texts)])
    found = list(re.finditer(r"#\s*define\s+(\w+)(?:.*\\\s*\n)*.*", without_comments(code)))
    used = any(re.search(rf"\b{macro[1]}\b", text) for macro in found)
    return "".join(f"\n{macro[0]}" for macro in found) if used else ""


def _surely_sets(text: str, name: str) -> bool:
    """Whether `text` sets an output before it can read it or leave. Then it is not loaded."""
    first = re.search(rf"\b{name}\b([^;]*)", text := without_comments(text))
    if not first or not re.match(r"\s*=[^=]", first[1]) or re.search(rf"\b{name}\b|{{", first[1]):
        return False
    before = text[: first.start()]
    branches = re.search(r"[{}#]|\b(?:if|for|while|do|switch|return|break|continue|goto)\b", before)
    return not branches and before.strip()[-1:] in ("", ";")


def _declared(variables: dict[str, str], how: str) -> list[str]:
    return [f"{c_type}{how} {name}" for name, c_type in variables.items()]


class _Parts:
    """What both kinds of functor are made of. `outputs` and `inputs` give C types by name."""

    def __init__(
        self, spec: KernelSpec, layouts: Sequence[Layout | None], index: str, sets: str, given: bool
    ) -> None:
        letters, types = c_types(spec.parameters, layouts)
        arrays = [p for p, x in zip(spec.parameters, layouts, strict=True) if x]
        self.spec = spec
        self.outputs = {p.name: types[p] for p in arrays if p.output}
        self.inputs = {index: "ptrdiff_t"} if mentions(spec, index) else {}
        self.inputs |= {p.name: types[p] for p in arrays if not p.output}
        setter = dict(spec.texts)[sets]
        hidden = bool(_macros(spec, setter))
        self.reads = tuple(given and (hidden or not _surely_sets(setter, y)) for y in self.outputs)
        self.pieces = {label: labelled(label, text) for label, text in spec.texts}
        self.pieces["numbers"] = "".join(
            f"alignas(8) alignas({types[p]}) {types[p]} {p.name}; "
            for p in spec.parameters
            if p not in arrays
        )
        typedefs = "".join(f"typedef {c} {letter};\n" for letter, c in letters.items())
        self.pieces["definitions"] = defines(spec.options) + typedefs

    def functor(self, template: str, calls: str, **pieces: object) -> Functor:
        text = WRAPPER + (HEAD + template).format(**self.pieces, **pieces)
        variables = self.outputs | self.inputs
        probe = text[: text.rindex("struct _Functor")] + PROBE.format(
            variables=" ".join(f"{c} {name}{{}}; _HIDE({name});" for name, c in variables.items()),
            calls=calls,
            results=" ".join(f"_HIDE({name});" for name in self.outputs),
        )
        spec = self.spec
        probe = "" if spec.has(NEEDS_CHECKED_MODE) else probe
        user = UserKernel(spec.name, pointers=spec.has(ADDRESSES), probe=probe)
        return Functor("_Functor", text, self.reads, user)
