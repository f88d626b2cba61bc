"""Train the cascade for localized blur, and write it as a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from unblur.blind.local.bayes import Mixture
from unblur.blind.local.stages import STAGE_INPUTS, Problem, run
from unblur.cascade import archive
from unblur.core.arrays import Floats
from unblur.training.graphs import onnx_graph
from unblur.training.hardware import fast_type, without_subnormals
from unblur.training.local import layers
from unblur.training.local.examples import Batch, Examples
from unblur.training.optimiser import Optimiser, schedule
from unblur.training.weights import Weights, compact, unstack

_BATCH, _WARM_UP_STEPS = 4, 80
_LEAST_ERROR = 6e-5  # an easy crop may not gain without limit
_LABEL_WEIGHT = 0.7


def learn(
    pictures: Sequence[Floats], steps: int, seed: int
) -> Iterator[tuple[dict[str, Tensor], float, float]]:
    """After each step: the weights, the batch's PSNR, and the cross-entropy of its labels."""
    weights = layers.initial_weights(torch.Generator().manual_seed(seed))
    for value in weights.values():
        value.requires_grad_()
    dtype = fast_type(torch.device("cpu"))
    optimiser, examples = Optimiser(weights, dtype), Examples(pictures, np.random.default_rng(seed))
    for step in range(steps):
        with without_subnormals():
            loss, error, confusion = _loss(weights, examples.batch(_BATCH), dtype, step / steps)
            loss.backward()
            optimiser.step(schedule(step + 1, _WARM_UP_STEPS, step / steps), 0.5)
        yield weights, -10 / np.log(10) * error.item(), confusion.item()


def _loss(
    weights: Weights, batch: Batch, dtype: torch.dtype, done: float
) -> tuple[Tensor, Tensor, Tensor]:
    """The loss, and the last stage's two parts of it. Earlier stages count less as time goes on."""
    stages = unstack(weights, "stage", dtype)
    problem = Problem(*map(torch.as_tensor, batch.problem))
    wanted, touched = torch.as_tensor(batch.wanted), torch.as_tensor(batch.touched)
    loss = torch.zeros(())
    steps = run(problem, weights, lambda index, *given: layers.stage(stages[index], *given))
    for index, step in enumerate(steps, 1):
        error = (((step.image - wanted) ** 2).mean((1, 2, 3)) + _LEAST_ERROR).log().mean()
        confusion = functional.binary_cross_entropy_with_logits(step.odds, touched)
        if index == len(stages):
            loss = loss + error + _LABEL_WEIGHT * confusion
        else:
            loss = loss + 0.2 * max(1 - 2 * done, 0) * error + 0.2 * _LABEL_WEIGHT * confusion
    return loss, error, confusion


def export(weights: Weights, mixture: Mixture, path: Path) -> None:
    """The prior on slopes, the weights, and ONNX graphs for the first and the later stages."""
    plain = {name: value.detach() for name, value in weights.items()}
    stage = unstack(plain, "stage", torch.float32)[0]
    memory = [(width, 16 >> level, 16 >> level) for level, width in enumerate(layers.WIDTHS[:3])]
    shapes = [(layers.INPUTS, 32, 32), (sum(layers.WIDTHS[:2]), 1, 1), *memory]
    examples = [torch.ones(1, *shape) for shape in shapes]
    arrays = compact(plain)
    for kind, given in (("first", examples[:2]), ("later", examples)):
        inputs = dict(zip(STAGE_INPUTS, given, strict=False))
        arrays[f"graph_{kind}"] = onnx_graph(layers.stage, stage, inputs)
    arrays |= {f"mixture_{name}": value for name, value in mixture._asdict().items()}
    archive.write(path, "model", arrays, "local")
