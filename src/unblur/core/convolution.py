"""Blur as a linear operator K from a scene to the smaller frame that it casts light on."""

from functools import cached_property

import numpy as np
from scipy import fft

from unblur.core.arrays import Floats, Shape
from unblur.core.observation import Blur


class BlurOperator:
    """K x = Σᵢ weightsᵢ · (kernelᵢ ∗ x), keeping only the pixels whose whole kernel lies in x.

    The scene x is larger than the frame by the kernel's size less one: what lies beyond the
    frame is unknown and is solved for, never padded or wrapped.
    """

    def __init__(self, blur: Blur, frame_shape: Shape) -> None:
        self._kernels = blur.kernels.astype(np.float32)
        self._blend = None if blur.weights is None else blur.weights.astype(np.float32)
        (height, width), (rows, columns) = frame_shape, blur.kernels.shape[1:]
        self.frame_shape = (height, width)
        self.scene_shape = (height + rows - 1, width + columns - 1)
        self.fft_shape = tuple(fft.next_fast_len(n, real=True) for n in self.scene_shape)
        self.is_identity = rows == columns == 1
        self._margins = (((rows - 1) // 2, rows // 2), ((columns - 1) // 2, columns // 2))
        self._transfers = None if self.is_identity else self._transfers_of(self._kernels)

    def forward(self, scene: Floats) -> Floats:
        """K x."""
        if self._transfers is None:
            return scene
        spectrum = self.transform(scene)
        views = (self.invert(spectrum * transfer, self.frame_shape) for transfer in self._transfers)
        if self._blend is None:
            return next(views)
        return np.asarray(sum(share * view for share, view in zip(self._blend, views, strict=True)))

    def adjoint(self, frame: Floats) -> Floats:
        """Kᵀ y."""
        return frame if self.is_identity else self._spread(frame, self._conjugates)

    def normal_diagonal(self, weights: Floats) -> Floats:
        """The diagonal of Kᵀ diag(weights) K.

        Where kernels are blended it is the upper bound that squaring them before the blend gives.
        """
        if self.is_identity:
            return weights
        return np.maximum(self._spread(weights, self._squared_conjugates), 0)

    @cached_property
    def power(self) -> Floats:
        """|K|² on the grid of `transform`, averaged over the frame."""
        powers = np.abs(self._conjugates) ** 2
        shares = None if self._blend is None else self._blend.mean((1, 2))
        return np.average(powers, 0, shares)

    def crop(self, scene: Floats) -> Floats:
        """The part of a scene that the frame shows."""
        (top, _), (left, _) = self._margins
        return scene[top : top + self.frame_shape[0], left : left + self.frame_shape[1]]

    def extend(self, frame: Floats) -> Floats:
        """A first guess at the scene: the frame with its edges drawn outwards."""
        return np.pad(frame, self._margins, "edge")

    def transform(self, plane: Floats) -> np.ndarray:
        """The real Fourier transform of a plane, zero-padded to `fft_shape`."""
        return fft.rfft2(plane, self.fft_shape)

    def invert(self, spectrum: np.ndarray, shape: Shape) -> Floats:
        """The top left of the plane with this spectrum, which is overwritten."""
        # Axis by axis, the rows that will be dropped need no second pass and no copy is made.
        rows = fft.ifft(spectrum, axis=0, overwrite_x=True)[: shape[0]]
        return fft.irfft(rows, self.fft_shape[1], overwrite_x=True)[:, : shape[1]]

    @cached_property
    def _conjugates(self) -> np.ndarray:
        return np.conj(self._transfers_of(self._kernels))

    @cached_property
    def _squared_conjugates(self) -> np.ndarray:
        return np.conj(self._transfers_of(self._kernels**2))

    def _transfers_of(self, kernels: Floats) -> np.ndarray:
        # Correlating with the flipped kernel is convolving, and puts the frame at the origin.
        return np.conj(self.transform(kernels[:, ::-1, ::-1]))

    def _spread(self, frame: Floats, conjugates: np.ndarray) -> Floats:
        shares = [frame] if self._blend is None else (share * frame for share in self._blend)
        total = None
        for share, conjugate in zip(shares, conjugates, strict=True):
            spectrum = self.transform(share)
            spectrum *= conjugate
            total = spectrum if total is None else total + spectrum
        assert total is not None
        return self.invert(total, self.scene_shape)
