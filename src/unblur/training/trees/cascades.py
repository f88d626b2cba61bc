"""Learning a model's cascades, stage by stage, each stage on what the earlier ones leave."""

import zlib
from collections.abc import Callable, Sequence
from pathlib import Path

import numpy as np

from unblur.blind.pyramid import search
from unblur.blind.sketches import cartoon
from unblur.blind.support import likeness
from unblur.blind.trees import ROOM
from unblur.cascade import archive
from unblur.cascade.trees.field import Estimate, Field
from unblur.cascade.trees.forest import Forest
from unblur.cascade.trees.model import STAGES, Model, Stage, from_arrays, to_arrays
from unblur.core.arrays import Floats
from unblur.core.progress import Progress, portion, silent
from unblur.core.threads import parallel_map
from unblur.training.scenes import Scenes
from unblur.training.trees.examples import Example, exact_example, shaken_example
from unblur.training.trees.gradients import Lesson
from unblur.training.trees.refits import equations_of, learn_refit
from unblur.training.trees.stage import cut_back, learn_stage, stump

SHAKEN_SIDE = 256

_EXACT_SIDE = 128
_FOUND = 0.6
_REFIT_EXAMPLES = 120
_TOLERANCE = 0.06
_DEPTH = 6
# Steps a stage, as a multiple of the number asked for.
_EFFORT = {"exact": 1.6, "estimated": 1.0, "interleaved": 1.0, "standard": 1.0}


class Trainer:
    """Learns a model. Each finished stage goes to `checkpoint`, from which a later run resumes.

    `steps` is the number of crops that a stage learns from; the number of examples follows it.
    `recorded` kernels take the place of most synthetic ones.
    """

    def __init__(
        self,
        pictures: Sequence[Floats],
        checkpoint: Path,
        steps: int,
        seed: int = 0,
        recorded: Sequence[Floats] = (),
        progress: Progress = silent,
        report: Callable[[str], None] = lambda message: None,
    ) -> None:
        self._pictures, self._recorded = pictures, recorded
        self._checkpoint, self._steps, self._seed = checkpoint, steps, seed
        self._progress, self._report = progress, report
        sums = [zlib.crc32(each.tobytes()) for each in (*pictures, *recorded)]
        self._task = np.array([steps, seed, *sums])
        stored = archive.read(checkpoint, "checkpoint", "rtf") if checkpoint.exists() else {}
        if stored and not np.array_equal(stored.get("task", ()), self._task):
            raise ValueError(
                f"{checkpoint} is from a run with other pictures, kernels or settings; "
                "repeat that command, or delete the file to start afresh"
            )
        self._model = from_arrays(stored)
        if stored:
            report(
                f"Resuming from {checkpoint}, after {sum(map(len, self._model.values()))} stages"
            )

    def train(self) -> Model:
        if self._lacks("estimated", "standard"):
            searched = _searched(self._examples(shaken_example, SHAKEN_SIDE, 0.12))
            if self._lacks("estimated"):
                refined = self._cascade("interleaved", searched)
                # Some blind kernels come from elsewhere, and have not been through the trees.
                refined[::5] = searched[::5]
                self._cascade("estimated", refined)
                del refined
            # The two schemes part after the first stage.
            standard = self._model["standard"]
            standard[:1] = [Stage(self._model["interleaved"][0].forest)]
            self._cascade("standard", searched)
            del searched
        if self._lacks("exact"):
            self._cascade("exact", self._examples(exact_example, _EXACT_SIDE, 0.45))
        return self._model

    def _lacks(self, *names: str) -> bool:
        return any(len(self._model[name]) < STAGES[name] for name in names)

    def _rng(self, purpose: str) -> np.random.Generator:
        return np.random.default_rng([self._seed, *purpose.encode()])

    def _examples(self, make: Callable[..., Example], side: int, share: float) -> list[Example]:
        rng = self._rng(make.__name__)
        scenes = Scenes(self._pictures, side, rng)
        return [make(scenes, self._recorded, rng) for _ in range(int(share * self._steps) + 1)]

    def _cascade(self, name: str, examples: list[Example]) -> list[Example]:
        """Learn the stages that are lacking. Returns the examples with their last kernels."""
        stages, interleaved = self._model[name], name == "interleaved"
        estimates = [Estimate.first(example.plane()) for example in examples]
        for index in range(STAGES[name]):
            known = index < len(stages)
            forest = stages[index].forest if known else self._forest(name, examples, estimates)
            refit = stages[index].refit if known else None
            if interleaved or index + 1 < STAGES[name]:
                estimates = _advanced(forest, examples, estimates)
            if interleaved:
                equations = list(map(equations_of, examples, estimates, strict=True))
                refit = refit or learn_refit(examples[:_REFIT_EXAMPLES], equations)
                pairs = zip(examples, equations, strict=True)
                examples = [example.told(each.solve(*refit)) for example, each in pairs]
            if not known:
                stages.append(Stage(forest, refit))
                arrays = to_arrays(self._model) | {"task": self._task}
                archive.write(self._checkpoint, "checkpoint", arrays, "rtf")
                self._report(f"Learned stage {index + 1} of the cascade {name!r}")
        return examples

    def _forest(self, name: str, examples: list[Example], estimates: list[Estimate]) -> Forest:
        """The next stage of a cascade, grown from the most similar one that is known."""
        stages = self._model[name]
        rng = self._rng(f"{name} {len(stages)}")

        def draw() -> Lesson:
            chosen = rng.integers(len(examples))
            return examples[chosen].lesson(estimates[chosen], rng)

        if name == "estimated":
            start = cut_back(self._model["interleaved"][len(stages)].forest)
        else:
            start = cut_back(stages[-1].forest) if len(stages) > 1 else stump()
        total = sum(_EFFORT[each] * count for each, count in STAGES.items())
        done = sum(_EFFORT[each] * len(cascade) for each, cascade in self._model.items())
        progress = portion(self._progress, done / total, (done + _EFFORT[name]) / total)
        # A first stage sees only the blurred picture, and has less to learn.
        steps = int(_EFFORT[name] * self._steps * (1 if stages else 0.5)) + 1
        forest = learn_stage(start, draw, steps, _DEPTH, rng, progress)
        # Later stages must see what the stored leaves give.
        return forest._replace(leaves=forest.leaves.astype(np.float16).astype(np.float32))


def _searched(examples: list[Example]) -> list[Example]:
    """With the kernels that the edge-based search finds. Its outright failures teach nothing."""

    def find(example: Example) -> Example:
        kernel = search(example.scene(), min(example.frame.shape) // 5, cartoon)
        return example.told(np.pad(kernel, ROOM))

    found = parallel_map(find, examples)
    return [each for each in found if likeness(each.kernel, each.truth) > _FOUND] or found


def _advanced(forest: Forest, examples: list[Example], estimates: list[Estimate]) -> list[Estimate]:
    def advance(pair: tuple[Example, Estimate]) -> Estimate:
        return Field(forest, pair[0].plane(), pair[1]).mean(_TOLERANCE)

    return parallel_map(advance, zip(examples, estimates, strict=True))
