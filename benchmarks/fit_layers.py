"""Rebuild the learned corrections of layer separation, in about five minutes and 5 GB."""

from pathlib import Path

import numpy as np
from harness import argument_parser, print_header, print_row

from unblur.bayes.corrections import to_json
from unblur.cli.train import training_pictures
from unblur.files.atomic import replacing
from unblur.training.separation import train

LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def main() -> None:
    parser = argument_parser(__doc__)
    parser.add_argument("output", type=Path, help="a new file, to replace models/layers.json")
    arguments = parser.parse_args()
    if arguments.output.exists():
        parser.error(f"{arguments.output} exists")
    pictures = [
        picture @ LUMA if picture.shape[2] == 3 else picture[..., 0]
        for picture in training_pictures([arguments.data.path / "train" / "cid22"])
    ]
    del pictures[::8]  # held out
    print_header("Round", "Gain on the training mixtures, dB")
    rng = np.random.default_rng(0)
    corrections = train(pictures, 3, arguments.limit or 300, 1800, 224, rng, print_row)
    with replacing(arguments.output, overwrite=False) as partial:
        partial.write_text(to_json(corrections))


if __name__ == "__main__":
    main()
