"""A shift by the type's width or more. A GPU shifts every bit out, and a CPU wraps the count."""

import re

CHECK = "ubsan_handle_shift"  # in the assembly of a kernel that may make one
# Or g++ leaves a count's `& 31` to the processor, and picks other instructions that wrap it.
GCC_AS_WRITTEN = "-fdisable-rtl-combine"
GCC_BY_CL = "-mno-bmi2"  # the only form that ON_X86 knows

# A shift of 128 bits tests this bit of the count, and needs the processor to wrap the rest.
PICKS_A_HALF = re.compile(r"\b(?:test|and)[bwlq]\s+\$64,")
ON_X86 = re.compile(r"(?m)^\s*(s[ah][lr])([bwlq])\s+%cl,\s*(.+)$")
ON_ARM = re.compile(r"(?m)^\s*(ls[lr]|asr)\s+([wx]\w+), ([wx]\w+), [wx](\d+)$")
IN_LLVM = re.compile(
    r"(?m)^  %([\w.]+) = (shl|lshr|ashr)(?: nuw| nsw| exact)* i(32|64) (\S+), ([^\s,]+)(.*)$"
)


def saturated_on_x86(assembly: str) -> str:
    """g++ keeps only the count's low byte, on Arm too. runtime/checks.h stops if that misleads."""

    def saturated(found: re.Match[str]) -> str:
        op, value, bits = found[1] + found[2], found[3], 64 if found[2] == "q" else 32
        return (
            f"cmpb ${bits}, %cl\njb 8f\n{op} ${bits - 1}, {value}\n{op} $1, {value}\njmp 9f\n"
            f"8: {op} %cl, {value}\n9:"
        )

    return ON_X86.sub(saturated, assembly)


def saturated_on_arm(assembly: str) -> str:
    def saturated(found: re.Match[str]) -> str:
        op, result, value, count = found.groups()
        bits = 64 if result[0] == "x" else 32
        tests = "".join(f"tbnz w{count}, {k}, 8f\n" for k in range(bits.bit_length() - 1, 8))
        far = f"{op} {result}, {value}, {bits - 1}\n{op} {result}, {result}, 1"
        return f"{tests}{found[0]}\nb 9f\n8: {far}\n9:"

    return ON_ARM.sub(saturated, assembly)


def refused(assembly: str) -> str:
    """For a kernel whose shifts must be left as they are: such a shift is then a fault."""
    return assembly.replace("__ubsan_handle_shift_out_of_bounds", "host_refuse_shift")


def saturated_in_llvm(llvm: str) -> str:
    def saturated(found: re.Match[str]) -> str:
        result, op, bits, value, count, place = found.groups()
        kind, own = f"i{bits}", f"%shift.{result}"
        return (
            f"  {own}.fits = icmp ult {kind} {count}, {bits}\n"
            f"  {own}.near = {op} {kind} {value}, {count}\n"
            f"  {own}.far = {op} {kind} {value}, {int(bits) - 1}\n"
            f"  {own}.out = {op} {kind} {own}.far, 1\n"
            f"  %{result} = select i1 {own}.fits, {kind} {own}.near, {kind} {own}.out{place}"
        )

    return IN_LLVM.sub(saturated, llvm)
