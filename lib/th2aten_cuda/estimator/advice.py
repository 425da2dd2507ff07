"""Each limit's name, why it holds a launch back, and what to try."""

from typing import NamedTuple

MEMORY, SECTORS, REFETCH = "the memory", "wasted sectors", "bytes that are fetched again"
L2, ATOMICS, SHARED, BANKS = "L2", "contended atomics", "shared memory and L1", "bank conflicts"
IN_FLIGHT, STARTS = "too few bytes in flight", "the rate at which blocks start"
FEW_BLOCKS, UNEVEN, LAUNCH = "too few blocks", "uneven blocks", "the launch"
BARRIERS, LOCAL, CONSTANT = "barriers", "local memory", "constant memory"
INSTRUCTIONS, DIVERGENCE, DEPENDENT = "instructions", "divergence", "dependent steps"
FLOAT32, FLOAT16, FLOAT64 = (f"float{bits} arithmetic" for bits in (32, 16, 64))
INTEGER, SPECIAL, TENSOR = "integer arithmetic", "special functions", "tensor cores"


class Words(NamedTuple):
    why: str  # with fields that limit.py fills in
    advice: str


WORDS = {
    MEMORY: Words(
        "no kernel moves these bytes much faster",
        "Only fewer bytes will help: a smaller dtype, or one kernel in place of two (lesson 17).",
    ),
    SECTORS: Words(
        "about {asked:.2g} bytes move for each one that is needed",
        "Let neighbouring threads touch neighbouring elements, at most 16 bytes each at a time, by "
        "way of a tile in shared memory if need be (lesson 12).",
    ),
    REFETCH: Words(
        "the memory moves about {moved:.2g} times the bytes of the arrays",
        "Use each byte while it is near: keep it in registers or shared memory (lesson 16).",
    ),
    L2: Words(
        "each byte of the arrays goes through it about {through_l2:,.0f} times",
        "Let a block load what its threads share once, into shared memory, and take larger tiles "
        "(lesson 16).",
    ),
    ATOMICS: Words(
        "updates of one place must take turns",
        "Add up within each warp and block first, and make one atomic for each block (lesson 13).",
    ),
    SHARED: Words(
        "loads, stores and shuffles are {accesses:.0%} of the instructions",
        "Let each thread keep values in registers, and work out several results from them "
        "(lesson 16).",
    ),
    BANKS: Words(
        "they cause {conflicts:.0%} of the wavefronts",
        "Pad each row of the shared array by one element, or let neighbouring threads take "
        "neighbouring words (lesson 12).",
    ),
    IN_FLIGHT: Words(
        "an SM's {warps} warps mostly wait for loads, of about {load:.2g} bytes a thread",
        "Let each thread load 16 bytes at once, or several elements before it uses one "
        "(lesson 04).",
    ),
    STARTS: Words(
        "each block moves only {block_bytes:,.0f} bytes",
        "Give each block more to do: more threads, or more elements for each (lesson 04).",
    ),
    FEW_BLOCKS: Words(
        "the grid has {blocks:,}, and the {sms} SMs have room for {room:,}",
        "Share the work among more blocks, several for each SM (lesson 13).",
    ),
    UNEVEN: Words(
        "the others have long ended when the slowest does",
        "Share the longest block's work among several (lesson 13).",
    ),
    LAUNCH: Words(
        "to start a kernel takes longer than this one's work",
        "Little in the kernel will show at this size. Do more in each launch, or fuse it with the "
        "next (lessons 03 and 17).",
    ),
    BARRIERS: Words(
        "each block stops at about {barriers:,.0f} of them",
        "Do more between barriers, and within a warp use shuffles instead (lesson 13).",
    ),
    LOCAL: Words(
        "each thread has {local:,} bytes that are not in registers",
        "Keep fewer values in each thread, and index its arrays only by constants, so that they "
        "stay in registers (lesson 16).",
    ),
    CONSTANT: Words(
        "it gives a warp one value at a time",
        "Put a table that lanes read at different places in shared memory (lesson 11).",
    ),
    INSTRUCTIONS: Words(
        "each thread runs about {instructions:,.0f}",
        "Use fewer, wider loads, and work out indices and tests once for several elements "
        "(lesson 04).",
    ),
    DIVERGENCE: Words(
        "on average {lanes:.0f} of a warp's 32 lanes take part in an instruction",
        "Give the threads of a warp work of the same kind and length (lesson 13).",
    ),
    DEPENDENT: Words(
        "an SM's {warps} warps mostly wait for their own last result",
        "Give each thread several results that do not wait for one another, or let more warps fit "
        "on an SM (lesson 16).",
    ),
    FLOAT32: Words(
        "it is {float32:.0%} of the instructions",
        "What is left to gain lies in fewer other instructions, in less arithmetic, or for a "
        "product in the tensor cores (lesson 16).",
    ),
    FLOAT16: Words(
        "it is {float16:.0%} of the instructions",
        "Work on pairs with half2, or for a product use the tensor cores (lesson 16).",
    ),
    FLOAT64: Words(
        "it is {float64:.0%} of the instructions, and has fewer units than float32",
        "Use float32 where it will do. A constant such as 0.5 is a double: write 0.5f (lesson 08).",
    ),
    INTEGER: Words(
        "it is {integer:.0%} of the instructions",
        "Work out each index once, in 32 bits, and divide only by constants (lesson 04).",
    ),
    SPECIAL: Words(
        "with conversions they are {special:.0%} of the instructions, and have few units",
        "Take fewer: keep a result that is used twice, and multiply by a reciprocal (lesson 08).",
    ),
    TENSOR: Words(
        "they are busy most of the time", "This is near the most that wmma gives (lesson 16)."
    ),
}
# What an ElementwiseKernel's or a ReductionKernel's strings cannot mend.
OF_CUPYS_LOOP = FEW_BLOCKS, IN_FLIGHT, STARTS, INSTRUCTIONS, SECTORS, BARRIERS
TUNE = "CuPy chooses this loop and grid. `.tuned()` puts the strings on faster ones (lesson 09)."
