"""Models and checkpoints on disk: NumPy archives of plain arrays, marked with a format version."""

import zipfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

VERSION = 1

Kind = Literal["model", "checkpoint"]
Method = Literal["network", "rtf", "edges", "local"]


def write(path: Path, kind: Kind, arrays: Mapping[str, Any], method: Method = "network") -> None:
    """Write the whole file or, if stopped, leave what was there."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, **{f"unblur_{method}_{kind}": VERSION, **arrays})
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def read(path: Path, kind: Kind, method: Method = "network") -> dict[str, NDArray[Any]]:
    foreign = f"{path} is not a {kind} that `unblur train {method}` wrote"
    try:
        with path.open("rb") as file, np.lib.npyio.NpzFile(file) as stored:
            arrays = dict(stored)
    except OSError as error:
        raise ValueError(f"cannot read the {kind} {path}: {error.strerror}") from error
    except (zipfile.BadZipFile, ValueError, EOFError) as error:
        raise ValueError(foreign) from error
    version = arrays.pop(f"unblur_{method}_{kind}", None)
    if version is None:
        raise ValueError(foreign)
    if version != VERSION:
        raise ValueError(f"{path} has format {version}; this version of unblur reads {VERSION}")
    return arrays
