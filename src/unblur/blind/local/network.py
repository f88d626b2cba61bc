"""The trained cascade for localized blur, run on ONNX Runtime."""

import os
from itertools import product
from pathlib import Path

import numpy as np

from unblur.blind.local import stages
from unblur.blind.local.bayes import Mixture
from unblur.blind.local.picture import Picture
from unblur.cascade import archive
from unblur.cascade.model import Model
from unblur.core.arrays import Floats
from unblur.core.colour import OPPONENT

_LEAST_STD, _MOST_STD = 0.6 / 255, 8 / 255
_TILE, _HALO = 768, 48
_BLANK = (64, 64)


class LocalModel(Model):
    """The model that `unblur train local` writes."""

    def __init__(self, path: Path) -> None:
        super().__init__(path, "local")

    @property
    def mixture(self) -> Mixture:
        return Mixture(self.weights["mixture_shares"], self.weights["mixture_precisions"])

    def stage(self, index: int, *inputs: Floats) -> tuple[Floats, ...]:
        named = dict(zip(stages.STAGE_INPUTS, inputs, strict=False))
        return self.run("graph_later" if index else "graph_first", "stage", index, named)


def load(path: str | os.PathLike[str] | None = None) -> LocalModel:
    return archive.load(LocalModel, "local", path)


def unblur(
    picture: Picture, kernel: Floats, hint: Floats | None, model: LocalModel
) -> tuple[Floats, Floats]:
    """The picture with the kernel removed where it acted, and each pixel's log odds that it did."""
    channels, height, width = picture.pixels.shape
    std = max(picture.std, _LEAST_STD)
    photograph = picture.photograph and std < 2 * stages.PHOTOGRAPH_STD
    # A change of scale brings strong noise into the range that the networks know.
    gain = np.float32(min(_MOST_STD / std, 1))
    std = stages.PHOTOGRAPH_STD if photograph else std * float(gain)
    margins = [(0, 0), (0, -height % stages.CELL), (0, -width % stages.CELL)]
    colours = np.broadcast_to(gain * (picture.pixels - np.float32(0.5)), (3, height, width))
    observed = np.pad(np.tensordot(OPPONENT, colours, 1), margins, "edge")
    hint = np.zeros((height, width)) if hint is None else hint
    problem = stages.Problem(
        observed[None],
        np.pad(picture.valid[None].astype(np.float32), margins)[None],
        np.pad(hint[None].astype(np.float32), margins, "edge")[None],
        stages.transfer_for(kernel, observed.shape[1:])[None, None],
        stages.describe(kernel, std, photograph, channels == 1)[None],
    )
    *_, last = stages.run(problem, model.weights, model.stage)
    change = np.tensordot(OPPONENT.T, (last.image[0] - observed)[:, :height, :width], 1)
    change = change if channels == 3 else change.mean(0, keepdims=True)
    return picture.pixels + change / gain, last.odds[0, 0, :height, :width]


def evidence(picture: Picture, kernel: Floats, model: LocalModel) -> Floats:
    """Each pixel's log odds that the kernel acted, less those of a picture of mere noise."""
    grain = np.random.default_rng(0).normal(0.5, picture.std, (len(picture.pixels), *_BLANK))
    blank = picture._replace(pixels=grain.astype(np.float32), valid=np.ones(_BLANK, bool))
    odds = np.empty(picture.shape, np.float32)
    for top, left in product(*(range(0, side, _TILE) for side in picture.shape)):
        rows, columns = (slice(max(s - _HALO, 0), s + _TILE + _HALO) for s in (top, left))
        seen = unblur(picture.part(rows, columns), kernel, None, model)[1]
        kept = seen[top - rows.start :, left - columns.start :][:_TILE, :_TILE]
        odds[top : top + _TILE, left : left + _TILE] = kept
    return (odds - np.median(unblur(blank, kernel, None, model)[1])) * picture.valid
