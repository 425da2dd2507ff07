"""One suite for both back ends: a test that takes `device` runs on the CPU and on CUDA."""

import signal

import pytest
import torch
from hypothesis import HealthCheck, settings

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=40,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

# A shell's background job starts with SIGINT ignored, so a test of an interrupt would never end.
signal.signal(signal.SIGINT, signal.default_int_handler)

NO_GPU = "no CUDA GPU on this machine"


@pytest.fixture(scope="session", params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def device(request):
    return request.param


def pytest_collection_modifyitems(items):
    if not torch.cuda.is_available():
        for item in items:
            if item.get_closest_marker("gpu"):
                item.add_marker(pytest.mark.skip(reason=NO_GPU))


def pytest_terminal_summary(terminalreporter):
    def count(outcome):
        reports = terminalreporter.stats.get(outcome, [])  # a skipped module has no keywords
        return sum("gpu" in getattr(report, "keywords", ()) for report in reports)

    why = "" if torch.cuda.is_available() else f" ({NO_GPU})"
    terminalreporter.write_line(
        f"GPU tests: {count('passed')} passed, {count('skipped')} skipped{why}"
    )
