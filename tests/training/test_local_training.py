"""Learning the network and the prior for localized blur."""

import numpy as np
import torch
from local_scenes import textured

from unblur.blind.local import network, stages
from unblur.cli import main
from unblur.training.local import layers
from unblur.training.local.examples import Examples
from unblur.training.local.mixture import fit_mixture
from unblur.training.weights import unstack


def test_the_mixture_has_the_moments_of_its_slopes():
    rng = np.random.default_rng(0)
    picture = rng.normal(0, 1, (300, 300)) * np.repeat([0.005, 0.08], 150)
    slopes = np.abs(np.concatenate([np.diff(picture, axis=axis).ravel() for axis in (0, 1)]))
    shares, precisions = fit_mixture([picture])
    moments = shares @ np.sqrt(2 / np.pi / precisions), shares @ (1 / precisions)
    np.testing.assert_allclose(moments, (slopes.mean(), np.mean(slopes**2)), rtol=0.05)


def test_the_command_writes_a_model_that_runs_as_it_did_in_training(tmp_path):
    picture = textured((170, 180), 0).astype(np.float32)
    np.save(tmp_path / "a.npy", picture)
    try:
        main(["train", "local", str(tmp_path), "-o", str(tmp_path / "m.npz"), "--steps", "2"])
    except SystemExit as stop:
        status = stop.code
    assert status == 0
    model = network.load(tmp_path / "m.npz")
    start = layers.initial_weights(torch.Generator().manual_seed(0))
    assert not np.array_equal(model.weights["settings"], start["settings"])

    problem, wanted, touched = Examples([picture], np.random.default_rng(0)).batch(1)
    np.testing.assert_array_equal(wanted * (1 - touched), problem.observed * (1 - touched))
    weights = {name: torch.tensor(value) for name, value in model.weights.items()}
    own = unstack(weights, "stage", torch.float32)
    tensors = stages.Problem(*map(torch.as_tensor, problem))
    *_, trained = stages.run(tensors, weights, lambda i, *given: layers.stage(own[i], *given))
    *_, shipped = stages.run(problem, model.weights, model.stage)
    for first, second in zip(trained, shipped, strict=True):
        np.testing.assert_allclose(first, second, atol=1e-3)
