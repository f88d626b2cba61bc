"""Start-up, time and memory of the command, from a small picture to a 24-megapixel JPEG.

    python benchmarks/scale.py DATA_FOLDER [--megapixels 24]

Each row is one process, timed from its start. The pictures are mosaics of held-out photographs,
shaken as a camera would record them.
"""

import math
import os
import subprocess
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from itertools import cycle
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np
from harness import DataFolder, argument_parser, camera, print_header, print_row, psnr
from PIL import Image

from unblur.kernels import shake

KERNEL = shake(25, rng=1)


class Cost(NamedTuple):
    seconds: float
    megabytes: float


def run(arguments: list[str | Path], cpu_time: bool) -> Cost:
    start = time.perf_counter()
    process = subprocess.Popen(
        [sys.executable, "-m", "unblur", *arguments], stdout=subprocess.DEVNULL
    )
    _, status, usage = os.wait4(process.pid, 0)
    process.returncode = os.waitstatus_to_exitcode(status)
    if process.returncode:
        raise SystemExit(f"unblur {arguments} failed with status {process.returncode}")
    seconds = usage.ru_utime + usage.ru_stime if cpu_time else time.perf_counter() - start
    return Cost(seconds, usage.ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6)


def make_picture(data: DataFolder, height: int, width: int, path: Path) -> None:
    """Write a shaken JPEG, and beside it the sharp scene as a PNG."""
    rows, columns = height + KERNEL.shape[0] - 1, width + KERNEL.shape[1] - 1
    photographs = cycle(data.held_out("RGB"))
    strips = [
        np.hstack([next(photographs) for _ in range(math.ceil(columns / 512))])
        for _ in range(math.ceil(rows / 512))
    ]
    case = next(camera([np.vstack(strips)[:rows, :columns]], [KERNEL]))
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

    # A child starts out with its parent's peak memory, so large arrays stay out of this process.
    with TemporaryDirectory() as name, ProcessPoolExecutor(1) as aside:
        folder = Path(name)
        np.save(folder / "kernel.npy", KERNEL)
        print_header("Work", "Seconds", "Peak MB", "Gain, dB")
        cost = run(["--help"], args.cpu_time)
        print_row("`unblur --help`", f"{cost.seconds:.2f}", "", "")
        # A picture that the blind default leaves alone shows no gain, and its time means little.
        works: dict[str, list[str | Path]] = {
            "known kernel": ["--kernel", folder / "kernel.npy"],
            "blind": [],
            "blind, `--blur uniform`": ["--blur", "uniform"],
        }
        seconds: dict[str, list[float]] = {work: [] for work in works}
        for height, width in shapes:
            source, output = folder / f"{height}.jpg", folder / "restored.jpg"
            aside.submit(make_picture, args.data, height, width, source).result()
            for work, options in works.items():
                arguments = ["deblur", source, "-o", output, "--overwrite", *options]
                cost = run(arguments, args.cpu_time)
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
