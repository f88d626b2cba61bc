"""`deblur` and `denoise`."""

from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike

from unblur.core.checks import check_choice
from unblur.core.encoding import Encoding
from unblur.core.progress import Progress
from unblur.tasks.blind import BLURS
from unblur.tasks.call import Call, restore, restore_blind, restore_locally
from unblur.tasks.kernel_input import known_blur
from unblur.tasks.local import check_local
from unblur.tasks.methods import DEBLURRING, DENOISING, Method
from unblur.tasks.result import Result
from unblur.tasks.source import Source
from unblur.tasks.survey import (
    NoiseModel,
)
from unblur.tasks.tiles import Region
from unblur.tasks.varying import VaryingBlur


def deblur(
    image: Any,
    kernel: ArrayLike | VaryingBlur | None = None,
    *,
    noise: float | Sequence[float] | NoiseModel | None = None,
    method: Literal["network", "rtf", "gibbs", "mean-field"] = "network",
    prior: str | PathLike[str] = "foe",
    blur: Literal["auto", "uniform", "varying", "local"] = "auto",
    encoding: Encoding = "linear",
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    stack_axis: int | Sequence[int] | None = None,
    alpha: bool | None = None,
    colour: bool = True,
    uncertainty: bool = False,
    rng: np.random.Generator | int | None = None,
    strength: float = 1.0,
    model: str | PathLike[str] | None = None,
    samples: int = 0,
    kernel_size: int | None = None,
    kernel_estimated: bool = False,
    where: ArrayLike | None = None,
    finish: Literal["network", "sparse"] = "network",
    region: Region | None = None,
    tile: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Sharpen a blurred picture. The blur and the noise are found unless they are given.

    Parameters
    ----------
    image : array_like, Dask array or Zarr store
        Real numbers of any type, in any units. NaN and Inf are missing pixels. It is not modified.
        Lazy input gives a lazy result.
    kernel : array_like or VaryingBlur, optional
        The blur, for true convolution, with its centre at index ``size // 2``, in any scale: a 2-D
        array, an RGB picture of one, or one for each channel. A flat background is removed.
    noise : float, sequence of float or NoiseModel, optional
        The noise's standard deviation in the picture's units, one for each band, or the
        `noise_model` of an earlier result.
    method : {"network", "rtf", "gibbs", "mean-field"}
        The network is the fastest and the best. "rtf" is a cascade of Regression Tree Fields. The
        others infer under a learned prior.
    prior : {"foe", "pairwise"} or path
        For "gibbs" and "mean-field"; a path is a file from ``unblur train prior``.
    blur : {"auto", "uniform", "varying", "local"}
        Without a kernel, "auto" chooses from the evidence between no blur, one kernel, and a shake
        that varies over the frame; for no blur, `Result.reason` says why. "uniform" and "varying"
        remove the likeliest blur of their kind. "local" finds the parts of the picture that moved
        or are out of focus, and leaves the rest exactly as it was; see `Result.labels`.
    encoding : {"linear", "srgb"}
        "linear": the blur acted on these values. "srgb": they are a display-encoded photograph,
        and the blur acted on light. `find_encoding` tells them apart.
    mask : array_like of bool, optional
        True where a pixel is missing, as in `numpy.ma`. Those are filled in from their neighbours.
    channel_axis : int, optional
        Three channels are red, green and blue; any other number are separate bands.
    stack_axis : int or sequence of int, optional
        Axes of planes, such as time, that share one blur and one noise level.
    alpha : bool, optional
        Whether the last channel is opacity, which is copied unchanged. By default it is so in
        height × width × 4, and if it is the second or fourth channel and holds no noise.
    colour : bool
        False takes all channels for separate bands, each with its own scale and noise.
    uncertainty : bool
        Also give each pixel's standard deviation. For "network" and "gibbs".
    rng : numpy.random.Generator or int, optional
        The randomness of "gibbs". The other methods are deterministic.
    strength : float
        For "network": above 1 is smoother, below 1 keeps more grain.
    model : path, optional
        A model from ``unblur train network`` or ``unblur train rtf``, for that method, or from
        ``unblur train local``.
    samples : int
        For "gibbs": how many draws from the posterior to keep.
    kernel_size : int, optional
        Without a kernel, the longest side that the blur may have.
    kernel_estimated : bool
        The given kernel came from a blind estimate, so the network allows for its errors.
    where : array_like of bool, optional
        For ``blur="local"``: a rough mask of the picture's rows and columns, True where it is
        blurred.
    finish : {"network", "sparse"}
        For ``blur="local"``: "sparse" restores under a sparse prior on gradients, less well.
    region : (slice, slice), optional
        Restore and return only these rows and columns. Blur and noise come from the whole picture.
    tile : int, optional
        The side of the tiles that a large picture is cut into.
    threads : int, optional
        The most threads to use; by default one for each core, or one for each task of Dask.
    progress : callable, optional
        Called with the fraction done, perhaps from another thread.

    Returns
    -------
    Result

    Raises
    ------
    ValueError
        For bad input, naming the cause.

    Examples
    --------
    >>> import numpy as np, scipy.ndimage, unblur
    >>> sharp = np.kron(np.random.default_rng(0).random((8, 8)), np.ones((8, 8)))
    >>> kernel = unblur.kernels.motion(9, 30)
    >>> blurred = scipy.ndimage.convolve(sharp, kernel).round(2)
    >>> result = unblur.deblur(blurred, kernel)
    >>> bool(np.std(result.image - sharp) < np.std(blurred - sharp) / 2)
    True
    """
    estimated = kernel is None or kernel_estimated
    chosen = Method(method, bool(uncertainty), strength, model, prior, samples, estimated)
    chosen.check(DEBLURRING)
    check_choice("blur", blur, (*BLURS, "local"))
    check_local(blur == "local", kernel is not None, where is not None, finish, chosen)
    chosen.check_model(local=blur == "local")
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    call = Call.checked(source, noise, encoding, alpha, rng, region, tile, threads, progress)
    if kernel is not None:
        if kernel_size is not None:
            raise ValueError("kernel_size bounds a kernel that is to be found; this one is given")
        return restore(call, chosen, known_blur(kernel, source))
    if blur == "local":
        return restore_locally(call, chosen, where, kernel_size, finish)
    return restore_blind(call, chosen, blur, kernel_size)


def denoise(
    image: Any,
    *,
    noise: float | Sequence[float] | NoiseModel | None = None,
    method: Literal["network", "rtf", "gibbs", "mean-field", "tv"] = "network",
    prior: str | PathLike[str] = "foe",
    encoding: Encoding = "linear",
    mask: ArrayLike | None = None,
    channel_axis: int | None = None,
    stack_axis: int | Sequence[int] | None = None,
    alpha: bool | None = None,
    colour: bool = True,
    uncertainty: bool = False,
    rng: np.random.Generator | int | None = None,
    strength: float = 1.0,
    model: str | PathLike[str] | None = None,
    samples: int = 0,
    region: Region | None = None,
    tile: int | None = None,
    threads: int | None = None,
    progress: Progress | None = None,
) -> Result:
    """Remove the noise from a picture. Its level is found unless it is given.

    Parameters
    ----------
    method : {"network", "rtf", "gibbs", "mean-field", "tv"}
        "tv" is total variation, which needs no training. Every other parameter is as in `deblur`.

    Returns
    -------
    Result

    Examples
    --------
    >>> import numpy as np, unblur
    >>> noisy = np.random.default_rng(0).normal(100, 5, (96, 96))
    >>> result = unblur.denoise(noisy)
    >>> round(result.noise), bool(result.image.std() < 2)
    (5, True)
    """
    chosen = Method(method, bool(uncertainty), strength, model, prior, samples)
    chosen.check(DENOISING)
    chosen.check_model()
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    call = Call.checked(source, noise, encoding, alpha, rng, region, tile, threads, progress)
    return restore(call, chosen, known_blur(None, source))
