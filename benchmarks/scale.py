"""Start-up, time and memory of the command, from a small picture to a 24-megapixel JPEG.

    python benchmarks/scale.py DATA_FOLDER [--megapixels 24]

Each row is one process, timed from its start. The pictures are mosaics of held-out photographs,
shaken as a camera would record them.
"""

import math
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from harness import DataFolder, argument_parser, camera, print_header, print_row, psnr
from harness.cases import mosaic
from harness.processes import run_python
from PIL import Image

from unblur.kernels import shake

KERNEL = shake(25, rng=1)


def make_picture(data: DataFolder, height: int, width: int, path: Path) -> None:
    """Write a shaken JPEG, and beside it the sharp scene as a PNG."""
    rows, columns = height + KERNEL.shape[0] - 1, width + KERNEL.shape[1] - 1
    case = next(camera([mosaic(data.held_out("RGB"), rows, columns)], [KERNEL]))
    observed, sharp = (np.rint(255 * a).astype(np.uint8) for a in (case.observed, case.sharp))
    Image.fromarray(observed).save(path, quality=90)
    Image.fromarray(sharp).save(path.with_suffix(".png"), compress_level=1)


def gain(source: Path, output: Path) -> float:
    """The decibels that the command added to the picture's PSNR."""
    files = (output, source, source.with_suffix(".png"))
    after, before, sharp = (np.asarray(Image.open(file), np.float32) / 255 for file in files)
    return psnr(after, sharp) - psnr(before, sharp)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("--megapixels", type=float, default=24, help="of the largest picture")
    args = parser.parse_args()
    heights = [round(math.sqrt(args.megapixels * 1e6 * share / 1.5)) for share in (0.1, 1)]
    shapes = [(512, 512), *((height, round(1.5 * height)) for height in heights)]

    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as aside:
        folder = Path(name)
        np.save(folder / "kernel.npy", KERNEL)
        print_header("Work", "Seconds", "Peak MB", "Gain, dB")
        cost = run_python(["-m", "unblur", "--help"], args.cpu_time)
        print_row("`unblur --help`", f"{cost.seconds:.2f}", "", "")
        works: dict[str, list[str | Path]] = {
            "known kernel": ["--kernel", folder / "kernel.npy"],
            "blind": [],
        }
        seconds: dict[str, list[float]] = {work: [] for work in works}
        for height, width in shapes:
            source, output = folder / f"{height}.jpg", folder / "restored.jpg"
            aside.submit(make_picture, args.data, height, width, source).result()
            for work, options in works.items():
                arguments = ["deblur", source, "-o", output, "--overwrite", *options]
                cost = run_python(["-m", "unblur", *arguments], args.cpu_time)
                seconds[work].append(cost.seconds)
                print_row(
                    f"{width} × {height}, {work}",
                    f"{cost.seconds:.2f}",
                    f"{cost.megabytes:.0f}",
                    f"{aside.submit(gain, source, output).result():.1f}",
                )
        for work, (*_, tenth, whole) in seconds.items():
            print(f"Ten times the pixels, {work}: {whole / tenth:.1f} times the time")


if __name__ == "__main__":
    main()
