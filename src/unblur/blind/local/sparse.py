"""The dissertation's last step: equations 6.12 and 6.13, by reweighted least squares."""

import numpy as np

from unblur.blind.local.picture import Picture, interior
from unblur.core.arrays import Floats, Mask
from unblur.core.convolution import BlurOperator
from unblur.core.filters import respond
from unblur.core.observation import Blur
from unblur.core.solver import System

_SLOPES = np.array([[[-1, 1], [0, 0]], [[-1, 0], [1, 0]]], np.float32)
_EXPONENT, _WEIGHT = 0.8, 14.0
_FLATTEST = 0.01
_MODEL_STD, _OUTLINE_STD = 0.004, 0.1
_ROUNDS, _ITERATIONS = 4, 25


class Composite(BlurOperator):
    """K x = k ∗ (l·x) + (1 − k ∗ l)·x: the `solid` part l is blurred over the rest."""

    def __init__(self, kernel: Floats, solid: Mask) -> None:
        super().__init__(Blur.uniform(kernel), solid.shape)
        self._solid = self.extend(solid.astype(np.float32))
        self.clear = 1 - super().forward(self._solid)

    def forward(self, scene: Floats) -> Floats:
        return super().forward(self._solid * scene) + self.clear * self.crop(scene)

    def adjoint(self, frame: Floats) -> Floats:
        scene = self._solid * super().adjoint(frame)
        self.crop(scene)[:] += self.clear * frame
        return scene

    def normal_diagonal(self, weights: Floats) -> Floats:
        """Without the products of the two terms."""
        scene = self._solid * super().normal_diagonal(weights)
        self.crop(scene)[:] += self.clear**2 * weights
        return scene


def restore(picture: Picture, kernel: Floats, touched: Mask) -> Floats:
    """The picture with the kernel removed from the thing that left its mark on `touched`."""
    blur = Composite(kernel, interior(touched, kernel))
    # The model has no room for the background that shows through the thing's smeared outline.
    outline = (_OUTLINE_STD * 4 * blur.clear * (1 - blur.clear)) ** 2
    weights = (picture.valid / (picture.std**2 + _MODEL_STD**2 + outline)).astype(np.float32)
    planes = []
    for plane in picture.pixels:
        scene, rhs = blur.extend(plane), blur.adjoint(weights * plane)
        for _ in range(_ROUNDS):
            sizes = np.maximum(np.abs(respond(_SLOPES, scene)), _FLATTEST)
            firmness = _WEIGHT * _EXPONENT * sizes ** (_EXPONENT - 2)
            system = System(blur, weights, _SLOPES, firmness, 1e-3)
            scene = system.solve(rhs, scene, 0.05, _ITERATIONS).x
        planes.append(blur.crop(scene))
    return np.array(planes)
