"""Models and checkpoints on disk: NumPy archives of plain arrays, marked with a format version."""

import os
import zipfile
from collections.abc import Callable, Mapping
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, get_args

import numpy as np
from numpy.typing import NDArray

from unblur.core.shipped import MODELS

VERSION = 1

Kind = Literal["model", "checkpoint"]
Method = Literal["network", "rtf", "edges", "local"]


def write(path: Path, kind: Kind, arrays: Mapping[str, Any], method: Method = "network") -> None:
    """Write the whole file or, if stopped, leave what was there."""
    partial = path.with_name(f".{path.name}.partial")
    try:
        with partial.open("wb") as file:
            np.savez(file, **{_tag(method, kind): VERSION, **arrays})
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
    version = arrays.pop(_tag(method, kind), None)
    if version is None:
        raise ValueError(foreign + _what_it_is(arrays))
    if version != VERSION:
        raise ValueError(f"{path} has format {version}; this version of unblur reads {VERSION}")
    return arrays


def shipped(method: Method) -> Path:
    return MODELS / f"{method}.npz"


def load[Loaded](
    reader: Callable[[Path], Loaded], method: Method, path: str | os.PathLike[str] | None
) -> Loaded:
    """What `reader` makes of a file, or of the shipped model. It is kept until the file changes."""
    path = shipped(method) if path is None else Path(path).resolve()
    return _kept(reader, path, path.stat().st_mtime_ns if path.exists() else None)


@lru_cache(maxsize=8)
def _kept(reader: Callable[[Path], Any], path: Path, _modified: int | None) -> Any:
    return reader(path)


def _tag(method: Method, kind: Kind) -> str:
    return f"unblur_{method}_{kind}"


def _what_it_is(arrays: Mapping[str, Any]) -> str:
    for method in get_args(Method):
        for kind in get_args(Kind):
            if _tag(method, kind) in arrays:
                return f", but a {kind} from `unblur train {method}`"
    return ""
