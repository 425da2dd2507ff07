"""Reads what `th2aten bench` recorded: `Recording.load(path)`."""

from th2aten_check.bench import Recording

__all__ = ["Recording"]
