"""Rebuild the learned corrections of layer separation, in about five minutes and 5 GB."""

from pathlib import Path

from harness import argument_parser, print_header, print_row

from unblur.bayes.corrections import to_json
from unblur.cli.train import kept_pictures
from unblur.files.atomic import replacing
from unblur.training.separation import rebuild


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("output", type=Path, help="a new file, to replace models/layers.json")
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists")
    pictures = kept_pictures([arguments.data.path / "train" / "cid22"], hold_out=8)
    print_header("Round", "Gain on the training mixtures, dB")
    corrections = rebuild(pictures, arguments.limit or 300, print_row)
    with replacing(arguments.output, overwrite=False) as partial:
        partial.write_text(to_json(corrections))


if __name__ == "__main__":
    main()
