"""Write trained weights as a model that ONNX Runtime can run, and that training can go on from."""

import io
import warnings
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from unblur.cascade import archive
from unblur.cascade.model import STAGE_INPUTS, graph_name
from unblur.core.arrays import Floats
from unblur.training import layers


def export(weights: Mapping[str, Floats], path: Path) -> None:
    """The file holds the weights once, and small ONNX graphs that refer to them by name."""
    tensors = {name: torch.tensor(value, dtype=torch.float32) for name, value in weights.items()}
    stage = layers.unstack(tensors, "stage", torch.float32)[0]
    (spread,) = layers.unstack(tensors, "spread", torch.float32)
    coarse_width, fine_width = stage["stage_down"].shape[:2]
    fine, coarse = torch.ones(1, fine_width, 8, 8), torch.ones(1, coarse_width, 4, 4)
    graphs = {}
    for channels in (1, 3):
        shapes = [(channels, 16, 16)] * 3 + [(1, 16, 16), (1, 1, 1), (1, 1, 1), (fine_width, 1, 1)]
        examples = [torch.ones(1, *shape) for shape in shapes] + [fine, coarse]
        for kind, given in (("first", examples[:-2]), ("later", examples)):
            inputs = dict(zip(STAGE_INPUTS, given, strict=False))
            graphs[graph_name(kind, channels)] = _graph(layers.stage, stage, inputs)
        network = partial(layers.spread, channels=channels)
        graphs[graph_name("spread", channels)] = _graph(network, spread, {"fine": fine})
    compact = {n: v.astype(np.float16 if v.ndim == 5 else np.float32) for n, v in weights.items()}
    archive.write(path, "model", compact | graphs)


def _graph(network: Callable[..., Any], weights: layers.Weights, inputs: dict[str, Tensor]) -> Any:
    """The bytes of an ONNX graph for any picture size, with its weights left to be supplied."""

    class Traced(torch.nn.Module):
        def forward(self, *given: Tensor) -> Any:
            own = dict(zip(weights, given[len(inputs) :], strict=True))
            return network(own, *given[: len(inputs)])

    sized = [name for name, example in inputs.items() if example.shape[-1] > 1]
    file: Any = io.BytesIO()
    with warnings.catch_warnings():
        # Tracing warns that the count of channels becomes a constant, which is what we want.
        warnings.simplefilter("ignore")
        torch.onnx.export(
            Traced(),
            (*inputs.values(), *weights.values()),
            file,
            input_names=[*inputs, *weights],
            dynamic_axes={name: {2: f"{name}_rows", 3: f"{name}_columns"} for name in sized},
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(file.getvalue())
    del model.graph.input[len(inputs) :]
    for name, value in weights.items():
        slot = model.graph.initializer.add(name=name, dims=value.shape)
        slot.data_type, slot.data_location = onnx.TensorProto.FLOAT, onnx.TensorProto.EXTERNAL
        slot.external_data.add(key="location", value="supplied")
    return np.frombuffer(model.SerializeToString(), np.uint8)
