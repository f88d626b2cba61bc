"""A network as an ONNX graph that refers to its weights by name."""

import io
import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor

from unblur.training.weights import Weights


def onnx_graph(network: Callable[..., Any], weights: Weights, inputs: dict[str, Tensor]) -> Any:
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
