"""A restoration cut into pieces, and how to run them in this process."""

from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, NamedTuple

import numpy as np

from unblur.core import threads
from unblur.core.arrays import Floats
from unblur.core.checks import check_count, float_type
from unblur.core.missing import fill_missing
from unblur.core.noise import Noise
from unblur.core.progress import Progress, portions
from unblur.tasks.local import LocalBlur
from unblur.tasks.methods import Method
from unblur.tasks.source import Source, Window, is_blank, marked
from unblur.tasks.survey import Band
from unblur.tasks.tiles import Cuts, within
from unblur.tasks.varying import ChannelBlur

# Further cores work inside the tiles, so that memory does not grow with their number.
_PIXELS_AT_ONCE = 2_000_000
# Methods divide by the noise; in working units this is about the rounding of float32.
_LEAST_NOISE = 1e-6

Address = tuple[int, ...]
"""Of a piece: its indices along the stack's axes, then its band, its row and its column."""


class Piece(NamedTuple):
    """`layers` is (image, std if wanted, *samples), each (channels, rows, columns)."""

    layers: Floats
    noise: Noise | None
    converged: bool


class Outputs(NamedTuple):
    """In the user's layout. `bands` hold the noise that was used."""

    image: Any
    std: Any
    samples: Any
    converged: Any
    bands: tuple[Band, ...]


@dataclass(frozen=True)
class Job:
    """Everything that a piece needs besides its pixels; it is sent to the workers of a cluster.

    Channels after the last band are alpha. `untouched` leaves the valid pixels as they are.
    A `local` blur is removed in place of the method's work.
    """

    method: Method
    bands: tuple[Band, ...]
    blurs: tuple[ChannelBlur, ...]
    frame: tuple[int, int]
    cuts: tuple[Cuts, Cuts]
    seed: int
    untouched: bool
    local: LocalBlur | None = None

    @property
    def layers(self) -> int:
        return 1 + self.method.uncertainty + self.method.samples

    def groups(self, source: Source) -> list[slice]:
        alpha = range(source.channels, source.planes.shape[-3])
        return [*source.groups, *(slice(channel, channel + 1) for channel in alpha)]

    def restore(self, address: Address, stored: Any, missing: Any, progress: Progress) -> Piece:
        """The part that a tile keeps, from the stored values of all that it sees."""
        *plane, group, row, column = address
        rows, columns = self.cuts[0].seen(row), self.cuts[1].seen(column)
        kept = np.s_[
            :, within(self.cuts[0].kept(row), rows), within(self.cuts[1].kept(column), columns)
        ]
        if group == len(self.bands):
            return Piece(self._unchanged(np.asarray(stored)[kept], 0, stored.dtype), None, True)
        band, values = self.bands[group], marked(stored, missing)
        offset, scale = band.units
        window = Window(tuple(plane), band.channels, rows, columns)
        if self.untouched or self.local or is_blank(values):
            filled = offset + scale * fill_missing((values - offset) / scale)[0]
            change = self.local.change(values, band, window) if self.local else 0
            values = np.where(np.isnan(values), filled, values) + change
            std = scale * band.noise.std if band.noise else 0
            return Piece(self._unchanged(values[kept], std, stored.dtype), band.noise, True)
        observation = band.observe(values, window, self.blurs, self.frame)
        del values
        noise = band.noise and replace(band.noise, std=max(band.noise.std, _LEAST_NOISE))
        rng = np.random.default_rng([self.seed, *address])
        answer = self.method.restore(observation, noise, rng, progress)
        parts = [(answer.image, offset)]
        if self.method.uncertainty and answer.std is not None:
            parts.append((answer.std, 0))
        if self.method.samples and answer.samples is not None:
            parts.extend((sample, offset) for sample in answer.samples)
        layers = np.empty((self.layers, *answer.image[kept].shape), float_type(stored.dtype))
        for layer, (working, zero) in zip(layers, parts, strict=True):
            layer[:] = zero + scale * working[kept].astype(np.float64)
        return Piece(layers, band.noise or answer.noise, bool(answer.converged))

    def _unchanged(self, values: Floats, std: float, dtype: np.dtype[Any]) -> Floats:
        layers = np.repeat(values.astype(float_type(dtype))[None], self.layers, 0)
        if self.method.uncertainty:
            layers[1] = std
        return layers

    def outputs(self, layers: Any, converged: Any, bands: tuple[Band, ...]) -> Outputs:
        std = layers[1] if self.method.uncertainty else None
        samples = layers[-self.method.samples :] if self.method.samples else None
        return Outputs(layers[0], std, samples, converged, bands)


def thread_limit(count: int | None) -> AbstractContextManager[None]:
    """A user's `threads` argument, in force for the enclosed work."""
    if count is not None:
        check_count("threads", count, 1)
    return threads.limited(count)


def run_here(job: Job, source: Source, progress: Progress) -> Outputs:
    """Restore every piece, a few at a time, straight into the result."""
    rows, columns = job.cuts
    groups = job.groups(source)
    covered = source.layout.picture(source.planes[..., rows.span, columns.span])
    layers = np.empty((job.layers, *covered.shape), float_type(covered.dtype))
    views = [source.layout.planes(layer) for layer in layers]
    counts = (*source.stack, len(groups), len(rows.lengths), len(columns.lengths))
    addresses = list(product(*map(range, counts)))
    reports = dict(zip(addresses, portions(progress, len(addresses)), strict=True))
    bands = list(job.bands)

    def run(address: Address) -> bool:
        *plane, group, row, column = address
        seen = Window(tuple(plane), groups[group], rows.seen(row), columns.seen(column))
        piece = job.restore(address, *source.raw(seen), reports[address])
        kept = seen._replace(
            rows=within(rows.kept(row), rows.span),
            columns=within(columns.kept(column), columns.span),
        )
        for view, layer in zip(views, piece.layers, strict=True):
            view[kept.key] = layer
        if piece.noise:
            bands[group] = replace(bands[group], noise=piece.noise)
        reports[address](1.0)
        return piece.converged

    at_once = max(_PIXELS_AT_ONCE // (rows.widest * columns.widest), 1)
    batch = at_once if at_once < threads.available() else len(addresses)
    converged = True
    for start in range(0, len(addresses), batch):
        converged &= all(threads.parallel_map(run, addresses[start : start + batch]))
    return job.outputs(layers, converged, tuple(bands))
