"""A file appears under its name whole or not at all."""

import io
import os
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class CheckedFile(io.BufferedRandom):
    """A new file that hides its descriptor, so that every byte passes through Python.

    Given the descriptor, NumPy and Pillow write from C and miss a disk that fills at the end.
    """

    def __init__(self, path: Path) -> None:
        super().__init__(io.FileIO(os.fspath(path), "x+"))

    def fileno(self) -> int:
        raise io.UnsupportedOperation("fileno")


@contextmanager
def replacing(path: Path, overwrite: bool) -> Iterator[Path]:
    """A hidden path beside `path`, with the same suffix, that takes its name if all goes well."""
    _check_free(path, overwrite)
    partial = path.with_name(f".unblur-{secrets.token_hex(6)}.partial{path.suffix}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        _check_free(path, overwrite)
        if path.exists():
            shutil.copymode(path, partial)
        partial.replace(path)
    except OSError as error:
        raise OSError(error.errno, error.strerror or str(error), str(path)) from error
    finally:
        if partial.exists():
            partial.unlink()


def _check_free(path: Path, overwrite: bool) -> None:
    if path.exists() and not path.is_file():
        raise ValueError(f"{path} is a folder or a device, not a file")
    if path.exists() and not overwrite:
        raise ValueError(f"{path} exists; overwrite=True replaces it")
