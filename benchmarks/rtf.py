"""Regression Tree Fields: blind results, Table 7.3, Figure 7.7, and results with a known kernel."""

from functools import partial
from itertools import islice, product
from pathlib import Path

import numpy as np
from harness import (
    Case,
    Runner,
    aligned_psnr,
    argument_parser,
    known_blur,
    noisy,
    print_header,
    print_row,
)
from scipy import ndimage

import unblur
from unblur.blind.estimate import estimate_blur
from unblur.blind.level import Level
from unblur.blind.pyramid import telling_view
from unblur.blind.refit import interleave
from unblur.blind.scene import Scene
from unblur.blind.sketches import Sketch
from unblur.blind.trees import ROOM, Interleaving, from_delta
from unblur.cascade.trees.model import Cascade, Model, Stage, load
from unblur.core.arrays import Floats
from unblur.core.observation import NO_BLUR, Blur, Observation
from unblur.core.units import find_units
from unblur.tasks.trees import restore
from unblur.training.trees.examples import offset

PARTS = ("blind", "schemes", "delta", "known")
SCHEMES = ("interleaved", "standard")

Curves = dict[tuple[str, str], Floats]
"""For each way of training and of predicting, (stages, 2): the mean PSNR and kernel error."""


def observation_of(picture: Floats, blur: Blur = NO_BLUR) -> Observation:
    return Observation(picture[None].astype(np.float32), (blur,))


def first_estimate(case: Case) -> Floats:
    """The edge-based kernel, before any last rounds."""
    observation = observation_of(case.observed)
    return estimate_blur(observation, kind="uniform", finish=lambda _, kernel, __: kernel).kernel


def uninterleaved(model: Model, case: Case) -> Floats:
    """What `deblur(blur="uniform")` would give with the standard cascade alone."""
    low, span = find_units(case.observed[None])
    observation = observation_of((case.observed - low) / span, Blur.uniform(first_estimate(case)))
    restored = restore(observation, None, {"estimated": model["standard"]}, estimated=True)
    return low + span * restored.image[0]


def kernel_error(kernel: Floats, truth: Floats) -> float:
    """‖k − k_true‖₁ once they are aligned."""
    side = max(*kernel.shape, *truth.shape) + 16
    kernel, truth = (
        np.pad(each, [((side - length) // 2,) * 2 for length in each.shape])
        for each in (kernel, truth / truth.sum())
    )
    return float(np.abs(ndimage.shift(kernel, offset(kernel, truth)) - truth).sum())


def follow(cascade: Cascade, case: Case, start: Floats) -> list[tuple[float, float]]:
    """Algorithm 1: the picture's PSNR and the kernel's error after each stage."""
    view = telling_view(Scene(observation_of(case.observed)), 1, start)
    level, steps, found = Level(view, start), Interleaving(cascade), []
    unit = case.observed.std() / level.filled[level.inside].std()

    def kernel_step(level: Level, kernel: Floats, sketch: Sketch) -> Floats:
        kernel = steps.kernel_step(level, kernel, sketch)
        picture = case.observed.mean() + unit * sketch.sharp[level.inside][0]
        found.append((aligned_psnr(picture, case.sharp), kernel_error(kernel, case.kernel)))
        return kernel

    interleave(level, start, steps.image_step, len(cascade), kernel_step)
    return found


def compare_schemes(model: Model, cases: list[Case]) -> Curves:
    """Each cascade's trees, with and without the interleaved one's kernel steps."""
    starts = [(case, np.pad(first_estimate(case), ROOM)) for case in cases]
    curves = {}
    for training, prediction in product(SCHEMES, repeat=2):
        pairs = zip(model[training], model[prediction], strict=True)
        cascade = [Stage(trees.forest, steps.refit) for trees, steps in pairs]
        curves[training, prediction] = np.mean([follow(cascade, *each) for each in starts], axis=0)
    return curves


def print_schemes(curves: Curves) -> None:
    print_header("Training", "Interleaved prediction", "Standard prediction")
    for training in SCHEMES:
        print_row(training, *(curves[training, prediction][-1, 0] for prediction in SCHEMES))
    print_header("Stage", *(f"{name}: {what}" for name in SCHEMES for what in ("PSNR", "kernel")))
    for stage, row in enumerate(np.hstack([curves[name, name] for name in SCHEMES]), 1):
        print_row(stage, row[0], f"{row[1]:.3f}", row[2], f"{row[3]:.3f}")


def plot_schemes(curves: Curves, path: Path) -> None:
    from matplotlib.figure import Figure

    figure = Figure((7, 2.6), layout="constrained")
    for column, axes in enumerate(figure.subplots(1, 2)):
        for name in SCHEMES:
            stages = np.arange(1, len(curves[name, name]) + 1)
            axes.plot(stages, curves[name, name][:, column], "o-", label=name)
        axes.set(xlabel="stage", xticks=stages, ylabel=("PSNR (dB)", "kernel error (L1)")[column])
    axes.legend()
    figure.savefig(path, dpi=90)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--part", choices=PARTS, action="append", help="all of them by default")
    parser.add_argument("--model", type=Path, help="in place of the shipped one")
    parser.add_argument(
        "--plot", type=Path, metavar="FILE", help="draw Figure 7.7; needs Matplotlib"
    )
    arguments = parser.parse_args()
    data, parts, model = arguments.data, arguments.part or PARTS, load(arguments.model)
    run = Runner(arguments.limit, arguments.cpu_time)
    deblur = partial(unblur.deblur, method="rtf", model=arguments.model)
    captures = list(islice(data.levin_captures(), arguments.limit))

    def over_a_pyramid(case: Case) -> Floats:
        kernel = from_delta(
            model, Scene(observation_of(case.observed)), min(case.observed.shape) // 5
        )
        return deblur(case.observed, kernel, kernel_estimated=True).image

    if set(parts) != {"schemes"}:
        print_header(*Runner.COLUMNS)
    if "blind" in parts:
        run.row("Levin, blind", captures, lambda case: deblur(case.observed).image, aligned_psnr)
        run.row("Levin, not interleaved", captures, partial(uninterleaved, model), aligned_psnr)
    if "delta" in parts:
        run.row("Levin, from a delta", captures, over_a_pyramid, aligned_psnr)
    if "known" in parts:
        grey = list(data.pictures("bsd68", "L"))
        cases = known_blur(grey, data.levin_kernels(), 2.55)
        run.row("BSD68, known blur", cases, lambda case: deblur(case.observed, case.kernel).image)
        denoise = partial(unblur.denoise, method="rtf", model=arguments.model)
        run.row("BSD68, noise 25", noisy(grey, 25), lambda case: denoise(case.observed).image)
    if "schemes" in parts:
        curves = compare_schemes(model, captures)
        print_schemes(curves)
        if arguments.plot:
            plot_schemes(curves, arguments.plot)


if __name__ == "__main__":
    main()
