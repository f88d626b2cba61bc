"""Learn the corrections of layer separation, a round at a time, for the layers' PSNR."""

from collections.abc import Callable, Iterable, Sequence
from typing import NamedTuple

import numpy as np

from unblur.bayes.corrections import LINK_VIEWS, PIXEL_VIEWS, Correction, Features
from unblur.bayes.layers import CONTRAST, PLAIN_RIDGE, TOLERANCE, Division, Mixture
from unblur.bayes.ownership import LINKS
from unblur.core.arrays import Floats
from unblur.core.colour import LUMA
from unblur.core.filters import respond
from unblur.core.noise import estimate_std
from unblur.training.mixtures import marked_pair

_UNITS = 14
_ROUNDS, _STEPS, _SIDE = 3, 1800, 224
_RATE, _LONGEST_STEP = 0.012, 2.0


class Example(NamedTuple):
    """A mixture before a round, what that round sees, and the true half difference."""

    mixture: Mixture
    features: Features
    weights: Floats
    truth: Floats


def rebuild(
    pictures: Iterable[Floats], mixtures: int, seed: int, report: Callable[[int, float], None]
) -> list[Correction]:
    """As the shipped corrections were learned, from (height, width, 1 or 3) `pictures`."""
    grey = [picture @ LUMA if picture.shape[2] == 3 else picture[..., 0] for picture in pictures]
    return train(grey, _ROUNDS, mixtures, _STEPS, _SIDE, np.random.default_rng(seed), report)


def train(
    pictures: Sequence[Floats],
    rounds: int,
    mixtures: int,
    steps: int,
    side: int,
    rng: np.random.Generator,
    report: Callable[[int, float], None],
) -> list[Correction]:
    """`pictures` are grey. `report` gets each round's number and its gain in dB."""
    begun = [begin(pictures, side, rng) for _ in range(mixtures)]
    corrections = [first_correction(rng)]
    for number in range(rounds):
        examples = [example(*each) for each in begun]
        correction, gain = _fit(corrections[-1], examples, steps, rng)
        corrections.append(correction)
        report(number + 1, gain)
        del examples
        for mixture, _ in begun * (number + 1 < rounds):
            mixture.correct(correction)
    return corrections[1:]


def begin(
    pictures: Sequence[Floats], side: int, rng: np.random.Generator
) -> tuple[Mixture, Floats]:
    """A random mixture after the plain rounds, and its true half difference."""
    layers, marks = marked_pair(pictures, side, rng)
    both = layers.sum(0, keepdims=True)
    both += np.float32(0.01 * rng.random() ** 3) * rng.standard_normal(both.shape, np.float32)
    both -= both.min()
    top = np.float32(np.quantile(both, 0.999))
    mixture = Mixture(both / top, marks)
    mixture.begin(np.ones_like(both[0]), estimate_std(both / top))
    return mixture, np.pad(CONTRAST / top * (layers[0] - layers[1]) / 2, 1, "edge")


def example(mixture: Mixture, truth: Floats) -> Example:
    return Example(mixture, mixture.features(), mixture.expected_weights(), truth)


def first_correction(rng: np.random.Generator) -> Correction:
    """One that changes nothing yet."""
    links, pixels = (
        np.pad(0.3 * rng.standard_normal((_UNITS, len(views[0])), np.float32), [(0, 1), (0, 0)])
        for views in (LINK_VIEWS, PIXEL_VIEWS)
    )
    return Correction(links, pixels, np.zeros(_UNITS, np.float32), PLAIN_RIDGE)


def gain_and_slope(
    correction: Correction, case: Example, tolerance: float = TOLERANCE
) -> tuple[float, Correction]:
    """The gain over half the sum in dB, and its gradient by a second solve of the same system."""
    mixture, features = case.mixture, case.features
    hidden = [correction.hidden(features, layer) for layer in (0, 1)]
    weights = case.weights * [correction.factor(units) for units in hidden]
    brightness = mixture.log_brightness()
    ridge = np.exp(correction.ridge[0] + correction.ridge[1] * brightness)
    system = Division(weights + mixture.held * weights[::-1], ridge)
    half, imbalance = mixture.total[0] / 2, mixture.imbalance()
    rhs = system.contest.apply(half, ridge * imbalance)
    difference = system.solve(rhs, mixture.difference[0], tolerance)
    error = difference - case.truth
    error -= error.mean()
    spread = error.std()

    # The right side is scaled to suit the solver's tolerance.
    adjoint = system.solve(-10 * error / spread, 0 * error, 4 * tolerance)
    adjoint *= np.float32(2 / np.log(10) / spread / error.size)
    pulled = adjoint * (imbalance * half - difference) * ridge
    by_weight = respond(LINKS, adjoint) * np.array(
        [-respond(LINKS, half + difference), respond(LINKS, half - difference)]
    )
    by_logarithm = (by_weight + (mixture.held * by_weight)[::-1]) * weights
    slope = Correction(*(np.zeros_like(values) for values in correction))
    slope.ridge[:] = pulled.sum(), (pulled * brightness).sum()
    for layer, (units, change) in enumerate(zip(hidden, by_logarithm, strict=True)):
        slope.output[:] += np.tensordot(units[:-1], change, 3)
        np.multiply(units[:-1] > 0, change, out=units[:-1])
        units[-1] = change
        onward = np.append(correction.output, 1)[:, None]
        by_link = units.reshape(len(units), -1) @ features.links.reshape(len(LINK_VIEWS[0]), -1).T
        by_pixel = np.tensordot(units.sum(1), features.pixels, ((1, 2), (1, 2)))
        slope.links[:, LINK_VIEWS[layer]] += onward * by_link
        slope.pixels[:, PIXEL_VIEWS[layer]] += onward * by_pixel
    return float(20 * np.log10(case.truth.std() / spread)), slope


def _fit(
    start: Correction, examples: Sequence[Example], steps: int, rng: np.random.Generator
) -> tuple[Correction, float]:
    """Adam, an example a step. Also the mean gain over the last quarter of the steps."""
    correction = Correction(*(values.copy() for values in start))
    means, squares = ([np.zeros_like(values) for values in start] for _ in range(2))
    gains = []
    for step in range(1, steps + 1):
        gain, slope = gain_and_slope(correction, examples[int(rng.integers(len(examples)))])
        gains.append(gain)
        length = np.sqrt(sum(np.sum(part**2) for part in slope))
        rate = _RATE * (1 - step / (steps + 1)) * np.sqrt(1 - 0.999**step) / (1 - 0.9**step)
        for values, part, mean, square in zip(correction, slope, means, squares, strict=True):
            part *= _LONGEST_STEP / max(length, _LONGEST_STEP)
            mean += 0.1 * (part - mean)
            square += 0.001 * (part**2 - square)
            values += rate * mean / (np.sqrt(square) + 1e-8)
    return correction, float(np.mean(gains[-steps // 4 :]))
