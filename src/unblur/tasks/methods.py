"""The restoration methods behind one face. Each is imported when it first runs."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np

from unblur.cascade import archive
from unblur.core import sensor
from unblur.core.checks import check_choice, check_count, check_number
from unblur.core.noise import Noise
from unblur.core.observation import Observation, Restoration
from unblur.core.progress import Progress

DEBLURRING = ("network", "rtf", "gibbs", "mean-field")
DENOISING = (*DEBLURRING, "tv")

# Each option's default, and the methods for which any other value means something.
_OPTIONS: dict[str, tuple[object, tuple[str, ...]]] = {
    "uncertainty": (False, ("network", "gibbs")),
    "strength": (1.0, ("network",)),
    "model": (None, ("network", "rtf")),
    "prior": ("foe", ("gibbs", "mean-field")),
    "samples": (0, ("gibbs",)),
}


@dataclass(frozen=True)
class Method:
    """A method with its options. `estimated` says that the kernel was found blind."""

    name: str
    uncertainty: bool = False
    strength: float = 1.0
    model: str | PathLike[str] | None = None
    prior: str | PathLike[str] = "foe"
    samples: int = 0
    estimated: bool = False

    def check(self, offered: Sequence[str]) -> None:
        """Refuse bad options before any work is done."""
        if self.name == "tv" and "tv" not in offered:
            raise ValueError(f"method 'tv' only denoises; to deblur, use {_listed(offered)}")
        check_choice("method", self.name, offered)
        check_number("strength", self.strength)
        check_count("samples", self.samples, 0)
        for option, (default, methods) in _OPTIONS.items():
            if getattr(self, option) != default and self.name not in methods:
                raise ValueError(
                    f"method {self.name!r} has no {option}; for that, use {_listed(methods)}"
                )
        for name, path in (
            ("model", "" if self.model is None else self.model),
            ("prior", self.prior),
        ):
            if not isinstance(path, str | PathLike):
                raise ValueError(f"{name} must be a name or a path, not {path!r}")
        if self.model is not None and not Path(self.model).exists():
            raise ValueError(f"there is no trained model at {str(self.model)!r}")
        if self.prior != "foe":
            self._load_prior()
        if self.name == "rtf":
            self._load_trees()

    def check_model(self, local: bool = False) -> None:
        """Refuse a file of another kind now, not after a search or once a lazy result is read."""
        if self.model is not None and self.name == "network":
            archive.read(Path(self.model), "model", "local" if local else "network")

    def measure_noise(self, patches: Sequence[Observation], std: float | None) -> Noise:
        """The noise to hold over all tiles. With `std` given, only its other traits are found."""
        if self.name == "tv":
            from unblur.variational.restore import measure_noise

            return measure_noise(*patches, std=std)
        return sensor.measure_noise(*patches, std=std)

    def restore(
        self,
        observation: Observation,
        noise: Noise | None,
        rng: np.random.Generator,
        progress: Progress,
    ) -> Restoration:
        if self.name == "network":
            from unblur.cascade import network

            return network.restore(
                observation,
                noise,
                model=self.model,
                strength=self.strength,
                uncertainty=self.uncertainty,
                estimated=self.estimated,
                progress=progress,
            )
        if self.name == "rtf":
            from unblur.tasks import trees

            return trees.restore(observation, noise, self._load_trees(), self.estimated, progress)
        if self.name == "gibbs":
            from unblur.bayes import gibbs

            return gibbs.restore(
                observation,
                noise,
                prior=self._load_prior(),
                rng=rng,
                uncertainty=self.uncertainty,
                samples=self.samples,
                progress=progress,
            )
        if self.name == "mean-field":
            from unblur.bayes import mean_field

            return mean_field.restore(
                observation, noise, prior=self._load_prior(), progress=progress
            )
        from unblur.variational.restore import restore

        return restore(observation, noise, progress=progress)

    def kernel_finish(self) -> Any:
        """The method's own last rounds of a blind estimate; None for the default ones."""
        if self.name != "rtf":
            return None
        from unblur.blind.trees import refine

        return partial(refine, self._load_trees())

    def _load_trees(self) -> Any:
        from unblur.cascade.trees.model import load

        return load(self.model)

    def _load_prior(self) -> Any:
        from unblur.bayes.prior import load_prior

        return load_prior(self.prior)


def _listed(methods: Sequence[str]) -> str:
    return " or ".join(f"method={name!r}" for name in methods)
