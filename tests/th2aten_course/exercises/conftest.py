import pytest


@pytest.fixture
def no_fork(monkeypatch):
    """For Python answers that cannot hang or crash, and so need no dry run."""
    monkeypatch.setattr("th2aten_course.exercises.runaway.find_fatal", lambda runs: None)


@pytest.fixture
def no_nvrtc(monkeypatch):
    """For answers that must fail anyway. Asking NVRTC about each would double their cost."""
    name = "th2aten_cuda.simulator.trace.check_gpu_compatibility"
    monkeypatch.setattr(name, lambda *arguments, **options: None)
