"""`estimate_noise` and `estimate_kernel`: what was done to a picture, without restoring it."""

from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from unblur.core.arrays import Floats
from unblur.core.encoding import Encoding
from unblur.core.progress import Progress, as_progress
from unblur.tasks.blind import find_blur
from unblur.tasks.job import thread_limit
from unblur.tasks.kernel_input import known_blur
from unblur.tasks.methods import Method
from unblur.tasks.source import Source
from unblur.tasks.survey import channel_levels, check_noise, overall_level, survey
from unblur.tasks.varying import VaryingBlur


def estimate_noise(
    image: Any,
    kernel: ArrayLike | VaryingBlur | None = None,
    *,
    encoding: Encoding = "linear",
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    stack_axis: int | Sequence[int] | None = None,
    alpha: bool | None = None,
    colour: bool = True,
    threads: int | None = None,
) -> float:
    """The standard deviation of a picture's noise, in the picture's units.

    The parameters are as in `deblur`. The blur, if it is known, helps to tell noise from detail.

    Returns
    -------
    float
        For separate bands, the root mean square of their levels.

    Examples
    --------
    >>> import numpy as np, unblur
    >>> round(unblur.estimate_noise(np.random.default_rng(0).normal(100, 5, (96, 96))))
    5
    """
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    blurs = known_blur(kernel, source).channels
    unknown = check_noise(None, source, encoding)
    with thread_limit(threads):
        bands = survey(source, blurs, encoding, unknown, Method("network"), measure=True)
    return overall_level(channel_levels(bands, unknown))


def estimate_kernel(
    image: Any,
    *,
    blur: Literal["auto", "uniform", "varying"] = "auto",
    kernel_size: int | None = None,
    encoding: Encoding = "linear",
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    stack_axis: int | Sequence[int] | None = None,
    alpha: bool | None = None,
    colour: bool = True,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Floats | VaryingBlur:
    """The kernel that `deblur` would find for a picture. The parameters are the same.

    Returns
    -------
    ndarray or VaryingBlur
        A kernel sums to 1 and has its centre at index ``size // 2``. It is 1 × 1 if the
        picture shows no blur.

    Examples
    --------
    >>> import numpy as np, unblur
    >>> sharp = np.kron(np.random.default_rng(0).random((12, 12)), np.ones((8, 8)))
    >>> unblur.estimate_kernel(sharp).shape
    (1, 1)
    """
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    with thread_limit(threads):
        return find_blur(source, encoding, blur, kernel_size, as_progress(progress))[0]
