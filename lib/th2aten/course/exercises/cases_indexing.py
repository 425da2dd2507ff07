"""Cases for the exercises in which the learner decides which thread takes which element.

No two inputs are alike, so a wrong index gives a wrong value. The last small case is the one
that a learner who passes sees drawn.
"""

import re
from typing import Any

import numpy as np

from th2aten.course.exercises.old_harness import Kernel, blank
from th2aten.course.exercises.old_verdict import expect, wrong


def distinct(n: int, seed: int = 0) -> np.ndarray:
    return np.random.default_rng(seed).permutation(n).astype(np.float32) + 1.5


def expect_owners(kernel: Kernel, threads: int, owners: np.ndarray, cause: str) -> None:
    """Element i must have been written by the grid's thread number `owners[i]`."""
    for i, owner in enumerate(owners.tolist()):
        (block, thread), wanted = kernel.writes.writers[i][0], divmod(owner, threads)
        if (block, thread) != wanted:
            raise wrong(
                f"The values are right, but y[{i}] was written by thread {thread} of block "
                f"{block}. It belongs to thread {wanted[1]} of block {wanted[0]}.",
                cause,
            )


def doubles(kernel: Kernel, n: int, blocks: int, threads: int) -> None:
    x = distinct(n)
    y = kernel.launch(f"n = {n}", blocks, threads, "y", x=x, y=blank(n), n=n)
    suspects = {"some elements are copied but not doubled.": np.where(y == x, x, 2 * x)}
    expect(y, 2 * x, "x is read at another index, or the formula is not 2 * x.", suspects)


def bounds_guard(kernel: Kernel) -> None:
    for n, threads in [(20, 8), (32, 16), (1, 4), (1000, 256), (27, 8)]:
        doubles(kernel, n, -(-n // threads), threads)
        cause = "the index does not count the threads block by block."
        expect_owners(kernel, threads, np.arange(n), cause)


def grid_stride(kernel: Kernel) -> None:
    for n, blocks, threads in [(40, 2, 8), (5, 2, 4), (13, 1, 4), (5000, 3, 32), (45, 3, 4)]:
        doubles(kernel, n, blocks, threads)
        cause = "neighbouring threads do not take neighbouring elements, as they do in a stride."
        expect_owners(kernel, threads, np.arange(n) % (blocks * threads), cause)


def vector_tail(kernel: Kernel) -> None:
    for n in [23, 32, 3, 1, 33, 62, 1021, 43]:
        doubles(kernel, n, -(-n // 16), 4)
        cause = "thread t no longer takes pack t."
        expect_owners(kernel, 4, np.arange(n - n % 4) // 4, cause)
    if not re.search(r"\bfloat4\b", re.sub(r"//.*", "", kernel.code)):
        raise wrong("The values are right, but nothing moves as a float4. Keep the packs.")


def strided_offset(kernel: Kernel) -> None:
    storage = 1000 + np.arange(120, dtype=np.float32)
    for view, rows, cols, offset, down, across in [
        ("a contiguous matrix", 3, 5, 0, 5, 1),
        ("a transposed matrix", 5, 3, 0, 1, 5),
        ("one row, expanded", 4, 6, 0, 0, 1),
        ("a slice with steps", 4, 7, 17, 24, 2),
    ]:
        n = rows * cols
        case = f"{view}, sizes ({rows}, {cols}), strides ({down}, {across}), offset {offset}"
        sizes: dict[str, Any] = {"rows": rows, "cols": cols, "offset": offset, "row_stride": down}
        y = kernel.launch(
            case, -(-n // 8), 8, "y", storage=storage, y=blank(n), **sizes, col_stride=across
        )
        row, col = divmod(np.arange(n), cols)
        start, by_rows = 1000 + offset, divmod(np.arange(n), rows)
        suspects = {
            "the offset is left out.": 1000 + row * down + col * across,
            "the strides are swapped.": start + row * across + col * down,
            "the strides are not used, as if the view were contiguous.": start + np.arange(n),
            "col_stride is not used.": start + row * down + col,
            "i is split by rows, but a row has cols elements.": start
            + by_rows[0] * down
            + by_rows[1] * across,
        }
        cause = "the row and column of i, or the sum that places them in the storage."
        want = start + row * down + col * across
        inputs = {"row": row, "column": col, "place in storage": want - 1000}
        expect(y, want, cause, suspects, inputs=inputs)


def broadcast_row(kernel: Kernel) -> None:
    for rows, cols in [(3, 5), (6, 4), (1, 7), (5, 1), (4, 7)]:
        n = rows * cols
        x, bias, i = distinct(n), 100 * distinct(cols, 1), np.arange(n)
        args = {"x": x, "bias": bias, "y": blank(n), "rows": rows, "cols": cols}
        y = kernel.launch(f"{rows} rows of {cols}", -(-n // 8), 8, "y", **args)
        suspects = {
            "bias is indexed by the row, not the column.": x + bias.take(i // cols, mode="clip"),
            "the column wraps after rows elements, not cols.": x + bias.take(i % rows, mode="clip"),
            "bias is not added.": x,
        }
        inputs = {"row": i // cols, "column": i % cols}
        expect(y, x + bias[i % cols], "the index into bias or x.", suspects, inputs=inputs)


def inplace_overlap(kernel: Kernel) -> None:
    for n, alpha in [(16, 2.0), (9, 3.0), (1, 2.0), (301, 0.5), (27, 2.0)]:
        x, case = distinct(n), f"n = {n}, alpha = {alpha:g}"
        got = kernel.launch(case, -(-n // 8), 8, "x", x=x, alpha=np.float32(alpha), n=n)
        want, first_half = x[::-1] - alpha * x, np.arange(n) < n / 2
        stale = want[::-1] - alpha * x
        suspects = {
            "an element is read after it was overwritten. Load both, then store both.": np.where(
                first_half == (got[0] == want[0]), want, stale
            ),
            "alpha scales the mirror element, not the element itself.": x - alpha * x[::-1],
        }
        expect(got, want, "the mirror's index, or the formula.", suspects, name="x")
        owners = [writers[0] for writers in kernel.writes.writers.values()]
        if (most := max(map(owners.count, owners))) > 2:
            raise wrong(f"The values are right, but one thread wrote {most} elements, not two.")
