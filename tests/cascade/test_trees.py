import numpy as np
import pytest
from dense import blur_matrix, filter_matrix
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import ELL, blurred, discs, noisy, psnr
from scipy import signal
from tree_cases import random_forest, small_problem

import unblur
from unblur.cascade import archive
from unblur.cascade.trees import model
from unblur.cascade.trees.features import FILTERS
from unblur.cascade.trees.field import Estimate, Field
from unblur.core.convolution import BlurOperator
from unblur.core.encoding import to_light, to_srgb
from unblur.core.observation import Blur

seeded = settings(max_examples=12, deadline=None, derandomize=True)


@seeded
@given(st.integers(0, 1000), st.booleans())
def test_the_mean_is_that_of_the_dense_gaussian(seed, varying):
    rng = np.random.default_rng(seed)
    plane, previous, _ = small_problem(rng)
    blur, shape = Blur.uniform(ELL), previous.scene.shape
    if varying:
        share = rng.random(plane.frame.shape)
        blur = Blur(np.stack([ELL, ELL[::-1]]), np.stack([share, 1 - share]))
        contrast = rng.uniform(0.5, 2, shape).astype(np.float32)
        plane = plane._replace(blur=BlurOperator(blur, plane.frame.shape), contrast=contrast)
    field = Field(random_forest(rng), plane, previous)
    k, f = blur_matrix(blur, shape), filter_matrix(FILTERS, shape)
    r, w = plane.weights.ravel() / plane.noise**2, field.weights.ravel()
    precision = k.T * r @ k + f.T * w @ f
    linear = k.T @ (r * plane.frame.ravel()) + f.T @ (w * field.regressed.means.ravel())
    expected = np.linalg.solve(precision, linear).reshape(shape)
    assert np.abs(expected - previous.scene).max() > 0.05
    np.testing.assert_allclose(field.mean(1e-5).scene, expected, atol=1e-3)


@seeded
@given(st.integers(0, 1000), st.integers(0, 8))
def test_a_clique_gets_the_potential_of_the_leaf_that_its_cues_lead_to(seed, depth):
    rng = np.random.default_rng(seed)
    forest = random_forest(rng, depth)
    field = Field(forest, *small_problem(rng)[:2])
    cues, signals = field.features
    for tree, y, x in rng.integers(field.weights.shape, size=(20, 3)):
        node = 0
        for _ in range(depth):
            above = cues[forest.splits[tree, node], y, x] > forest.thresholds[tree, node]
            node = 2 * node + 1 + above
        leaf = forest.leaves[tree, node + 1 - 2**depth]
        around = signals[:, y : y + 5, x : x + 5]
        samples = np.append(np.delete(around[0], 12) - around[0, 2, 2], around[1:, 1:4, 1:4])
        expected = leaf[: len(cues)] @ cues[:, y, x], leaf[len(cues) :] @ samples
        found = [each[tree, y, x] for each in field.regressed[1:]]
        np.testing.assert_allclose(found, expected, atol=1e-5)


@seeded
@given(st.sampled_from([2.0**-6, 0.5, 64.0]), st.floats(-2, 2))
def test_a_stage_knows_nothing_of_units_and_offset(scale, offset):
    plane, previous, _ = small_problem(np.random.default_rng(0))
    forest = model.load()["exact"][1].forest
    other = plane._replace(frame=scale * (plane.frame + offset), noise=scale * plane.noise)
    start = Estimate(scale * (previous.scene + offset), scale * previous.change)
    found = Field(forest, other, start).mean(1e-4).scene / scale - offset
    np.testing.assert_allclose(found, Field(forest, plane, previous).mean(1e-4).scene, atol=2e-3)


@pytest.mark.parametrize("noise", [0.0, 0.003, 0.03, 0.15])
def test_the_shipped_cascade_deblurs_at_any_noise_level(noise):
    observed, sharp = blurred(ELL, (64, 72), noise)
    result = unblur.deblur(observed, ELL, method="rtf")
    assert psnr(result.image, sharp) > psnr(observed, sharp) + 4
    assert result.converged


def test_it_denoises_and_fills_holes():
    observed, sharp = noisy((64, 72))
    missing = np.random.default_rng(0).random(sharp.shape) < 0.1
    result = unblur.denoise(np.where(missing, 50, observed), method="rtf", mask=missing)
    assert psnr(result.image, sharp) > psnr(observed, sharp) + 3


def test_a_colour_photograph_is_deblurred_in_light():
    scene = np.dstack([discs((52, 62), seed) for seed in range(3)])
    light = signal.convolve(to_light(scene), ELL[..., None], "valid")
    observed, sharp = np.rint(255 * to_srgb(light)) / 255, scene[2:-2, 3:-3]
    right, wrong = (
        unblur.deblur(observed, ELL, method="rtf", encoding=encoding, channel_axis=-1).image
        for encoding in ("srgb", "linear")
    )
    assert psnr(right, sharp) > psnr(wrong, sharp) + 3


def test_tiles_agree_with_the_whole_picture():
    observed, _ = blurred(ELL, (40, 300), 0.01)
    whole, tiled = (
        unblur.deblur(observed, ELL, method="rtf", noise=0.01, tile=tile).image
        for tile in (None, 128)
    )
    assert 0 < np.std(whole - tiled) < 0.001


def test_a_saved_model_gives_the_same_picture(tmp_path):
    model.save(model.load(), tmp_path / "copy.npz")
    observed, _ = blurred(ELL)
    own = unblur.deblur(observed, ELL, method="rtf", model=tmp_path / "copy.npz")
    assert np.array_equal(own.image, unblur.deblur(observed, ELL, method="rtf").image)


@pytest.mark.parametrize(
    ("options", "wanted", "given"),
    [
        ({"method": "rtf"}, "rtf", "network"),
        ({}, "network", "rtf"),
        ({}, "network", "local"),
        ({}, "network", "edges"),
        ({"blur": "local"}, "local", "network"),
    ],
)
def test_another_kind_of_model_is_named_even_if_it_would_never_run(options, wanted, given):
    cause = f"not a model that `unblur train {wanted}` wrote, but a model from .* train {given}"
    with pytest.raises(ValueError, match=cause):
        unblur.deblur(np.ones((40, 40)), model=archive.shipped(given), **options)


@pytest.mark.parametrize(
    ("part", "damage", "cause"),
    [
        ("splits", lambda splits: splits + 200, "damaged"),
        ("leaves", lambda leaves: leaves[:, 1:], "damaged"),
        ("leaves", lambda leaves: leaves * np.nan, "damaged"),
        ("thresholds", None, "damaged"),
        ("refit", None, "lacks stages"),
    ],
)
def test_a_damaged_model_is_refused(tmp_path, part, damage, cause):
    arrays = model.to_arrays(model.load())
    whole = arrays.pop(f"exact_1_{part}")
    if damage:
        arrays[f"exact_1_{part}"] = damage(whole)
    archive.write(tmp_path / "damaged.npz", "model", arrays, "rtf")
    with pytest.raises(ValueError, match=cause):
        model.load(tmp_path / "damaged.npz")
