"""Train the cascade for a given time, from nothing or from a model, and resume after a stop."""

import time
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor

from unblur.cascade import archive
from unblur.cascade.data_step import DataStep, Problem
from unblur.cascade.stages import Step, run
from unblur.core.arrays import Floats
from unblur.core.progress import Progress, silent
from unblur.core.threads import available
from unblur.training import integers, layers
from unblur.training.examples import Batch, Examples
from unblur.training.feed import feed
from unblur.training.hardware import fast_type, find_device, without_subnormals
from unblur.training.optimiser import Optimiser, schedule
from unblur.training.weights import unstack

_CHECKPOINT_SECONDS = 60
_WARM_UP_STEPS = 100
_BATCH, _MOST_WORKERS = {"cpu": 6, "cuda": 64}, 12
_EXACT_SHARE, _RANGING_CROPS = 0.7, 200
_FINE_TUNING_PACE = 0.3
_COVERED, _COVERING_STDS = 0.9, 1.645


class Trainer:
    """The weights in training, and how far they have come."""

    def __init__(self, start: Mapping[str, Floats] | None, device: str | None, seed: int) -> None:
        self.device, self.seed = find_device(device), seed
        fresh = layers.initial_weights(torch.Generator().manual_seed(seed))
        first = {name: torch.as_tensor((start or fresh)[name]) for name in fresh}
        self.weights = {
            name: value.to(self.device, torch.float32, copy=True).requires_grad_()
            for name, value in first.items()
        }
        self.integer_steps: dict[str, Tensor] = {}
        self.dtype = fast_type(self.device)
        self.steps, self.seconds = 0, 0.0
        self._pace = _FINE_TUNING_PACE if start else 1.0
        self._optimiser = Optimiser(self.weights, self.dtype)

    def predict(self, problem: Problem) -> list[Step]:
        """The estimate after each stage."""
        return self._run(problem, integers.rehearsed if self.integer_steps else layers.block)

    def learn(self, batch: Batch, done: float) -> float:
        """One step, when the fraction `done` of training is over. Returns the batch's PSNR."""
        *earlier, last = self.predict(batch.problem)
        sharp, weight, ceiling, traits = map(self._tensor, (*batch[1:], batch.problem.traits))
        blown, sharp = sharp >= ceiling, _roll_off(sharp, ceiling)
        weight = weight / weight.mean((1, 2, 3), keepdim=True)
        # Above white, errors count in proportion, or one star would outweigh its whole sky.
        relative = weight / sharp.clamp(min=1) ** 2
        # A picture's PSNR is set by its busy parts, so an easy crop may not gain without limit.
        floor = (0.01 + 0.06 * traits[:, 1]) * last.unit.flatten() ** 2

        def error(step: Step) -> Tensor:
            return _roll_off(step.estimate, ceiling) - sharp

        def cost(step: Step) -> Tensor:
            return ((error(step) ** 2 * relative).mean((1, 2, 3)) + floor).log().mean()

        loss = cost(last)
        score = -10 / np.log(10) * loss.detach()
        if done < 0.3:
            loss = loss + 0.15 * (0.3 - done) * cost(earlier[self.steps % len(earlier)])
        loss.backward()
        aside = None
        if self.steps % (3 if done > 0.8 else 12) == 0:
            aside = self._spread_loss(last, error(last).detach(), weight * ~blown)
        self.steps += 1
        # A larger batch has a steadier gradient, and bears longer steps.
        pace = min(self._pace * max(len(sharp) / _BATCH["cpu"], 1) ** 0.5, 1)
        self._optimiser.step(pace * schedule(self.steps, _WARM_UP_STEPS, done), 0.5, aside)
        return score.item()

    def arrays(self) -> dict[str, Floats]:
        """The weights, and any integer steps, as NumPy arrays."""
        tensors = self.weights | self.integer_steps
        return {name: value.detach().cpu().numpy() for name, value in tensors.items()}

    @torch.no_grad()
    def round_off(self, batches: Iterable[Batch]) -> None:
        """Go on in integers, with steps that suit the values in these batches."""
        ranges = integers.Ranges(len(self.weights["settings"]))
        for batch in batches:
            self._run(batch.problem, ranges)
        self.integer_steps = ranges.steps()

    def save(self, path: Path) -> None:
        state = {name: value.cpu().numpy() for name, value in self._optimiser.state.items()}
        clock = np.array([self.steps, self.seconds, self._pace])
        archive.write(path, "checkpoint", {**self.arrays(), **state, "clock": clock})

    def resume(self, path: Path) -> None:
        stored = archive.read(path, "checkpoint")
        steps, self.seconds, self._pace = stored["clock"].tolist()
        self.steps = int(steps)
        for name, value in (self.weights | self._optimiser.state).items():
            value.detach().copy_(torch.from_numpy(stored[name]))
        self.integer_steps = {n: self._tensor(stored[n]) for n in stored if n.endswith("_steps")}

    def _run(self, problem: Problem, block: layers.Block) -> list[Step]:
        stages = unstack(self.weights | self.integer_steps, "stage", self.dtype)
        problem = Problem(*(self._tensor(part) for part in vars(problem).values()))
        stage = partial(layers.stage, block=block)
        return list(run(DataStep(problem), self.weights, lambda i, *a: stage(stages[i], *a)))

    def _spread_loss(self, last: Step, error: Tensor, weight: Tensor) -> Tensor:
        """The quantile loss that is least when 90% of errors lie within 1.645 deviations."""
        (weights,) = unstack(self.weights, "spread", self.dtype)
        predicted = layers.spread(weights, last.features.detach(), error.shape[1])
        excess = (error.abs() / (_COVERING_STDS * last.unit) + 1e-6).log() - predicted
        return (weight * torch.maximum(_COVERED * excess, (_COVERED - 1) * excess)).mean()

    def _tensor(self, values: Any) -> Any:
        is_array = isinstance(values, np.ndarray)
        return torch.as_tensor(values, device=self.device) if is_array else values


