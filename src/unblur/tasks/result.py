"""What `deblur` and `denoise` return."""

import io
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from unblur.core.arrays import Floats
from unblur.core.encoding import Encoding
from unblur.tasks.source import Source
from unblur.tasks.survey import NoiseModel
from unblur.tasks.varying import VaryingBlur

if TYPE_CHECKING:
    from PIL import Image


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """A restored picture, with what was found on the way.

    For a Dask array or Zarr store, `image`, `std`, `samples`, `labels` and `converged` are
    Dask arrays.

    Attributes
    ----------
    image : ndarray
        In the input's shape and units, never clipped. float32; float64 stays float64.
    kernel : ndarray or VaryingBlur
        The blur that was used or found. It sums to 1 and has its centre at index ``size // 2``.
        With ``blur="local"`` it is that of label 1.
    labels : ndarray or None
        With ``blur="local"``, an integer for each pixel: 0 where the picture was sharp and is
        left exactly as it was, and 1, 2, … where a blur was removed.
    kernels : tuple of ndarray
        With ``blur="local"``, the kernel of each label; the first is 1 × 1.
    noise : float
        The standard deviation of the input's noise, in the input's units.
    channel_noise : tuple of float
        The same for each channel but alpha. `noise` is their root mean square.
    noise_model : NoiseModel
        The noise in full. Pass it as `noise` to hold it fixed over a series.
    std : ndarray or None
        With ``uncertainty=True``, the standard deviation of each pixel of `image`.
    samples : ndarray or None
        With ``samples=n``, n draws from the posterior along a new first axis.
    converged : bool
        Whether the method met its stopping rule everywhere.
    reason : str or None
        Why blind deblurring left the picture as it was; None if it did not.
    kernel_background : float
        The level removed from under a measured kernel, as a fraction of its peak.
    notes : tuple of str
        What was decided on the user's behalf, in sentences.
    method, encoding : str
        As they were given.
    """

    image: Floats
    kernel: Floats | VaryingBlur
    labels: NDArray[np.integer[Any]] | None
    kernels: tuple[Floats, ...]
    noise: float
    channel_noise: tuple[float, ...]
    noise_model: NoiseModel
    std: Floats | None
    samples: Floats | None
    converged: bool
    reason: str | None
    kernel_background: float
    notes: tuple[str, ...]
    method: str
    encoding: Encoding
    _before: Source

    def figure(self) -> Image.Image:
        """Before, after, kernel, noise level and, if there are any, uncertainty and labels.

        Of a large picture it shows the middle, and of a stack the middle plane.

        Examples
        --------
        >>> import numpy as np, unblur
        >>> noisy = np.random.default_rng(0).normal(size=(64, 64))
        >>> unblur.denoise(noisy).figure().mode
        'RGB'
        """
        from unblur.tasks.figure import draw

        blur = self.kernels[1:] or self.kernel
        return draw(
            self._before, self.image, self.std, self.labels, blur, self.encoding, self._caption()
        )

    def _caption(self) -> list[str]:
        return [f"method {self.method}, noise {self.noise:.3g}", *self.notes]

    def _repr_png_(self) -> Any:
        """Notebooks show the figure, unless that would start a lazy computation."""
        if self._before.lazy:
            return None
        file = io.BytesIO()
        self.figure().save(file, "PNG")
        return file.getvalue()

    def __repr__(self) -> str:
        kernel = self.kernel if isinstance(self.kernel, VaryingBlur) else self.kernel.shape
        head = f"<Result: {self.image.dtype} image {self.image.shape}, kernel {kernel}, "
        return head + "; ".join(self._caption()) + ">"
