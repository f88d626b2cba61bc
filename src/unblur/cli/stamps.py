"""Each output carries a digest of its input and settings, by which a rerun knows its own work."""

import hashlib
from pathlib import Path

import numpy as np

import unblur
from unblur.files.reading import holds_text
from unblur.tasks.varying import VaryingBlur

SIGNATURE = "made by unblur"


def spelled(keywords: dict[str, object], *others: object) -> str:
    """Settings as text, in which arrays and files stand by their contents."""

    def spell(value: object) -> str:
        if isinstance(value, VaryingBlur):
            return spell(value.kernels) + spell(value.weights)
        if isinstance(value, np.ndarray):
            return f"{value.shape}{hashlib.sha256(value.tobytes()).hexdigest()}"
        return _digest(value) if isinstance(value, Path) else repr(value)

    named = (f"{name}={spell(value)}" for name, value in sorted(keywords.items()))
    return " ".join([*named, *map(spell, others)])


def _digest(path: Path) -> str:
    """Of a file's contents, or of those of the files in a folder."""
    if path.is_dir():
        return "".join(_digest(entry) for entry in sorted(path.iterdir()))
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def stamp_for(source: Path, settings: str) -> str:
    mark = hashlib.sha256(f"{_digest(source)} {settings!a}".encode()).hexdigest()[:20]
    return f"{SIGNATURE} {unblur.__version__}, job {mark}"


def is_stamped(path: Path, stamp: str) -> bool:
    return holds_text(path, stamp)
