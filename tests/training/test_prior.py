from dataclasses import replace

import numpy as np
import pytest
from dense import filter_matrix, zero_sum_filters
from PIL import Image
from scipy import special, stats
from skimage import data

import unblur
from unblur.bayes.prior import Prior, load_prior
from unblur.cli import main
from unblur.core.filters import respond
from unblur.training import tempering
from unblur.training.prior import learn_prior, log_density_gradient, resample, working_channels


@pytest.fixture(autouse=True)
def _few_trials(monkeypatch):
    monkeypatch.setattr(tempering, "_TRIALS", 2)
    monkeypatch.setattr(tempering, "_SIDE", 40)
    monkeypatch.setattr("unblur.training.prior._MATCHED", 1)


def test_the_gradient_is_the_slope_of_the_log_density():
    rng = np.random.default_rng(0)
    prior = Prior(zero_sum_filters(rng, 2, 3, 3), [[0.2, 0.8], [0.6, 0.4]], [0.5, 9])
    patch = rng.random((6, 7), np.float32)

    def log_density(filters, log_weights):
        responses = (filter_matrix(filters, patch.shape) @ patch.ravel()).reshape(2, -1, 1)
        logs = stats.norm.logpdf(responses, scale=prior.precisions**-0.5) + log_weights[:, None]
        return special.logsumexp(logs, axis=-1).sum()

    filters, log_weights = prior.filters.astype(float), np.log(prior.mixtures, dtype=float)
    along_filters, along_weights = rng.normal(0, 1e-6, filters.shape), rng.normal(0, 1e-6, (2, 2))
    by_weights, by_filters = log_density_gradient(prior, patch)
    base = log_density(filters, log_weights)
    rise = log_density(filters + along_filters, log_weights) - base
    assert by_filters.ravel() @ along_filters.ravel() == pytest.approx(rise, rel=1e-3)
    rise = log_density(filters, log_weights + along_weights) - base
    assert np.sum(by_weights * along_weights) == pytest.approx(rise, rel=1e-3)


def test_samples_of_a_learned_prior_have_the_steps_of_its_pictures():
    rng = np.random.default_rng(0)
    picture = working_channels(rng.random((96, 96, 1)), 1)[0]
    learned = learn_prior([picture[..., None]], clique=2, steps=60)
    untrained = replace(learned, mixtures=np.full_like(learned.mixtures, 1 / 8))
    patch = picture[:48, :48].astype(np.float32)

    def distance(prior):
        planes = patch, resample(prior, patch, np.inf, 40, rng)
        steps = (np.abs(respond(prior.filters, x)).ravel() for x in planes)
        return stats.wasserstein_distance(*(np.log(each + 0.01) for each in steps))

    assert distance(learned) < 0.5 * distance(untrained)


def test_the_command_writes_a_prior_that_restores(tmp_path):
    Image.fromarray(data.astronaut()[::3, ::3]).save(tmp_path / "picture.png")
    path = tmp_path / "out" / "mine.json"
    arguments = ["train", "prior", str(tmp_path), "-o", str(path), "--clique", "4", "--steps", "8"]
    for status in (0, 1):  # The second run must not replace the first one's file.
        with pytest.raises(SystemExit) as stop:
            main(arguments)
        assert stop.value.code == status
    assert load_prior(path).filters.shape == (15, 4, 4)

    sharp = data.camera()[100:148, 200:248] / 255
    observed = sharp + np.random.default_rng(0).normal(0, 0.1, sharp.shape)
    restored = unblur.denoise(observed, method="mean-field", prior=path, noise=0.1).image
    assert np.std(restored - sharp) < 0.08


def test_pictures_that_teach_nothing_are_refused():
    with pytest.raises(ValueError, match="no picture has 48 pixels"):
        learn_prior([np.ones((60, 60, 1)), np.eye(20)[..., None]])
