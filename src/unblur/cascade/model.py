"""A trained cascade, loaded from its file and run on ONNX Runtime."""

import os
import threading
from functools import cache
from pathlib import Path

import numpy as np
import onnxruntime

from unblur.cascade import archive
from unblur.core import threads
from unblur.core.arrays import Floats
from unblur.core.shipped import MODELS

STAGE_INPUTS = ("estimate", "bold", "wary", "coverage", "unit", "bent", "bias", "fine", "coarse")
NOISE_ONLY = "noise_only"


def graph_name(kind: str, channels: int) -> str:
    return f"graph_{kind}_{channels}"


class Model:
    """The `weights` of a model file, and its networks. Threads may share one."""

    def __init__(self, path: Path, method: archive.Method = "network") -> None:
        stored = archive.read(path, "model", method)
        self._graphs = {n: stored.pop(n).tobytes() for n in list(stored) if n.startswith("graph_")}
        self.weights = {name: value.astype(np.float32) for name, value in stored.items()}
        self._lock = threading.Lock()
        self._session = cache(self._open)

    def stage(self, index: int, *inputs: Floats) -> tuple[Floats, ...]:
        graph = graph_name("later" if index else "first", inputs[0].shape[1])
        return self.run(graph, "stage", index, dict(zip(STAGE_INPUTS, inputs, strict=False)))

    def spread(self, features: Floats, channels: int) -> Floats:
        return self.run(graph_name("spread", channels), "spread", 0, {"fine": features})[0]

    def run(
        self, graph: str, network: str, index: int, inputs: dict[str, Floats]
    ) -> tuple[Floats, ...]:
        """The outputs of a `graph`, with copy `index` of the weights that are named `network`."""
        with self._lock:
            session = self._session(graph, network, index, threads.available())
        return tuple(session.run(None, inputs))

    def _open(
        self, graph: str, network: str, index: int, workers: int
    ) -> onnxruntime.InferenceSession:
        _share_memory()
        options = onnxruntime.SessionOptions()
        options.intra_op_num_threads = workers
        options.log_severity_level = 3
        options.enable_mem_pattern = False
        options.add_session_config_entry("session.use_env_allocators", "1")
        # Idle workers would otherwise spin on the cores that the next stage needs.
        options.add_session_config_entry("session.force_spinning_stop", "1")
        own = {
            name: (np.moveaxis(stack[index], 3, 1) if stack.ndim == 5 else stack[index]).copy()
            for name, stack in self.weights.items()
            if name.startswith(network)
        }
        values = [onnxruntime.OrtValue.ortvalue_from_numpy(value) for value in own.values()]
        options.add_external_initializers(list(own), values)
        return onnxruntime.InferenceSession(self._graphs[graph], options, ["CPUExecutionProvider"])


def load(path: str | os.PathLike[str] | None = None, blurred: bool = True) -> Model:
    """The model in a file, or else the shipped one for pictures with or without blur."""
    if path is None and not blurred:
        path = MODELS / "denoiser.npz"
    model = archive.load(Model, "network", path)
    if blurred and NOISE_ONLY in model.weights:
        raise ValueError(f"{path} was trained with --noise-only, so it cannot remove a blur")
    return model


@cache
def _share_memory() -> None:
    """One pool for all stages, which would otherwise each keep the memory of their largest run."""
    where = onnxruntime.OrtMemoryInfo(
        "Cpu", onnxruntime.OrtAllocatorType.ORT_ARENA_ALLOCATOR, 0, onnxruntime.OrtMemType.DEFAULT
    )
    onnxruntime.create_and_register_allocator(where, onnxruntime.OrtArenaCfg({}))
