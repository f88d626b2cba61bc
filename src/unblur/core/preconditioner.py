"""Cheap approximations of A⁻¹ for A = Kᵀ R K + S."""

from collections.abc import Callable

import numpy as np

from unblur.core.arrays import Floats
from unblur.core.convolution import BlurOperator
from unblur.core.filters import Stencil

Operator = Callable[[Floats], Floats]

# Where the two preconditioners took equally long, on shaken and Gaussian blurs of photographs.
_DATA_DOMINATE = 6.0
_SAMPLED = np.s_[::3, ::3]


def choose_preconditioner(
    blur: BlurOperator,
    pixel_weights: Floats,
    stencil: Stencil,
    data_diagonal: Floats,
    diagonal: Floats,
) -> Operator:
    """The diagonal's inverse, with a Fourier-domain inverse as well if the noise is low.

    The prior's weights change from pixel to pixel, which only the diagonal can follow. The blur's
    change from frequency to frequency, which only a circulant matrix can. That costs two more
    transforms an iteration, and pays when the data's largest eigenvalue dwarfs the diagonal.
    """
    inverse = 1 / diagonal
    observed = pixel_weights[_SAMPLED][pixel_weights[_SAMPLED] > 0]
    weight = float(np.median(observed)) if observed.size and not blur.is_identity else 0.0
    if weight <= _DATA_DOMINATE * np.median(blur.crop(diagonal)[_SAMPLED]):
        return lambda residual: inverse * residual

    firmness = float(np.median(stencil.diagonal[_SAMPLED]))
    spectrum = weight * blur.power + firmness * (_unit_spectrum(stencil, blur) + 1e-3)
    response = (1 / spectrum).astype(np.float32)
    # The circulant part is right where the data reach. The diagonal takes over beyond the frame,
    # in holes, and where the prior is much firmer than usual.
    usual = weight * float(blur.power.mean())
    reached = np.minimum(data_diagonal / usual, 1)
    scale = np.sqrt(reached * np.minimum((firmness + usual) * inverse, 1))
    rest = (1.05 - reached) * inverse

    def precondition(residual: Floats) -> Floats:
        filtered = blur.invert(blur.transform(scale * residual) * response, blur.scene_shape)
        return scale * filtered + rest * residual

    return precondition


def _unit_spectrum(stencil: Stencil, blur: BlurOperator) -> Floats:
    """The eigenvalues of the stencil with every coupling at its mean, scaled to a mean of 1."""
    taps = np.zeros(blur.fft_shape, np.float32)
    couplings = stencil.couplings.mean((1, 2))
    np.add.at(taps, tuple((stencil.offsets % blur.fft_shape).T), couplings)
    return np.maximum(1 - blur.transform(taps).real / couplings.sum(), 0)
