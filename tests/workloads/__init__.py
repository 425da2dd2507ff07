"""Real workloads at real sizes, in the styles that people write: the yardstick of `ta.estimate`.

    call = CASES["softmax_online"].prepare("cpu", small=True)
    call()                  # only launches, and may be repeated
    assert call.matches()   # after one call, call.result is call.expected()

A name is a kernel's, and after a slash, what sets this launch of it apart. Cases with the same
`.job` do the same work at the same size. The rows of `RECORDING` come from `workloads.record`.
"""

from hashlib import sha256
from pathlib import Path

from workloads import arithmetic, images, irregular, library, products, rows, scans
from workloads.case import Case

RECORDING = Path(__file__).with_name("h100.json")

CASES = {
    name: Case(name, job, setup)
    for subject in (products, rows, images, irregular, scans, arithmetic, library)
    for job, (setup, *names) in subject.JOBS.items()
    for name in names
}

# The third whose names hash lowest took no part in shaping the estimate.
HELD_OUT = set(sorted(CASES, key=lambda name: sha256(name.encode()).digest())[: len(CASES) // 3])
