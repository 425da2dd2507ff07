"""Compiled kernels on disk. A file appears whole or not at all, so processes need no lock."""

import hashlib
import os
import shutil
import tempfile
import zlib
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import platformdirs


def folder() -> Path:
    chosen = os.environ.get("TH2ATEN_CACHE")
    return Path(chosen or platformdirs.user_cache_dir("th2aten")).expanduser().resolve()


def cached(key: str, suffix: str, build: Callable[[Path], object]) -> Path:
    """The file for `key`. If there is none, or it is damaged, `build` writes it to a given path."""
    stem = hashlib.sha256(key.encode()).hexdigest()[:32]
    place = folder() / stem[:2]  # a class's answers would make one folder slow to list

    def name_for(file: Path) -> Path:  # with a checksum: loading half a library would crash
        return place / f"{stem}-{zlib.crc32(file.read_bytes()):08x}{suffix}"

    for path in place.glob(f"{stem}-*{suffix}"):
        with suppress(OSError):  # one that cannot be read is damaged too
            if path == name_for(path):
                return path
    try:
        place.mkdir(parents=True, exist_ok=True)
        scratch = tempfile.TemporaryDirectory(dir=place)
    except OSError as error:
        raise OSError(
            f"The kernel cache {folder()} cannot be written ({error.strerror}). "
            "Set TH2ATEN_CACHE to a folder that can."
        ) from None
    with scratch:
        built = Path(scratch.name, stem + suffix)
        build(built)
        path = name_for(built)
        shutil.rmtree(path, ignore_errors=True)  # a folder of that name cannot be replaced
        try:
            built.replace(path)
        except PermissionError:  # Windows, when another process has built and loaded it
            if path != name_for(path):
                raise
    return path
