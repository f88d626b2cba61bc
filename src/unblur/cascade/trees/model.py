"""The trained cascades, and their file."""

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from unblur.cascade import archive
from unblur.cascade.trees.features import CUES, FILTERS
from unblur.cascade.trees.forest import WIDTH, Forest

LEAST_BLIND_NOISE = 0.5 / 255
"""Of a picture's range. The cascades for estimated kernels were trained on hardly any less."""

STAGES = {"exact": 4, "estimated": 4, "interleaved": 5, "standard": 5}
"""The cascades of a model, named for the kernels that they were trained on.

"exact" had true kernels, and "estimated" those that interleaving ends with. "interleaved" and
"standard" began with the edge-based estimate, which only the first refits.
"""


class Refit(NamedTuple):
    """The learned constants of a kernel step; `sparsity` is the γ of equation 7.4."""

    sparsity: float
    stride: float
    smoothness: float


class Stage(NamedTuple):
    """The trees of an image step and, in an interleaved cascade, the kernel step after it."""

    forest: Forest
    refit: Refit | None = None


Cascade = Sequence[Stage]
Model = Mapping[str, Cascade]


def to_arrays(model: Model) -> dict[str, Any]:
    arrays: dict[str, Any] = {}
    for name, cascade in model.items():
        for index, (forest, refit) in enumerate(cascade):
            stored = forest._replace(leaves=forest.leaves.astype(np.float16))._asdict()
            stored["refit"] = np.array(refit or ())
            arrays |= {f"{name}_{index}_{part}": values for part, values in stored.items()}
    return arrays


def from_arrays(arrays: Mapping[str, Any]) -> dict[str, list[Stage]]:
    """As many stages of each cascade as the arrays hold."""
    return {
        name: [
            _stage(arrays, key) for i in range(count) if f"{(key := f'{name}_{i}')}_refit" in arrays
        ]
        for name, count in STAGES.items()
    }


def _stage(arrays: Mapping[str, Any], key: str) -> Stage:
    """The compiled loops do not check their indices, so they are checked here."""
    splits, thresholds, leaves, refit = (
        np.ascontiguousarray(arrays.get(f"{key}_{part}", ()), dtype)
        for part, dtype in zip((*Forest._fields, "refit"), ("u1", "f4", "f4", "f8"), strict=True)
    )
    trees, nodes = len(FILTERS), splits.shape[-1]
    if not (
        nodes + 1 in 2 ** np.arange(9)
        and splits.shape == thresholds.shape == (trees, nodes)
        and leaves.shape == (trees, nodes + 1, WIDTH)
        and refit.shape in ((0,), (len(Refit._fields),))
        and (splits < CUES).all()
        and np.isfinite(leaves).all()
    ):
        raise ValueError(f"stage {key} of the tree cascade is damaged")
    return Stage(Forest(splits, thresholds, leaves), Refit(*refit.tolist()) if refit.size else None)


def save(model: Model, path: Path) -> None:
    archive.write(path, "model", to_arrays(model), "rtf")


def load(path: str | os.PathLike[str] | None = None) -> Model:
    return archive.load(_read, "rtf", path)


def _read(path: Path) -> Model:
    model = from_arrays(archive.read(path, "model", "rtf"))
    if missing := [name for name, count in STAGES.items() if len(model[name]) < count]:
        raise ValueError(f"{path} lacks stages of the cascade {missing[0]!r}")
    return model
