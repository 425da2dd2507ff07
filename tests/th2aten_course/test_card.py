"""Lessons that share a card. tools/crowded_card.py tries them all on a real one."""

import pytest
import torch

from th2aten import course
from th2aten_check.bench import Recording
from th2aten_course import card, findings, lesson
from th2aten_cuda.gpu.machine import UnusableGPU, choose_device


@pytest.fixture
def said(monkeypatch):
    """On a machine that seems to have a GPU."""
    texts, on_cpu = [], Recording.start("cpu")
    for module in card, findings, lesson:
        monkeypatch.setattr(module, "say", texts.append)
    monkeypatch.setattr(card, "choose_device", lambda name: "cuda")
    monkeypatch.setattr(card, "get_ipython", lambda: None)
    monkeypatch.setattr(Recording, "start", lambda device: on_cpu)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (card.ROOM, 2**33))
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "0")
    return texts


def raising(error):
    def call(*arguments):
        raise error

    return call


def test_a_full_card_gives_the_cpu_unless_it_was_asked_for(said, monkeypatch):
    assert course.Lesson("trial").device == "cuda"
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (card.ROOM - 1, 2**33))
    assert course.Lesson("trial", "cuda").device == "cuda" and not said
    assert course.Lesson("trial").device == "cpu" and "memory is full" in said[0]


def test_a_lesson_that_gave_way_hides_the_card_from_torch_and_from_auto(said, monkeypatch):
    course.Lesson("trial")
    assert torch.cuda.is_available()
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda: (0, 2**33))
    course.Lesson("trial")
    assert not torch.accelerator.is_available() and choose_device("auto") == "cpu"


def test_of_the_cards_that_do_not_start_only_a_full_one_is_excused(said, monkeypatch):
    full = UnusableGPU("torch cannot run on the GPU: CUDA error: out of memory", "")
    monkeypatch.setattr(card, "choose_device", raising(full))
    assert course.Lesson("trial").device == "cpu"
    with pytest.raises(UnusableGPU):
        course.Lesson("trial", "cuda")
    monkeypatch.setattr(card, "choose_device", raising(UnusableGPU("CuPy is missing.", "")))
    with pytest.raises(UnusableGPU):
        course.Lesson("trial")


def test_an_experiment_that_does_not_fit_says_so(said):
    too_large = raising(torch.OutOfMemoryError("CUDA out of memory."))
    with pytest.raises(findings.NoResult, match="needs more memory"):
        course.Lesson("trial").finding("large", too_large)
    assert "too little free memory" in said[0]
    with pytest.raises(torch.OutOfMemoryError):
        course.Lesson("trial", "cuda").finding("large", too_large)
    with pytest.raises(RuntimeError, match="wrong result"):
        course.Lesson("trial").finding("wrong", raising(RuntimeError("a wrong result")))
