"""The public functions, their options and their results."""

import io
import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
from library_scenes import ELL, blurred, noisy, psnr
from PIL import Image
from scipy import ndimage

import unblur
from unblur.core import threads
from unblur.tasks.methods import Method


def test_importing_loads_no_numpy_and_the_default_method_no_compiler():
    script = (
        "import sys, unblur; assert 'numpy' not in sys.modules; import numpy;"
        "unblur.deblur(numpy.random.rand(24, 24), [[1, 1]]); unblur.deblur(numpy.eye(64));"
        "assert not {'numba', 'torch', 'dask'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", script], check=True)


def test_every_public_name_resolves():
    assert all(getattr(unblur, name) for name in unblur.__all__)
    assert set(unblur.__all__) <= set(dir(unblur))
    assert not hasattr(unblur, "sharpen")


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "wiener"}, "method must be one of 'network', 'rtf', 'gibbs', 'mean-field'"),
        ({"method": "tv"}, "only denoises"),
        ({"method": "mean-field", "uncertainty": True}, "'network' or method='gibbs'"),
        ({"samples": 3}, "method='gibbs'"),
        ({"method": "gibbs", "samples": 1.5}, "whole number"),
        ({"method": "gibbs", "strength": 2}, "method='network'"),
        ({"prior": "pairwise"}, "has no prior"),
        ({"method": "gibbs", "prior": "absent.npz"}, "absent.npz"),
        ({"model": "absent.onnx"}, "absent.onnx"),
        ({"model": 3}, "a path"),
        ({"strength": -1}, "strength"),
        ({"blur": "partial"}, "'auto', 'uniform'"),
        ({"model": 0}, "a name or a path"),
        ({"encoding": "gamma"}, "'linear', 'srgb'"),
        ({"noise": -1}, "noise"),
        ({"noise": np.nan}, "noise"),
        ({"noise": "high"}, "noise"),
        ({"noise": [1, 2]}, "one for each channel"),
        ({"mask": np.zeros((3, 3))}, "mask has shape"),
        ({"mask": np.ones((16, 16))}, "True in the mask"),
        ({"alpha": True}, "alpha"),
        ({"region": (0, 0, 4, 4)}, "two slices"),
        ({"region": np.s_[20:30, :]}, "no pixel"),
        ({"region": np.s_[::2, :]}, "step"),
        ({"threads": 0}, "threads"),
        ({"tile": 0}, "tile"),
        ({"rng": "seed"}, "rng"),
        ({"progress": True}, "progress"),
        ({"kernel_size": 5}, "kernel_size"),
    ],
)
def test_a_bad_option_is_refused_with_the_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        unblur.deblur(np.eye(16), ELL, **options)


def test_tv_refuses_uncertainty_and_names_the_methods_that_have_it():
    with pytest.raises(ValueError, match="'network' or method='gibbs'"):
        unblur.denoise(np.eye(16), method="tv", uncertainty=True)


def test_the_noise_is_found_in_the_pictures_units():
    observed = 4000 * blurred(ELL, (96, 96), noise=0.02)[0] + 100
    found = unblur.estimate_noise(observed, ELL)
    assert found == pytest.approx(80, rel=0.1)
    assert unblur.deblur(observed, ELL).noise == pytest.approx(found)
    assert unblur.deblur(observed, ELL, noise=70.1).noise == 70.1


def test_no_noise_means_no_change():
    observed = noisy()[0]
    np.testing.assert_allclose(unblur.denoise(observed, noise=0).image, observed, atol=0.01)


def test_a_noise_model_is_held_over_a_series():
    first = unblur.denoise(noisy(noise=0.05)[0])
    held = pickle.loads(pickle.dumps(first.noise_model))
    assert unblur.denoise(noisy(noise=0.02, seed=1)[0], noise=held).noise == first.noise
    np.testing.assert_allclose(unblur.denoise(noisy()[0], noise=held).image, first.image, atol=1e-5)
    with pytest.raises(ValueError, match="other channels"):
        unblur.denoise(np.ones((9, 9, 3)), noise=held, channel_axis=-1)