def train(
    trainer: Trainer,
    pictures: Sequence[Floats],
    checkpoint: Path,
    minutes: float,
    batch: int | None = None,
    *,
    recorded: Sequence[Floats] = (),
    noise_only: bool = False,
    progress: Progress = silent,
    report: Callable[[str], None] | None = None,
) -> None:
    """Train until the trainer has spent `minutes` in all, saving a `checkpoint` on the way.

    The learning rate follows the clock, so training ends on time on any machine. The last part
    rehearses the integers that the exported model computes in.
    """
    rng = np.random.default_rng([trainer.seed, trainer.steps])
    examples = Examples(pictures, rng, recorded, noise_only)
    began, saved = time.monotonic() - trainer.seconds, trainer.seconds
    scores = []
    workers = 0 if trainer.device.type == "cpu" else int(np.clip(available() - 2, 1, _MOST_WORKERS))
    size = batch or _BATCH[trainer.device.type]
    with closing(feed(examples, size, trainer.device, workers)) as batches:
        while (done := trainer.seconds / (60 * minutes)) < 1:
            progress(done)
            with without_subnormals():
                scores.append(trainer.learn(next(batches), done))
            trainer.seconds = time.monotonic() - began
            if trainer.seconds > _EXACT_SHARE * 60 * minutes and not trainer.integer_steps:
                trainer.round_off(examples.batch(1) for _ in range(_RANGING_CROPS))
            if trainer.seconds - saved > _CHECKPOINT_SECONDS:
                trainer.save(checkpoint)
                if report:
                    report(f"step {trainer.steps}: {np.nanmean(scores):.2f} dB")
                saved, scores = trainer.seconds, []
    trainer.save(checkpoint)
    progress(1.0)


def _roll_off(values: Tensor, ceiling: Tensor) -> Tensor:
    """Highlights are clipped when they are shown, so errors in them matter little."""
    return torch.minimum(values, ceiling) + 0.1 * torch.log1p(torch.relu(values - ceiling))
