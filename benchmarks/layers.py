"""Layer separation on sums of two pictures, with a tenth of each one's strong edges marked.

A layer's gain is its PSNR less that of half the sum, both with the brightness offset removed.
"""

from collections.abc import Callable, Iterable, Iterator
from itertools import islice
from statistics import fmean

import numpy as np
from harness import Case, Runner, argument_parser, print_header, print_row
from scipy import ndimage
from skimage.feature import canny

import unblur
from unblur.core.arrays import Floats, Mask

SHARE = 0.1
Marking = Callable[[Floats, np.random.Generator], Mask]


def steep_pixels(grey: Floats, rng: np.random.Generator) -> Mask:
    """At random among the tenth of the pixels with the largest gradients."""
    slope = np.hypot(ndimage.sobel(grey, 0), ndimage.sobel(grey, 1))
    return (slope > np.quantile(slope, 0.9)) & (rng.random(grey.shape) < SHARE)


def edge_pixels(grey: Floats, rng: np.random.Generator) -> Mask:
    """At random among the pixels of Canny's edges, which are a pixel wide."""
    return _edges(grey) & (rng.random(grey.shape) < SHARE)


def strokes(grey: Floats, rng: np.random.Generator, share: float = SHARE) -> Mask:
    """Whole pieces of Canny's edges, up to 48 pixels across, with a brush three pixels wide."""
    rows, columns = np.indices(grey.shape)
    pieces, count = ndimage.label(
        _edges(grey) & (rows % 48 > 0) & (columns % 48 > 0), np.ones((3, 3))
    )
    lengths = np.bincount(pieces.ravel())[1:]
    order = rng.choice(count, count, replace=False, p=lengths**2 / np.sum(lengths**2))
    enough = np.searchsorted(np.cumsum(lengths[order]), share * lengths.sum()) + 1
    return ndimage.binary_dilation(np.isin(pieces, order[:enough] + 1))


def _edges(grey: Floats) -> Mask:
    return canny(grey, 1.5, 0.8, 0.9, use_quantiles=True)


def pairs(pictures: Iterable[Floats]) -> Iterator[tuple[Floats, Floats]]:
    """Each picture with the next, both lying on their longer side and cut to one size."""
    lying = (each if len(each) <= each.shape[1] else np.rot90(each) for each in pictures)
    for first, second in zip(lying, lying, strict=False):
        height, width = np.minimum(first.shape[:2], second.shape[:2])
        yield first[:height, :width], second[:height, :width]


def row(runner: Runner, name: str, pictures: Iterable[Floats], marking: Marking) -> None:
    gains, seconds, rl50 = [], [], []
    for seed, pair in enumerate(islice(pairs(pictures), runner.limit)):
        rng, both = np.random.default_rng(seed), pair[0] + pair[1]
        marks = [marking(np.atleast_3d(each).mean(-1), rng) for each in pair]
        axis = -1 if both.ndim == 3 else None
        for _ in range(1 if seed else 2):
            start = runner.clock()
            layers = unblur.separate_layers(both, *marks, channel_axis=axis)
        seconds.append(runner.clock() - start)
        rl50.append(runner.rl50_seconds(Case(both, both)))
        gains.append(
            [
                10
                * np.log10(
                    np.var(both / 2 - true, (0, 1)).sum() / np.var(found - true, (0, 1)).sum()
                )
                for found, true in zip((layers.first, layers.second), pair, strict=True)
            ]
        )
    worse = np.min(gains, 1)
    reached = f"{np.count_nonzero(worse >= 3)} of {len(gains)}"
    print_row(name, *np.mean(gains, 0), worse.min(), reached, fmean(seconds) / fmean(rl50))


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    runner = Runner(arguments.limit, arguments.cpu_time)
    print_header("Pictures and marks", "First, dB", "Second, dB", "Least", "3 dB or more", "RL50")
    for name, folder, mode, marking in (
        ("bsd68, steep pixels", "bsd68", "L", steep_pixels),
        ("bsd68, edge pixels", "bsd68", "L", edge_pixels),
        ("colour16, steep pixels", "colour16", "RGB", steep_pixels),
        ("bsd68, whole strokes", "bsd68", "L", strokes),
        ("bsd68, whole strokes on half the edges", "bsd68", "L", lambda *a: strokes(*a, 0.5)),
    ):
        row(runner, name, arguments.data.pictures(folder, mode), marking)


if __name__ == "__main__":
    main()
