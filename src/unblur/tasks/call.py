"""One call of `deblur` or `denoise`: find the blur, survey, run the pieces, make the result."""

import math
from typing import Any, NamedTuple

from numpy.typing import ArrayLike

from unblur.core.checks import MAX_PIXELS, as_generator, check_count
from unblur.core.encoding import Encoding
from unblur.core.progress import Progress, as_progress, portion
from unblur.tasks.blind import find_blur
from unblur.tasks.job import Job, run_here, thread_limit
from unblur.tasks.kernel_input import KnownBlur, known_blur
from unblur.tasks.local import LocalBlur, find_local
from unblur.tasks.methods import Method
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

_BLIND_SHARE, _LOCAL_SHARE = 0.5, 0.85  # of the progress


class Call(NamedTuple):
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
    ) -> Call:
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
        report, seed = as_progress(progress), int(as_generator(rng).integers(2**63))
        levels = check_noise(noise, source, encoding)
        return cls(source, levels, encoding, alpha, seed, region, tile, threads, report)


def restore_blind(call: Call, method: Method, kind: str, size: int | None) -> Result:
    with thread_limit(call.threads):
        searching = portion(call.progress, 0, _BLIND_SHARE)
        found, reason = find_blur(call.source, call.encoding, kind, size, searching, method)
    call = call._replace(progress=portion(call.progress, _BLIND_SHARE, 1))
    return restore(call, method, KnownBlur.shared(found, call.source), reason)


def restore_locally(
    call: Call, method: Method, where: ArrayLike | None, size: int | None, finish: str
) -> Result:
    source, none = call.source, known_blur(None, call.source)
    with thread_limit(call.threads):
        bands = survey(source, none.channels, call.encoding, call.noise, method, True)
        searching = portion(call.progress, 0, _LOCAL_SHARE)
        local = find_local(source, bands, where, size, finish, method, searching)
    call = call._replace(progress=portion(call.progress, _LOCAL_SHARE, 1))
    blur = none._replace(reported=local.kernels[min(1, len(local.kernels) - 1)])
    return restore(call, method, blur, local.regions.reason, local)


def restore(
    call: Call,
    method: Method,
    blur: KnownBlur,
    reason: str | None = None,
    local: LocalBlur | None = None,
) -> Result:
    """With a `reason` the picture is left as it is; a `local` blur stands in for `blur`."""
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
