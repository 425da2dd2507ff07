"""The methods of a simulated launch that look inside it."""

from typing import Any

from th2aten_cuda.simulator.trace import Trace
from th2aten_cuda.simulator.viewer import Accesses, View, follow, history, view


class Inspectable:
    """Each method runs the launch again, on what its arrays held before it."""

    trace: Trace

    def history(self, array: Any, index: Any = (), block: Any = None) -> Accesses:
        """Each access to one element, in order.

        `array` is an argument of the launch, or the kernel's name for an argument or a shared
        array. `block` leaves out the others; each block has shared arrays of its own.

        >>> launch.history(y, (2, 3))
        >>> launch.history("tile", (0, 5), block=(1, 0))
        """
        return history(self.trace, array, index, block)

    def follow(self, block: Any = 0, thread: Any = 0) -> Accesses:
        """Each access of one thread to global or shared memory, in order.

        `block` and `thread` are coordinates such as (2, 1), or numbers counted with x fastest.

        >>> launch.follow(block=2, thread=3)
        """
        return follow(self.trace, block, thread)

    def view(
        self, expected: Any = None, *, block: Any = None, rtol: Any = None, atol: Any = None
    ) -> View:
        """The source beside the arrays, to step through in a notebook. `.save(path)` makes a page.

        It opens at the fault if there is one, or else at the first element that differs from
        `expected`: the right output, or a dict of several by their names in the kernel.
        Of a large launch it shows one block: `block`, or else the one where it opens.

        >>> launch.view(expected=a @ b)
        """
        return view(self.trace, expected, block, rtol, atol)
