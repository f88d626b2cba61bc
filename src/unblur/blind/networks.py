"""The two small networks of a round: one finds salient edges, one mends the fitted kernel."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache
from importlib import resources
from pathlib import Path

import numpy as np
from array_api_compat import array_namespace

from unblur.blind.spectra import Array
from unblur.core.arrays import Floats

FORMAT = 1

LAYERS = {
    "edges.in": (32, 20, 3),
    "edges.near.0": (32, 32, 3),
    "edges.near.1": (32, 32, 3),
    "edges.down": (48, 128, 1),
    "edges.far.0": (48, 48, 3),
    "edges.far.1": (48, 48, 3),
    "edges.up": (128, 48, 1),
    "edges.out": (16, 32, 3),
    "kernel.in": (16, 7, 3),
    "kernel.near.0": (16, 16, 3),
    "kernel.near.1": (16, 16, 3),
    "kernel.last.0": (16, 16, 3),
    "kernel.last.1": (16, 16, 3),
    "kernel.out": (1, 16, 3),
}
"""Each convolution's outputs, inputs and side."""

_PATCHES_AT_ONCE = 640


def correlate(planes: Floats, filters: Floats, rectify: bool) -> Floats:
    """A convolutional layer on (batch, channels, height, width), with zeros beyond the edges."""
    count, channels, height, width = planes.shape
    matrix = filters.reshape(len(filters), -1)
    if filters.shape[-1] == 1:
        result = (matrix @ planes.reshape(count, channels, -1)).reshape(count, -1, height, width)
    else:
        # With rows laid end to end, each of the nine neighbours is a plain slice. A few hundred
        # patches at a time stay in the processor's cache.
        stride = width + 2
        padded = np.zeros((count, channels, height + 3, stride), np.float32)
        padded[:, :, 1:-2, 1:-1] = planes
        item = padded.itemsize
        patches = np.lib.stride_tricks.as_strided(
            padded,
            (count, channels, 3, 3, height * stride),
            (*padded.strides[:2], stride * item, item, item),
        )
        result = np.empty((count, len(filters), height * stride), np.float32)
        for start in range(0, height * stride, _PATCHES_AT_ONCE):
            part = slice(start, start + _PATCHES_AT_ONCE)
            result[..., part] = matrix @ patches[..., part].reshape(count, 9 * channels, -1)
        result = result.reshape(count, -1, height, stride)[..., :width]
    return np.maximum(result, 0) if rectify else result


@dataclass(frozen=True)
class Networks:
    """Weights, and the function that applies a layer: `correlate`, or its like for tensors."""

    weights: Mapping[str, Array]
    layer: Callable[[Array, Array, bool], Array] = correlate

    def edges(self, slopes: Array, known: Array, traits: list[Array]) -> Array:
        """Four planes for each tile: a change to the picture, two to its slopes, and salience."""
        features = _with_traits(_fold(slopes), known[..., ::2, ::2], traits)
        features = self._block("edges.near", self._apply("edges.in", features))
        far = self._block("edges.far", self._apply("edges.down", _fold(features)))
        features = features + _unfold(self._apply("edges.up", far))
        return _unfold(self._apply("edges.out", features)).reshape(slopes.shape)

    def kernel(self, planes: Array, traits: list[Array]) -> Array:
        """A change to the fitted kernel."""
        ones = array_namespace(planes).ones_like(planes[:, :, :1])
        features = self._apply("kernel.in", _with_traits(planes, ones, traits))
        features = self._block("kernel.last", self._block("kernel.near", features))
        return self._apply("kernel.out", features)[:, None]

    def _apply(self, name: str, features: Array, rectify: bool = False) -> Array:
        return self.layer(features, self.weights[name], rectify)

    def _block(self, name: str, features: Array) -> Array:
        return features + self._apply(f"{name}.1", self._apply(f"{name}.0", features, rectify=True))


def _with_traits(planes: Array, mask: Array, traits: list[Array]) -> Array:
    """Planes, a mask and a plane for each trait, with the tiles of all pictures as one batch."""
    xp = array_namespace(planes)
    joined = xp.concat([planes, mask, *(xp.broadcast_to(t, mask.shape) for t in traits)], axis=2)
    return joined.reshape(-1, *joined.shape[2:])


def _fold(planes: Array) -> Array:
    """Half the size and four times the channels."""
    *batch, channels, height, width = planes.shape
    blocks = planes.reshape(-1, channels, height // 2, 2, width // 2, 2)
    blocks = array_namespace(planes).permute_dims(blocks, (0, 1, 3, 5, 2, 4))
    return blocks.reshape(*batch, 4 * channels, height // 2, width // 2)


def _unfold(planes: Array) -> Array:
    count, channels, height, width = planes.shape
    blocks = planes.reshape(count, channels // 4, 2, 2, height, width)
    blocks = array_namespace(planes).permute_dims(blocks, (0, 1, 4, 2, 5, 3))
    return blocks.reshape(count, channels // 4, 2 * height, 2 * width)


def save(weights: Mapping[str, Floats], path: Path) -> None:
    halves = {name: value.astype(np.float16) for name, value in weights.items()}
    with path.open("wb") as file:
        np.savez(file, allow_pickle=False, format=FORMAT, **halves)


def load(path: Path) -> Networks:
    with np.load(path, allow_pickle=False) as stored:
        if stored.get("format") != FORMAT:
            raise ValueError(f"{path} is not a blind model of format {FORMAT}")
        return Networks({name: stored[name].astype(np.float32) for name in LAYERS})


@cache
def shipped() -> Networks:
    with resources.as_file(resources.files("unblur") / "models" / "blind.npz") as path:
        return load(path)
