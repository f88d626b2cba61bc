"""Write trained weights as a model that ONNX Runtime can run, and that training can go on from."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import torch

from unblur.cascade import archive
from unblur.cascade.model import NOISE_ONLY, STAGE_INPUTS, graph_name
from unblur.core.arrays import Floats
from unblur.training import integers, layers
from unblur.training.graphs import onnx_graph
from unblur.training.weights import compact, unstack


def export(weights: Mapping[str, Floats], path: Path, noise_only: bool = False) -> None:
    """The file holds the weights once, and small ONNX graphs that refer to them by name."""
    tensors = {name: torch.tensor(value, dtype=torch.float32) for name, value in weights.items()}
    stage = unstack(tensors, "stage", torch.float32)[0]
    (spread,) = unstack(tensors, "spread", torch.float32)
    coarse_width, fine_width = stage["stage_down"].shape[:2]
    fine, coarse = torch.ones(1, fine_width, 8, 8), torch.ones(1, coarse_width, 4, 4)
    graphs, in_integers = {}, partial(layers.stage, block=integers.traced)
    for channels in (1, 3):
        shapes = [(channels, 16, 16)] * 3 + [(1, 16, 16), (1, 1, 1), (1, 1, 1), (fine_width, 1, 1)]
        examples = [torch.ones(1, *shape) for shape in shapes] + [fine, coarse]
        for kind, given in (("first", examples[:-2]), ("later", examples)):
            inputs = dict(zip(STAGE_INPUTS, given, strict=False))
            graphs[graph_name(kind, channels)] = onnx_graph(in_integers, stage, inputs)
        network = partial(layers.spread, channels=channels)
        graphs[graph_name("spread", channels)] = onnx_graph(network, spread, {"fine": fine})
    marks = {NOISE_ONLY: 1} if noise_only else {}
    archive.write(path, "model", {**compact(tensors), **graphs, **marks})
