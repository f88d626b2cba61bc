"""Learned corrections to the clique weights of layer separation, and their file.

Mean field's weights suit each clique alone. A perceptron with one hidden layer, the same at every
clique and for both layers, adds to their logarithms what makes the layers as a whole come out best.
"""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from unblur.bayes.ownership import LINKS
from unblur.core.arrays import Floats
from unblur.core.filters import respond
from unblur.core.shipped import MODELS

_FORMAT, _VERSION = "unblur layer corrections", 1

# The features in the order in which each layer sees them: its own first, then the other's.
LINK_VIEWS = (np.arange(9), np.array([3, 4, 5, 0, 1, 2, 6, 7, 8]))
PIXEL_VIEWS = (np.arange(13), np.array([6, 7, 8, 9, 10, 11, 0, 1, 2, 3, 4, 5, 12]))


class Features(NamedTuple):
    """(features, links, height, width), and (features, height, width) for all links of a pixel."""

    links: Floats
    pixels: Floats

    @classmethod
    def of(cls, total: Floats, difference: Floats, hints: Floats) -> Features:
        """From the padded planes of the sum and half difference, and (2, 4) planes of `hints`."""
        links: list[Floats] = []
        pixels = []
        for layer, own in zip((total / 2 + difference, total / 2 - difference), hints, strict=True):
            squares, coherent = _squares(layer, 2.5)
            pooled = smoothed(squares, 1.4)
            links += map(_level, (squares, pooled, coherent))
            brightness = np.log(layer.mean(0)[1:-1, 1:-1].clip(0) + 0.05)
            pixels += [_level(smoothed(pooled.mean(0), 4)), brightness, *own]
        links += map(_level, _squares(total, 1.2))
        diagonal = np.array([0, 0, 1, 1], np.float32)[:, None, None]
        links.append(np.broadcast_to(diagonal, squares.shape))
        return cls(np.array(links), np.array([*pixels, np.ones_like(brightness)]))


class Correction(NamedTuple):
    """One round's perceptron. The last row of `links` and `pixels` bypasses the hidden layer.

    The pull on the half difference is exp(ridge[0]) · brightness^ridge[1].
    """

    links: Floats
    pixels: Floats
    output: Floats
    ridge: Floats

    def hidden(self, features: Features, layer: int) -> Floats:
        """(units, links, height, width)."""
        units = np.tensordot(self.links[:, LINK_VIEWS[layer]], features.links, 1)
        units += np.tensordot(self.pixels[:, PIXEL_VIEWS[layer]], features.pixels, 1)[:, None]
        np.maximum(units[:-1], 0, out=units[:-1])
        return units

    def factor(self, hidden: Floats) -> Floats:
        """What a layer's weights are multiplied by."""
        return np.exp((np.tensordot(self.output, hidden[:-1], 1) + hidden[-1]).clip(-12, 12))


def smoothed(planes: Floats, width: float) -> Floats:
    return np.asarray(ndimage.gaussian_filter(planes, width, truncate=2.5, axes=(-2, -1)))


def to_json(corrections: list[Correction]) -> str:
    rounds = [
        {name: values.astype(float).round(5).tolist() for name, values in each._asdict().items()}
        for each in corrections
    ]
    return json.dumps({"format": _FORMAT, "version": _VERSION, "rounds": rounds}) + "\n"


def load_corrections(path: Path = MODELS / "layers.json") -> list[Correction]:
    entries = json.loads(path.read_bytes())
    if (entries.get("format"), entries.get("version")) != (_FORMAT, _VERSION):
        raise ValueError(f"{path} does not hold {_FORMAT} of version {_VERSION}")
    return [
        Correction(**{name: np.array(values, np.float32) for name, values in each.items()})
        for each in entries["rounds"]
    ]


def _squares(planes: Floats, width: float) -> tuple[Floats, Floats]:
    """The squares of the responses, and of their local means, which texture hardly shows in."""
    responses = np.array([respond(LINKS, plane) for plane in planes])
    return np.mean(responses**2, 0), 4 * np.mean(smoothed(responses, width) ** 2, 0)


def _level(squares: Floats) -> Floats:
    return (np.log(squares + 3e-5) + 7) / 3
