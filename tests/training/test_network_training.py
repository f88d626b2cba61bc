from contextlib import closing

import numpy as np
import pytest
import torch
from PIL import Image
from skimage import data

import unblur
from unblur.cascade import model, stages
from unblur.cascade.data_step import DataStep
from unblur.cli import main
from unblur.training import integers, layers
from unblur.training.examples import MIX, Examples, Kind
from unblur.training.export import export
from unblur.training.feed import feed
from unblur.training.network import Trainer
from unblur.training.weights import unstack

PICTURE = data.astronaut()[::4, ::4]


@pytest.fixture(scope="module")
def examples():
    return Examples([PICTURE / 255], np.random.default_rng(0))


@pytest.fixture(scope="module")
def rounded(examples):
    trainer = Trainer(model.load().weights, "cpu", 0)
    trainer.dtype = torch.float32
    trainer.round_off(examples.batch(1) for _ in range(20))
    return trainer


@pytest.fixture(scope="module")
def exported(rounded, tmp_path_factory):
    path = tmp_path_factory.mktemp("model") / "again.npz"
    export(rounded.arrays(), path)
    return model.load(path)


def root_mean_square(values):
    return float(np.sqrt(np.mean(np.square(np.asarray(values)))))


@pytest.mark.parametrize("kind", MIX)
def test_an_exported_model_differs_from_its_rehearsal_only_by_rounding(
    examples, rounded, exported, kind
):
    batch = examples.batch(1, kind)
    with torch.no_grad():
        trained = rounded.predict(batch.problem)[-1]
        (weights,) = unstack(rounded.weights, "spread", torch.float32)
        spread = layers.spread(weights, trained.features, kind.channels)
    *_, last = stages.run(DataStep(batch.problem), exported.weights, exported.stage)
    estimate = trained.estimate.numpy()
    error = root_mean_square(estimate - batch.sharp)
    assert root_mean_square(last.estimate - estimate) < 0.2 * error
    features = np.ascontiguousarray(trained.features)
    np.testing.assert_allclose(exported.spread(features, kind.channels), spread, atol=0.05)


def test_a_block_in_integers_is_near_the_exact_one_on_channels_of_any_size():
    generator = torch.Generator().manual_seed(0)
    sizes = torch.logspace(-2, 2, 8)[:, None, None]
    features = sizes * torch.randn(2, 8, 24, 24, generator=generator)
    first, second = torch.randn(2, 8, 8, 3, 3, generator=generator)
    weights = {"a_in": first / sizes, "a_out": second, "a_bias": torch.ones(8)}
    ranges = integers.Ranges(1)
    exact = ranges(weights, "a", features) - features
    weights["a_steps"] = ranges.steps()["a_steps"][0]
    found = integers.rehearsed(weights, "a", features) - features
    assert 0.001 < root_mean_square(found - exact) / root_mean_square(exact) < 0.05


def test_examples_for_a_denoiser_have_no_blur():
    examples = Examples([PICTURE / 255], np.random.default_rng(0), noise_only=True)
    for _ in range(12):
        np.testing.assert_allclose(examples.batch(1).problem.transfer, 1, atol=1e-6)


def test_learning_from_nothing_improves_a_batch():
    fresh = Examples([PICTURE / 255], np.random.default_rng(1))
    trainer, batch = Trainer(None, "cpu", 0), fresh.batch(1, Kind(1, "plain"))
    scores = [trainer.learn(batch, 0.1) for _ in range(40)]
    assert scores[-1] > scores[0] + 0.2


def test_a_resumed_trainer_takes_the_same_next_step(examples, tmp_path):
    batch = examples.batch(1, Kind(1, "plain"))
    first, second = Trainer(model.load().weights, "cpu", 0), Trainer(None, "cpu", 1)
    first.learn(batch, 0.1)
    first.save(tmp_path / "checkpoint")
    second.resume(tmp_path / "checkpoint")
    for trainer in (first, second):
        trainer.learn(batch, 0.2)
    for name, value in first.arrays().items():
        np.testing.assert_array_equal(second.arrays()[name], value)


def train(folder, *options):
    with pytest.raises(SystemExit) as stop:
        main(["train", "network", str(folder), "--minutes", "0.005", "--batch", "1", *options])
    return stop.value.code


def test_the_command_resumes_and_its_model_can_be_passed_back(tmp_path, capsys):
    Image.fromarray(PICTURE).save(tmp_path / "picture.png")
    output, checkpoint = tmp_path / "mine.npz", tmp_path / "mine.npz.checkpoint"
    stopped = Trainer(model.load().weights, "cpu", 0)
    stopped.steps = 1000
    stopped.save(checkpoint)
    assert train(tmp_path, "-o", str(output)) == 0
    assert "steps" in (said := capsys.readouterr().err)
    assert int(said.split()[-2]) > 1000
    assert not checkpoint.exists()

    sharp = PICTURE[..., 1] / 255
    noisy = sharp + np.random.default_rng(0).normal(0, 0.1, sharp.shape)
    tuned = unblur.denoise(noisy, model=output).image
    assert np.std(tuned - sharp) < 0.06
    assert not np.array_equal(tuned, unblur.denoise(noisy).image)
    assert train(tmp_path, "-o", str(output)) == 1


def test_a_model_for_noise_alone_denoises_and_refuses_a_blur(tmp_path):
    Image.fromarray(PICTURE).save(tmp_path / "picture.png")
    output = tmp_path / "mine.npz"
    assert train(tmp_path, "-o", str(output), "--noise-only") == 0
    sharp = PICTURE[..., 1] / 255
    noisy = sharp + np.random.default_rng(0).normal(0, 0.1, sharp.shape)
    assert np.std(unblur.denoise(noisy, model=output).image - sharp) < 0.06
    with pytest.raises(ValueError, match="--noise-only"):
        unblur.deblur(noisy, unblur.kernels.disk(2), model=output)


@pytest.mark.parametrize(
    ("side", "options", "cause"), [(20, [], "at least 80"), (100, ["--device", "tpu"], "'tpu'")]
)
def test_the_command_names_what_stops_it(tmp_path, capsys, side, options, cause):
    Image.fromarray(PICTURE[:side]).save(tmp_path / "picture.png")
    assert train(tmp_path, "-o", str(tmp_path / "mine.npz"), *options) == 1
    assert cause in capsys.readouterr().err


def test_workers_feed_batches_that_differ_and_that_a_trainer_can_learn_from():
    fresh = Examples([PICTURE / 255], np.random.default_rng(2))
    seen = {}
    with closing(feed(fresh, 1, torch.device("cpu"), workers=2)) as batches:
        while len(seen) < 6:
            batch = next(batches)
            seen[id(batch)] = batch
    assert len({float(batch.sharp.sum()) for batch in seen.values()}) == 6
    trainer = Trainer(model.load().weights, "cpu", 0)
    assert all(trainer.learn(batch, 0.5) > 10 for batch in seen.values())
