"""Deblurring with no kernel, size or noise level given, and what it does to sharp pictures."""

from functools import partial
from itertools import islice

import numpy as np
from harness import (
    Case,
    Runner,
    aligned_psnr,
    argument_parser,
    camera,
    known_blur,
    print_header,
    rolling_shake,
)

import unblur
from unblur.core.arrays import Floats
from unblur.core.encoding import Encoding

SUITES = ("levin", "bsd68", "camera", "rolling", "sharp")


def deblur(case: Case, encoding: Encoding = "linear") -> Floats:
    channel_axis = -1 if case.observed.ndim == 3 else None
    return unblur.deblur(case.observed, encoding=encoding, channel_axis=channel_axis).image


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="all of them by default")
    arguments = parser.parse_args()
    data, run = arguments.data, Runner(arguments.limit, arguments.cpu_time)
    grey = list(islice(data.pictures("bsd68", "L"), 24))
    kernels = data.levin_kernels()
    aligned = partial(aligned_psnr, reach=10)
    suites = {
        "levin": ("Levin's captures", data.levin_captures(), deblur, aligned_psnr),
        "bsd68": ("BSD68, noise 2.55", known_blur(grey, kernels, 2.55), deblur, aligned),
        "camera": (
            "Camera JPEGs",
            camera(data.pictures("colour16", "RGB"), kernels),
            partial(deblur, encoding="srgb"),
            aligned,
        ),
        "rolling": ("Rolling shake", rolling_shake(grey[:12]), deblur, aligned),
        "sharp": ("Sharp BSD68", (Case(picture, picture) for picture in grey), deblur),
    }
    print_header(*Runner.COLUMNS)
    found = {name: run.row(*suites[name]) for name in arguments.suite or SUITES}
    print()
    for name, measurement in found.items():
        gains = np.subtract(measurement.scores, measurement.inputs)
        same = np.abs(gains) < 1e-3
        better, worse = np.sum(~same & (gains > 0)), np.sum(~same & (gains < 0))
        print(f"{suites[name][0]}: {better} better, {same.sum()} unchanged, {worse} worse")


if __name__ == "__main__":
    main()
