"""Layer separation."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import discs
from scipy import ndimage

import unblur
from unblur.tasks import layers as task


def mixture(shape=(72, 96), share=0.3):
    """Two scenes, and some of each one's edge pixels."""
    rng = np.random.default_rng(0)
    scenes = [np.kron(discs(np.array(shape) // 3, seed), np.ones((3, 3))) for seed in (1, 2)]
    edges = [ndimage.morphological_gradient(scene, 2) > 0.05 for scene in scenes]
    return scenes, [edge & (rng.random(shape) < share) for edge in edges]


def gain(found, true, both):
    return 10 * np.log10(np.var(both / 2 - true) / np.var(found - true))


def test_each_layer_is_nearer_its_scene_than_half_the_sum_is():
    (one, two), marks = mixture()
    layers = unblur.separate_layers(one + two, *marks)
    assert min(gain(layers.first, one, one + two), gain(layers.second, two, one + two)) > 3
    swapped = unblur.separate_layers(one + two, *marks[::-1])
    np.testing.assert_allclose(swapped.first, layers.second, atol=0.01)


def test_a_large_picture_is_solved_smaller_and_keeps_its_detail(monkeypatch):
    (one, two), marks = mixture((144, 192))
    monkeypatch.setattr(task, "_SOLVED", 100 * 130)
    layers = unblur.separate_layers(one + two, *marks, noise=0)
    assert gain(layers.first, one, one + two) > 2
    assert gain(*(np.diff(each) for each in (layers.first, one, one + two))) > 2
    assert layers.noise.std() < 0.002


@pytest.mark.parametrize("solved", [10**6, 2000])
def test_noise_goes_to_its_own_layer(monkeypatch, solved):
    (one, two), marks = mixture()
    monkeypatch.setattr(task, "_SOLVED", solved)
    noise = np.random.default_rng(1).normal(0, 0.04, one.shape)
    layers = unblur.separate_layers(one + two + noise, *marks, noise=0.04)
    assert np.std(layers.noise - noise) < 0.92 * noise.std()


@settings(max_examples=15, deadline=None, derandomize=True)
@given(st.integers(1, 20), st.integers(2, 20), st.sampled_from([1, 2, 3]), st.integers(0, 99))
def test_layers_add_up_and_are_not_negative(height, width, channels, seed):
    picture = np.random.default_rng(seed).integers(0, 256, (channels, height, width), np.uint8)
    columns = np.broadcast_to(np.arange(width), (height, width))
    layers = unblur.separate_layers(picture, columns == 0, columns == 1, channel_axis=0)
    np.testing.assert_allclose(layers.first + layers.second + layers.noise, picture, atol=1e-3)
    assert min(layers.first.min(), layers.second.min()) >= 0


def test_units_do_not_matter_and_the_input_is_kept():
    (one, two), marks = mixture()
    both = one + two
    plain, far = (unblur.separate_layers(each, *marks) for each in (both, 1e-12 * both + 1e-4))
    np.testing.assert_allclose((far.first - 0.5e-4) / 1e-12, plain.first, atol=0.01)
    np.testing.assert_array_equal(both, one + two)


def test_missing_pixels_are_filled_and_alpha_is_copied():
    (one, two), marks = mixture()
    picture = np.dstack([one + two] * 3 + [np.full_like(one, 0.5)])
    picture[20:26, 30:40, :3] = np.nan
    layers = unblur.separate_layers(picture, *marks, channel_axis=-1)
    assert gain(layers.first[..., 1], one, one + two) > 3
    assert (layers.second[..., 3] == 0.5).all()
    assert not layers.noise[20:26, 30:40, :3].any()


def test_a_constant_picture_is_halved():
    layers = unblur.separate_layers(np.full((9, 9), 8), np.eye(9), np.eye(9, k=3))
    np.testing.assert_allclose([layers.first, layers.second], 4)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"first": np.ones((4, 4))}, "first has shape"),
        ({"second": np.zeros((9, 9))}, "the second layer's"),
        ({"second": np.eye(9)}, "alone"),
        ({"noise": -1}, "noise must be"),
        ({"image": np.full((9, 9), np.nan)}, "missing"),
        ({"image": np.broadcast_to(0, (9000, 9000))}, "up to 64,000,000"),
        ({"progress": True}, "progress"),
    ],
)
def test_bad_input_is_refused(change, cause):
    good = {"image": np.tri(9), "first": np.eye(9), "second": np.eye(9, k=3)}
    with pytest.raises(ValueError, match=cause):
        unblur.separate_layers(**good | change)
