"""What the benchmark scripts share: their arguments, cases, scores and clock."""

from harness.arguments import argument_parser
from harness.cases import Case, camera, known_blur, noisy, rolling_shake
from harness.data import DataFolder
from harness.runner import Measurement, Runner, print_header, print_row
from harness.scores import aligned_psnr, psnr

__all__ = [
    "Case",
    "DataFolder",
    "Measurement",
    "Runner",
    "aligned_psnr",
    "argument_parser",
    "camera",
    "known_blur",
    "noisy",
    "print_header",
    "print_row",
    "psnr",
    "rolling_shake",
]
