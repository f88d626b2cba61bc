"""Train the blind estimate's kernel step on the rounds that its own searches go through.

Each round is asked to bring the kernel as near to the true one as it can. The rounds wait in a
pool, so that a batch mixes pictures and scales.
"""

from collections import deque
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from scipy import signal
from torch import Tensor
from torch.nn import functional

from unblur.blind.learned import FEATURES, KERNEL_FEATURES, Round
from unblur.blind.level import Level
from unblur.blind.pyramid import search
from unblur.blind.refit import Edges
from unblur.blind.scene import Scene
from unblur.blind.sketches import Sketch, cartoon
from unblur.blind.spectra import Frame
from unblur.blind.support import NO_KERNEL, rescale
from unblur.cascade import archive
from unblur.core.arrays import Floats
from unblur.core.encoding import Encoding, to_light, to_srgb
from unblur.core.observation import NO_BLUR, Observation
from unblur.training import camera
from unblur.training.blurs import random_kernel
from unblur.training.graphs import onnx_graph
from unblur.training.hardware import fast_type, without_subnormals
from unblur.training.optimiser import Optimiser, schedule
from unblur.training.scenes import Scenes
from unblur.training.weights import Weights, compact, unstack

_WIDTH, _KERNEL_WIDTH = 32, 16
_CROP = 208
_POOL, _KEPT, _BATCH, _STEPS_A_SEARCH = 900, 0.4, 4, 5
_WARM_UP_STEPS = 60
_PACE = 0.6
_SHARP_SHARE = 0.07


def edge_network(weights: Weights, features: Tensor) -> Tensor:
    """Four planes, from cells of two pixels: an added slope, a factor on it, and log trust."""
    own = features.to(weights["edges_in"].dtype).clamp(-8, 8)
    hidden = functional.conv2d(own, weights["edges_in"], stride=2, padding=2).relu()
    inner = functional.conv2d(hidden, weights["edges_near"], padding=1).relu()
    hidden = hidden + functional.conv2d(inner, weights["edges_far"], padding=2, dilation=2)
    hidden = functional.conv2d(hidden, weights["edges_last"], padding=1).relu()
    out = functional.conv2d(hidden, weights["edges_tail"], padding=1)
    return functional.pixel_shuffle(out.float().clamp(-4, 4), 2)


def kernel_network(weights: Weights, features: Tensor) -> Tensor:
    """A change of each tap. Without biases, empty parts of the frame stay empty."""
    hidden = features.to(weights["kernel_in"].dtype)
    for name in ("kernel_in", "kernel_near", "kernel_last"):
        hidden = functional.conv2d(hidden, weights[name], padding=1).relu()
    return functional.conv2d(hidden, weights["kernel_tail"], padding=1).float()


_NETWORKS = {"edges": (edge_network, FEATURES), "kernel": (kernel_network, KERNEL_FEATURES)}


def initial_weights(generator: torch.Generator) -> dict[str, Tensor]:
    """Both networks start out adding nothing to the plain step."""
    wide, narrow = _WIDTH, _KERNEL_WIDTH
    shapes = {
        "edges_in": (wide, 4, 4, FEATURES),
        **{f"edges_{name}": (wide, 3, 3, wide) for name in ("near", "far", "last")},
        "edges_tail": (16, 3, 3, wide),
        "kernel_in": (narrow, 3, 3, KERNEL_FEATURES),
        **{f"kernel_{name}": (narrow, 3, 3, narrow) for name in ("near", "last")},
        "kernel_tail": (1, 3, 3, narrow),
    }
    return {
        name: torch.randn(1, *shape, generator=generator)
        * (0 if name.endswith("tail") else np.prod(shape[1:]) ** -0.5)
        for name, shape in shapes.items()
    }


