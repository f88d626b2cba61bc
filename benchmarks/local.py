"""Blur in part of a picture: moving objects, the comparison of Figure 6.2, and real photographs."""

from collections.abc import Callable, Iterable
from itertools import islice
from statistics import fmean

import numpy as np
from harness import Case, DataFolder, Runner, argument_parser, print_header, print_row, psnr
from harness.objects import blurred_boxes, made_up_objects, moving_objects, overlap

import unblur
from unblur.blind.local import network
from unblur.blind.local.finish import removal
from unblur.blind.local.labels import POTTS
from unblur.blind.local.picture import Layer, Picture, around
from unblur.blind.local.regions import Regions, find_regions
from unblur.core.arrays import Floats

SUITES = ("objects", "sparse", "made-up", "sharp", "boxes", "real")
RATIOS = (1.5, 2, 3, 5)


def restore_suite(run: Runner, name: str, cases: Iterable[Case], finish: str = "network") -> str:
    """Print the suite's row, and return a line on its regions."""
    overlaps, untouched = [], []

    def restore(case: Case) -> Floats:
        channel_axis = -1 if case.observed.ndim == 3 else None
        result = unblur.deblur(
            case.observed, blur="local", finish=finish, channel_axis=channel_axis
        )
        untouched.append(result.reason is not None)
        if case.blurred_region is not None:
            overlaps.append(overlap(result.labels > 0, case.blurred_region))
        return result.image

    count = len(run.row(name, cases, restore).scores)
    line = f"{name}: {sum(untouched[-count:])} left as they were"
    return line + (f", overlap {fmean(overlaps[-count:]):.2f}" if overlaps else "")


def compare_on_boxes(cases: list[Case]) -> None:
    """Squared errors as ratios to that with the true kernel and region."""

    def finished(case: Case, find: Callable[[Picture], Regions]) -> Floats:
        pixels, std = case.observed[None].astype(np.float32), unblur.estimate_noise(case.observed)
        picture = Picture(pixels, np.ones(case.observed.shape, bool), std, False)
        labels, layers, _ = find(picture)
        return case.observed + removal(picture, labels, layers, "network", None)[0]

    def blind(potts: float) -> Callable[[Case], Floats]:
        return lambda case: finished(case, lambda p: find_regions(p, network.load(), potts=potts))

    def known(case: Case) -> Floats:
        truth = Regions(case.blurred_region.astype(np.uint8), (Layer(case.kernel, 1),))
        return finished(case, lambda _: truth)

    def uniform_in_region(case: Case) -> Floats:
        result, box = case.observed.copy(), around(case.blurred_region, 0)
        result[box] = unblur.deblur(result[box], blur="uniform").image
        return result

    methods = {
        "True kernel and region": known,
        "Localized": blind(POTTS),
        "Localized, no Potts prior": blind(0),
        "Uniform, true region given": uniform_in_region,
        "Uniform, whole picture": lambda case: unblur.deblur(case.observed, blur="uniform").image,
        "The input": lambda case: case.observed,
    }
    print_header("Method", "dB", "Median error ratio", *(f"Ratio under {r}" for r in RATIOS))
    best = None
    for name, method in methods.items():
        scores = np.array([psnr(method(case), case.sharp) for case in cases])
        best = scores if best is None else best
        ratios = 10 ** ((best - scores) / 10)
        shares = (f"{np.mean(ratios < limit):.0%}" for limit in RATIOS)
        print_row(name, scores.mean(), np.median(ratios), *shares)


def compare_on_photographs(data: DataFolder, limit: int | None) -> None:
    """Overlap with the regions that the set's authors marked as blurred."""
    pairs = zip(
        data.pictures("local_blur/image", "RGB"), data.pictures("local_blur/mask", "L"), strict=True
    )
    rows = []
    for picture, mask in islice(pairs, limit):
        found = unblur.deblur(picture, blur="local", encoding="srgb", channel_axis=-1).labels > 0
        true = mask > 0.5
        rows.append((overlap(found, true), true.mean(), found.sum(), (found & true).sum()))
    overlaps, everything, labelled, right = np.transpose(rows)
    print_header("Photographs", "Count", "Overlap", "Calling every pixel blurred", "Precision")
    for name, chosen in (("All", labelled >= 0), ("With a region found", labelled > 0)):
        scores = overlaps[chosen].mean(), everything[chosen].mean(), right.sum() / labelled.sum()
        print_row(name, chosen.sum(), *scores)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--suite", choices=SUITES, action="append", help="all of them by default")
    arguments = parser.parse_args()
    data, run = arguments.data, Runner(arguments.limit, arguments.cpu_time)
    chosen = arguments.suite or SUITES

    def objects() -> Iterable[Case]:
        folders = (("objects/image", "RGB"), ("objects/mask", "L"), ("colour16", "RGB"))
        return moving_objects(*(data.pictures(*folder) for folder in folders))

    grey = list(islice(data.pictures("bsd68", "L"), 32))
    suites = {
        "objects": ("Moving objects", objects()),
        "sparse": ('Moving objects, finish="sparse"', objects(), "sparse"),
        "made-up": ("Blobs, for tuning", made_up_objects(list(data.held_out("RGB")))),
        "sharp": ("Sharp BSD68", (Case(picture, picture) for picture in grey[:24])),
    }
    if names := [name for name in chosen if name in suites]:
        print_header(*Runner.COLUMNS)
        lines = [restore_suite(run, *suites[name]) for name in names]
        print("", *lines, sep="\n")
    if "boxes" in chosen:
        compare_on_boxes(list(blurred_boxes(grey[: arguments.limit])))
    if "real" in chosen:
        compare_on_photographs(data, arguments.limit)


if __name__ == "__main__":
    main()