def test_a_dark_first_frame_does_not_fix_a_series_at_no_noise():
    held = unblur.denoise(np.zeros((40, 48))).noise_model
    assert unblur.denoise(noisy()[0], noise=held).noise == pytest.approx(0.05, rel=0.2)


def test_gibbs_gives_samples_in_the_pictures_units_and_repeats_with_its_seed():
    observed = 100 * noisy((16, 20))[0] + 1000
    options = {"method": "gibbs", "samples": 12, "uncertainty": True, "rng": 1}
    result = unblur.denoise(observed, **options)
    assert result.samples.shape == (12, 16, 20)
    assert np.std((result.samples - result.image) / result.std) == pytest.approx(1, abs=0.25)
    assert np.array_equal(unblur.denoise(observed, **options).samples, result.samples)


def test_blind_deblurring_finds_the_blur_that_estimate_kernel_finds():
    observed, sharp = blurred(unblur.kernels.motion(9, 30), (160, 160))
    result = unblur.deblur(observed)
    assert result.reason is None
    assert psnr(result.image, sharp) > psnr(observed, sharp) + 3
    assert np.array_equal(unblur.estimate_kernel(observed), result.kernel)
    again = unblur.deblur(observed, result.kernel, kernel_estimated=True)
    assert np.std(again.image - result.image) < 0.15 * result.noise


def test_a_sharp_picture_comes_back_exactly_with_the_reason():
    observed = noisy((128, 128), noise=0.005)[0]
    result = unblur.deblur(observed, uncertainty=True)
    assert np.array_equal(result.image, observed)
    assert result.kernel.shape == (1, 1)
    assert result.reason in result.notes
    np.testing.assert_allclose(result.std, result.noise)


def test_threads_and_convergence_pass_through(reblur, monkeypatch):
    finished, budgets = Method.restore, []

    def give_up(*arguments):
        budgets.append(threads.available())
        return replace(finished(*arguments), converged=False)

    monkeypatch.setattr(Method, "restore", give_up)
    result = unblur.denoise(noisy()[0], threads=3)
    assert budgets == [3]
    assert result.converged is False
    assert "converged" in repr(result)


def panels(result):
    """The figure's rectangles of more than 100 pixels a side, from left to right."""
    page = np.asarray(Image.open(io.BytesIO(result._repr_png_())))
    boxes = ndimage.find_objects(ndimage.label(ndimage.binary_fill_holes((page < 255).any(2)))[0])
    return [
        page[box]
        for box in sorted(boxes, key=lambda b: b[1].start)
        if min(page[box].shape[:2]) > 100
    ]


def test_a_notebook_shows_before_after_and_kernel(reblur):
    image = np.random.default_rng(0).integers(0, 200, (3, 260, 300), np.uint8)
    result = unblur.deblur(image, ELL, channel_axis=0)
    before, after, kernel = panels(result)
    assert np.array_equal(before, np.moveaxis(image, 0, -1))
    assert np.abs(after - np.moveaxis(result.image, 0, -1)).max() < 0.51
    np.testing.assert_allclose(kernel[11::23, 11::23, 0], 255 * ELL / ELL.max(), atol=0.51)


@pytest.mark.parametrize(
    "kernel",
    [[ELL, ELL.T], unblur.VaryingBlur.from_grid([[ELL, ELL.T]] * 3)],
    ids=["bands", "grid"],
)
def test_stacks_holes_uncertainty_and_many_kernels_are_drawn(reblur, kernel):
    image = np.random.default_rng(0).random((3, 2, 30, 40))
    image[1, :, 3] = np.nan
    options = {"stack_axis": 0, "channel_axis": 1}
    plain, with_std = (
        unblur.deblur(image, kernel, uncertainty=wanted, **options).figure()
        for wanted in (False, True)
    )
    assert with_std.width > plain.width + 200 > 850
