"""`deblur` and `denoise`."""

import math
from collections.abc import Sequence
from os import PathLike
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from unblur.core.checks import MAX_PIXELS, check_choice, check_count
from unblur.core.encoding import Encoding
from unblur.core.progress import Progress, portion, silent
from unblur.tasks.blind import BLURS, find_blur
from unblur.tasks.job import Job, run_here, thread_limit
from unblur.tasks.kernel_input import KnownBlur, known_blur
from unblur.tasks.local import LocalBlur, check_local, find_local
from unblur.tasks.methods import DEBLURRING, DENOISING, Method
from unblur.tasks.result import Result
from unblur.tasks.source import Source
from unblur.tasks.survey import (
    Given,
    NoiseModel,
    channel_levels,
    check_noise,
    overall_level,
    survey,
)
from unblur.tasks.tiles import Region, checked_region, cut, within
from unblur.tasks.varying import VaryingBlur

_BLIND_SHARE, _LOCAL_SHARE = 0.5, 0.85  # of the progress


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
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    call = _Call.checked(source, noise, encoding, alpha, rng, region, tile, threads, progress)
    if kernel is not None:
        if kernel_size is not None:
            raise ValueError("kernel_size bounds a kernel that is to be found; this one is given")
        return _restore(call, chosen, known_blur(kernel, source))
    if blur == "local":
        return _restore_locally(call, chosen, where, kernel_size, finish)
    with thread_limit(threads):
        searching = portion(call.progress, 0, _BLIND_SHARE)
        found, reason = find_blur(source, encoding, blur, kernel_size, searching, chosen)
    call = call._replace(progress=portion(call.progress, _BLIND_SHARE, 1))
    return _restore(call, chosen, KnownBlur.shared(found, source), reason)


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
    source = Source.of(image, mask, channel_axis, stack_axis, alpha, colour)
    call = _Call.checked(source, noise, encoding, alpha, rng, region, tile, threads, progress)
    return _restore(call, chosen, known_blur(None, source))


class _Call(NamedTuple):
    """The arguments that concern no one method, checked before any long work."""

    source: Source
    noise: Given
    encoding: Encoding
    alpha: bool | None
    seed: int
    region: Region
    tile: int | None
    threads: int | None
    progress: Progress

    @classmethod
    def checked(
        cls,
        source: Source,
        noise: Any,
        encoding: Encoding,
        alpha: bool | None,
        rng: Any,
        region: Any,
        tile: int | None,
        threads: int | None,
        progress: Progress | None,
    ) -> "_Call":
        region = checked_region(region, source.frame)
        area = math.prod(span.stop - span.start for span in region)
        pixels = area * math.prod(source.stack) * len(source.groups)
        if pixels > MAX_PIXELS and not source.lazy:
            raise ValueError(
                f"the image has {pixels:,} pixels and the limit in memory is {MAX_PIXELS:,}; "
                "pass it as a Dask array or a Zarr store, or give a region"
            )
        if tile is not None:
            check_count("tile", tile, 1)
        if progress is not None and not callable(progress):
            raise ValueError(f"progress must be a function of the fraction done, not {progress!r}")
        try:
            seed = int(np.random.default_rng(rng).integers(2**63))
        except (TypeError, ValueError) as error:
            raise ValueError(f"rng must be a Generator or a seed, not {rng!r}") from error
        levels = check_noise(noise, source, encoding)
        return cls(source, levels, encoding, alpha, seed, region, tile, threads, progress or silent)


def _restore_locally(
    call: _Call, method: Method, where: ArrayLike | None, size: int | None, finish: str
) -> Result:
    source, none = call.source, known_blur(None, call.source)
    with thread_limit(call.threads):
        bands = survey(source, none.channels, call.encoding, call.noise, method, True)
        searching = portion(call.progress, 0, _LOCAL_SHARE)
        local = find_local(source, bands, where, size, finish, method, searching)
    call = call._replace(progress=portion(call.progress, _LOCAL_SHARE, 1))
    blur = none._replace(reported=local.kernels[min(1, len(local.kernels) - 1)])
    return _restore(call, method, blur, local.regions.reason, local)


def _restore(
    call: _Call,
    method: Method,
    blur: KnownBlur,
    reason: str | None = None,
    local: LocalBlur | None = None,
) -> Result:
    source = call.source
    cuts = cut(source.frame, call.region, local.side if local else blur.side, call.tile)
    whole = math.prod(source.stack) == 1 and [c.lengths for c in cuts] == [
        (size,) for size in source.frame
    ]
    # A method finds the noise in its own way only where it sees the whole picture at once.
    measure = source.lazy or not whole or reason is not None or local is not None
    with thread_limit(call.threads):
        bands = survey(source, blur.channels, call.encoding, call.noise, method, measure)
        job = Job(
            method, bands, blur.channels, source.frame, cuts, call.seed, reason is not None, local
        )
        if source.lazy:
            from unblur.tasks.lazy import run_lazily

            outputs = run_lazily(job, source, call.threads or 1)
        else:
            outputs = run_here(job, source, call.progress)
    call.progress(1.0)

    inside = [within(span, c.span) for span, c in zip(call.region, cuts, strict=True)]
    levels = channel_levels(outputs.bands, call.noise)
    notes = [reason] if reason else []
    if blur.background:
        notes.append(f"A background of {blur.background:.1%} of its peak was taken off the kernel.")
    if call.alpha is None and source.channels < source.planes.shape[-3]:
        notes.append("The last channel was taken for alpha and copied; alpha=False restores it.")
    if outputs.converged is False:
        notes.append("The method stopped at its limit of iterations, before it had converged.")
    return Result(
        image=source.crop(outputs.image, *inside),
        kernel=blur.reported,
        labels=local.labels(*call.region, lazy=source.lazy) if local else None,
        kernels=local.kernels if local else (),
        noise=overall_level(levels),
        channel_noise=levels,
        noise_model=NoiseModel(outputs.bands),
        std=source.crop(outputs.std, *inside),
        samples=source.crop(outputs.samples, *inside),
        converged=outputs.converged,
        reason=reason,
        kernel_background=blur.background,
        notes=tuple(notes),
        method=method.name,
        encoding=call.encoding,
        _before=source.part(*call.region),
    )