class Learner:
    """The weights in training, and the pool of rounds with their true kernels."""

    def __init__(self, pictures: Sequence[Floats], recorded: Sequence[Floats], seed: int) -> None:
        self.weights = initial_weights(torch.Generator().manual_seed(seed))
        for value in self.weights.values():
            value.requires_grad_()
        self._rng, self._recorded = np.random.default_rng(seed), recorded
        self._scenes = Scenes(pictures, _CROP, self._rng)
        self._dtype = fast_type(torch.device("cpu"))
        self._optimiser = Optimiser(self.weights, torch.float32)
        self._pool: deque[tuple[Round, Floats]] = deque(maxlen=_POOL)

    def learn(self, steps: int) -> Iterator[float]:
        """After each step, the cosine between the last search's kernel and the true one."""
        found = 0.0
        for step in range(steps):
            with without_subnormals():
                if step % _STEPS_A_SEARCH == 0:
                    found = self._search()
                while len(self._pool) < min(_POOL // 4, steps):
                    found = self._search()
                for index in self._rng.integers(len(self._pool), size=_BATCH):
                    problem, truth = self._pool[index]
                    kernel = _on_tensors(problem).advanced(self.networks)
                    (1.03 - cosine(kernel, truth)).log().backward()
                self._optimiser.step(_PACE * schedule(step + 1, _WARM_UP_STEPS, step / steps), 2)
            yield found

    def networks(self, name: str, features: Tensor) -> Tensor:
        (weights,) = unstack(self.weights, name, self._dtype if name == "edges" else torch.float32)
        return _NETWORKS[name][0](weights, features)

    @torch.no_grad()
    def _search(self) -> float:
        observation, truth = self._example()

        def networks(name: str, features: Floats) -> Floats:
            return self.networks(name, torch.from_numpy(features)).numpy()

        def step(level: Level, kernel: Floats, sketch: Sketch) -> Floats:
            if (problem := Round.of(level, kernel, sketch)) is None:
                return kernel
            if self._rng.random() < _KEPT:
                self._pool.append((problem, rescale(truth, level.scale)))
            return problem.next_kernel(networks)

        scene = Scene(observation)
        found = search(scene, min(scene.shape) // 5, cartoon, kernel_step=step)
        return cosine(torch.from_numpy(found), truth).item()

    def _example(self) -> tuple[Observation, Floats]:
        """A crop under a random kernel or none: from a camera, or with plain noise."""
        rng = self._rng
        kernel = NO_KERNEL if rng.random() < _SHARP_SHARE else random_kernel(rng, self._recorded)

        def blurred(planes: Floats) -> Floats:
            return signal.fftconvolve(planes, kernel[None], "valid", (1, 2))

        encoding: Encoding = "srgb" if rng.random() < 0.55 else "linear"
        if encoding == "srgb":
            light = blurred(camera.lit(to_light(self._scenes.picture(3, rng)), rng)).clip(0)
            spread = np.sqrt(camera.log_uniform(2e-5, 6e-4, rng) * (light + 0.01))
            seen = camera.compressed(
                to_srgb(light + spread * rng.standard_normal(light.shape)), rng
            )
        else:
            seen = blurred(self._scenes.picture(1, rng))
            seen += camera.log_uniform(0.4, 8, rng) / 255 * rng.standard_normal(seen.shape)
        observation = Observation(seen.astype(np.float32), (NO_BLUR,) * len(seen), None, encoding)
        return observation, kernel.astype(np.float32)


def _on_tensors(problem: Round) -> Round:
    return problem._replace(
        edges=Edges(*map(torch.from_numpy, problem.edges)),
        unit=torch.from_numpy(problem.unit),
        features=torch.from_numpy(problem.features),
    )


def cosine(kernel: Tensor, truth: Floats) -> Tensor:
    """Between two slightly softened kernels, at the best shift in quarter pixels."""
    frame = Frame(np.maximum(kernel.shape, truth.shape) + 6)
    soft = torch.from_numpy(np.exp(-0.15 * frame.roughness))
    first, second = (soft * frame.spectrum(torch.as_tensor(each)) for each in (kernel, truth))
    sizes = [frame.planes(each).norm() for each in (first, second)]
    height, width = frame.shape
    cross = first * second.conj()
    padded = torch.cat(
        [cross[: height // 2], cross.new_zeros(3 * height, cross.shape[1]), cross[height // 2 :]]
    )
    overlaps = 16 * torch.fft.irfft2(padded, (4 * height, 4 * width))
    return overlaps.max() / (sizes[0] * sizes[1] + 1e-9)


def export(weights: Weights, path: Path) -> None:
    """The weights, and an ONNX graph for each network."""
    plain = {name: value.detach() for name, value in weights.items()}
    arrays = compact(plain)
    for name, (network, features) in _NETWORKS.items():
        (own,) = unstack(plain, name, torch.float32)
        arrays[f"graph_{name}"] = onnx_graph(
            network, own, {"features": torch.ones(1, features, 8, 8)}
        )
    archive.write(path, "model", arrays, "edges")
