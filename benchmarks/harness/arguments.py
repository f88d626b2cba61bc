"""The command line that every benchmark starts from."""

from argparse import ArgumentParser, ArgumentTypeError, RawDescriptionHelpFormatter
from pathlib import Path

from harness.data import DataFolder


def argument_parser(description: str | None) -> ArgumentParser:
    """A parser of `DATA_FOLDER [--limit N] [--cpu-time]`, to which a script may add its own."""
    parser = ArgumentParser(description=description, formatter_class=RawDescriptionHelpFormatter)
    parser.add_argument("data", type=_folder, help="holds bsd68/, colour16/, levin/ and train/")
    parser.add_argument("--limit", type=_count, metavar="N", help="use each suite's first N cases")
    parser.add_argument(
        "--cpu-time", action="store_true", help="time by processor use, for a busy machine"
    )
    return parser


def _folder(text: str) -> DataFolder:
    if not Path(text).is_dir():
        raise ArgumentTypeError(f"{text!r} is not a folder")
    return DataFolder(Path(text))


def _count(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not a positive whole number")
    return int(text)
