"""Fit the weights with which `blind/verdict.py` judges a kernel, in about half an hour.

Training photographs are blurred, the searches propose kernels, and each is tried. A logistic
regression then predicts from a kernel's symptoms whether it helped.
"""

from collections.abc import Iterator
from itertools import cycle, islice

import numpy as np
from harness import Case, DataFolder, aligned_psnr, argument_parser, print_header, print_row
from harness.cases import recorded
from scipy import optimize, signal

import unblur
from unblur.blind import verdict
from unblur.blind.estimate import search_by_edges
from unblur.blind.scene import Scene
from unblur.blind.symptoms import Symptoms
from unblur.core import kernels
from unblur.core.arrays import Floats
from unblur.core.encoding import Encoding, to_light, to_srgb
from unblur.core.observation import NO_BLUR, Observation
from unblur.training import camera
from unblur.training.blurs import random_kernel

CASES, FOLDS = 364, 6
HELPED, COST_OF_HARM, RIDGE = 0.2, 3, 1.7


def spoil(picture: Floats, rng: np.random.Generator) -> tuple[Case, Encoding]:
    """Half of the blurs are long shakes, and two in three are recorded as by a camera."""
    kernel, picture = random_kernel(rng), np.rot90(picture, rng.integers(4))
    if rng.random() < 0.5:
        shake = kernels.shake(int(rng.integers(20, 70)), rng)
        kernel = signal.convolve2d(shake, kernels.gaussian(rng.uniform(0.3, 0.9)))
    if max(kernel.shape) < 30 and rng.random() < 0.6:
        picture = picture[:340, :340]
    in_light = rng.random() < 0.65
    light = camera.lit(to_light(picture)[None], rng, 0.2)[0] if in_light else picture
    blurred = signal.fftconvolve(light, kernel, "valid").clip(0)
    sharp = light[tuple(slice(side // 2, -(side // 2) or None) for side in kernel.shape)]
    if not in_light:
        noise = camera.log_uniform(1, 8, rng)
        return Case(recorded(blurred, noise, rng.integers(2**32)), sharp), "linear"
    gain = camera.log_uniform(2e-5, 1e-3, rng)
    sensed = rng.normal(blurred, np.sqrt(gain * (blurred + 0.01)))
    return Case(camera.compressed(to_srgb(sensed)[None], rng)[0], to_srgb(sharp.clip(0, 1))), "srgb"


def trials(data: DataFolder, count: int) -> Iterator[tuple[int, Symptoms, float]]:
    """For each kernel that is judged by its symptoms: its picture's number, them, and its gain."""
    pictures = enumerate(data.pictures("train/cid22", "L"))
    for seed, (number, picture) in enumerate(islice(cycle(pictures), count)):
        case, encoding = spoil(picture, np.random.default_rng(seed))
        pixels = case.observed[None].astype(np.float32)
        scene = Scene(Observation(pixels, (NO_BLUR,), None, encoding))
        reach, before = min(scene.shape) // 5, aligned_psnr(case.observed, case.sharp, 14)
        for patient in (False, True):
            kernel = search_by_edges(scene, reach, patient)
            if symptoms := verdict.judge(scene, kernel).symptoms:
                result = unblur.deblur(pixels[0], kernel, encoding=encoding, kernel_estimated=True)
                yield number, symptoms, aligned_psnr(result.image, case.sharp, 14) - before


def fit(symptoms: Floats, gains: Floats) -> tuple[float, Floats]:
    """The base and the weights. A kernel counts by what it gained, and more by what it lost."""
    mean, spread = symptoms.mean(0), symptoms.std(0)
    signs = np.where(gains > HELPED, 1, -1)
    stakes = np.sqrt(np.abs(gains) + 0.1) * np.where(gains < 0, COST_OF_HARM, 1)

    def loss(numbers: Floats) -> float:
        merits = numbers[0] + (symptoms - mean) / spread @ numbers[1:]
        return stakes @ np.logaddexp(0, -signs * merits) + RIDGE * np.sum(numbers[1:] ** 2)

    base, *weights = optimize.minimize(loss, np.zeros(1 + len(mean))).x
    return base - mean @ (weights / spread), weights / spread


def report(numbers: Floats, symptoms: Floats, gains: Floats) -> None:
    merits = np.empty(len(gains))
    for fold in range(FOLDS):
        unseen = numbers % FOLDS == fold
        base, weights = fit(symptoms[~unseen], gains[~unseen])
        merits[unseen] = base + symptoms[unseen] @ weights
    print_header("Merit, cross-validated", "Kernels", "Losing 0.1 dB", "Worst")
    limits = verdict.LEAST_MERIT, verdict.SURE_MERIT
    for band, name in enumerate(("refused", "doubted", "sure")):
        own = gains[np.digitize(merits, limits) == band]
        print_row(name, len(own), np.sum(own < -0.1), own.min(initial=np.inf))
    base, weights = fit(symptoms, gains)
    print(f"\n_BASE_MERIT = {base:.2f}\n_WEIGHTS = {Symptoms(*weights.round(2).tolist())}")


def main() -> None:
    arguments = argument_parser(__doc__).parse_args()
    report(*map(np.array, zip(*trials(arguments.data, arguments.limit or CASES), strict=True)))


if __name__ == "__main__":
    main()
