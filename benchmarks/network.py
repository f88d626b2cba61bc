"""The default method with a known kernel: quality, time, noise estimates and error bars.

python benchmarks/network.py DATA_FOLDER [--only TABLE] [--model FILE]
"""

from collections.abc import Iterable
from functools import partial
from itertools import islice
from statistics import fmean
from typing import Any

import numpy as np
from harness import (
    Case,
    DataFolder,
    Runner,
    aligned_psnr,
    argument_parser,
    camera,
    known_blur,
    noisy,
    print_header,
    print_row,
)

import unblur

COVERING_STDS = 1.645
ROUNDING = 1 / np.sqrt(12)


def restore(case: Case, **options: Any) -> Any:
    options["channel_axis"] = -1 if case.observed.ndim == 3 else None
    if case.kernel is None:
        return unblur.denoise(case.observed, **options)
    return unblur.deblur(case.observed, case.kernel, **options)


def blurred(data: DataFolder, noise: float, folder: str = "bsd68") -> Iterable[Case]:
    pictures = data.pictures(folder, "L" if folder == "bsd68" else "RGB")
    return known_blur(pictures, data.levin_kernels(), noise)


def photographs(data: DataFolder) -> Iterable[Case]:
    return camera(data.pictures("colour16", "RGB"), data.levin_kernels())


def quality(data: DataFolder, run: Runner, model: str | None) -> None:
    def image(case: Case, encoding: str = "linear") -> Any:
        return restore(case, model=model, encoding=encoding).image

    print_header(*Runner.COLUMNS)
    for noise in (2.55, 7.65, 12.75):
        run.row(f"Grey blur, noise {noise}", blurred(data, noise), image)
    run.row("Levin's captures", data.levin_captures(), image, aligned_psnr)
    for noise in (2.55, 7.65):
        run.row(f"Colour blur, noise {noise}", blurred(data, noise, "colour16"), image)
    in_light = partial(image, encoding="srgb")
    run.row("Camera", photographs(data), in_light, partial(aligned_psnr, reach=10))
    for noise in (15, 25, 50):
        run.row(f"Grey noise {noise}", noisy(data.pictures("bsd68", "L"), noise), image)


def noise_errors(data: DataFolder, run: Runner, model: str | None) -> None:
    print_header("Suite", "Mean error of the noise level, %", "Worst, %")
    suites = [("Grey blur, noise 2.55", blurred(data, 2.55), np.hypot(2.55, ROUNDING))]
    suites += [(f"Grey noise {n}", noisy(data.pictures("bsd68", "L"), n), n) for n in (10, 25)]
    for name, cases, true in suites:
        found = [unblur.estimate_noise(c.observed, c.kernel) for c in islice(cases, run.limit)]
        errors = 100 * np.abs(255 * np.array(found) / true - 1)
        print_row(name, fmean(errors), float(errors.max()))


def error_bars(data: DataFolder, run: Runner, model: str | None) -> None:
    print_header("Suite", "Within 1.645 std, %", "By fifths of std", "Time over the plain call's")
    suites = (
        ("Grey blur, noise 2.55", blurred(data, 2.55), "linear"),
        ("Grey noise 25", noisy(data.pictures("bsd68", "L"), 25), "linear"),
        ("Colour blur, noise 7.65", blurred(data, 7.65, "colour16"), "linear"),
        ("Camera", photographs(data), "srgb"),
    )
    for name, cases, encoding in suites:
        stds, covered, seconds = [], [], np.zeros(2)
        for case in islice(cases, run.limit):
            for uncertainty in (False, True):
                start = run.clock()
                result = restore(case, model=model, encoding=encoding, uncertainty=uncertainty)
                seconds[int(uncertainty)] += run.clock() - start
            error = np.abs(np.clip(result.image, 0, 1) - case.sharp)
            stds.append(result.std.ravel())
            covered.append((error <= COVERING_STDS * result.std).ravel())
        ordered = np.concatenate(covered)[np.argsort(np.concatenate(stds))]
        fifths = " ".join(f"{100 * part.mean():.1f}" for part in np.array_split(ordered, 5))
        print_row(name, f"{100 * ordered.mean():.1f}", fifths, float(seconds[1] / seconds[0]))


TABLES = {"quality": quality, "noise": noise_errors, "error-bars": error_bars}


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--only", choices=TABLES, help="print one table")
    parser.add_argument("--model", help="a file that `unblur train network` wrote")
    arguments = parser.parse_args()
    for name, table in TABLES.items():
        if arguments.only in (None, name):
            table(arguments.data, Runner(arguments.limit, arguments.cpu_time), arguments.model)


if __name__ == "__main__":
    main()
