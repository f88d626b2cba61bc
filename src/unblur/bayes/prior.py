"""A Field of Experts with Gaussian scale mixture experts (equation 4.4), and its file."""

import json
import os
from dataclasses import dataclass, fields
from pathlib import Path

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.shipped import MODELS

SHIPPED = ("foe", "pairwise")
_FORMAT = "unblur prior"
_VERSION = 1
_ARRAYS = ("filters", "mixtures", "precisions")


@dataclass(frozen=True)
class Prior:
    """p(x) ∝ exp(−ridge·‖x‖²/2) · Π_cliques Πᵢ Σⱼ mixtures[i, j] · N(filtersᵢ·x; 0, 1/precisionsⱼ).

    It describes pictures in working units (`unblur.core.units`).

    Attributes
    ----------
    filters : (filters, rows, columns), each summing to zero
    mixtures : (filters, scales), positive, each row summing to one
    precisions : (scales,), rising
    tempering : the power of the likelihood in mean field; λ/(1 − λ) for the λ of section 5.4
    spread, noise_spread : factors on mean field's variances, to restore and to find the noise
    chroma : the contrast of a picture's colour differences relative to that of its brightness
    grain : the level of the white noise that the prior takes for part of a picture
    ridge : ε, which makes the density integrable; 1e-8 on the scale of 0 to 255
    """

    filters: Floats
    mixtures: Floats
    precisions: Floats
    tempering: float = 1.0
    spread: float = 1.0
    noise_spread: float = 1.0
    chroma: float = 1.0
    grain: float = 0.0
    ridge: float = 6.5e-4

    def __post_init__(self) -> None:
        for name in _ARRAYS:
            object.__setattr__(self, name, np.ascontiguousarray(getattr(self, name), np.float32))
        filters, mixtures, precisions = self.filters, self.mixtures, self.precisions
        if filters.ndim != 3 or mixtures.shape != (len(filters), *precisions.shape[:1]):
            raise ValueError("a prior needs one row of mixture weights for each filter")
        factors = self.tempering, self.spread, self.noise_spread, self.chroma, self.ridge
        numbers = np.concatenate([mixtures.ravel(), precisions, factors], dtype=np.float64)
        if not (np.isfinite(numbers) & (numbers > 0)).all() or (np.diff(precisions) <= 0).any():
            raise ValueError("a prior's weights must be positive and its precisions must rise")
        if not (abs(filters.sum((1, 2))) < 1e-5 * abs(filters).sum((1, 2))).all():
            raise ValueError("each filter of a prior must sum to zero and not vanish")

    def to_json(self) -> str:
        """The text of a file that `load_prior` reads back to the same prior."""
        entries = {"format": _FORMAT, "version": _VERSION}
        entries |= {f.name: np.asarray(getattr(self, f.name)).tolist() for f in fields(self)}
        lines = (f" {json.dumps(name)}: {json.dumps(value)}" for name, value in entries.items())
        return "{\n" + ",\n".join(lines) + "\n}\n"


def load_prior(source: str | os.PathLike[str]) -> Prior:
    """A shipped prior by name, or a file that `unblur train prior` wrote."""
    path = Path(source)
    if source in SHIPPED:
        path = MODELS / f"{source}.json"
    elif not path.is_file():
        raise ValueError(f'prior must be "foe", "pairwise" or a file, and {path} is no file')
    try:
        entries = json.loads(path.read_bytes())
    except ValueError:
        entries = None
    try:
        if not isinstance(entries, dict) or entries.pop("format", None) != _FORMAT:
            raise ValueError("`unblur train prior` did not write it")
        if (version := entries.pop("version", None)) != _VERSION:
            raise ValueError(f"it has format version {version}, which needs a later unblur")
        return Prior(**entries)
    except (TypeError, ValueError) as error:
        raise ValueError(f"cannot use {path} as a prior: {error}") from error
