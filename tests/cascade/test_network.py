import io
import subprocess
import sys

import numpy as np
import pytest
from PIL import Image
from scipy import ndimage, signal
from skimage import data

from unblur.cascade import archive
from unblur.cascade.network import restore
from unblur.core import kernels, threads
from unblur.core.encoding import to_light, to_srgb
from unblur.core.noise import Noise
from unblur.core.observation import NO_BLUR, Blur, Observation
from unblur.training.blurs import misjudge

COLOUR = np.moveaxis(data.astronaut()[::2, ::2], 2, 0) / 255
GREY = COLOUR.mean(0, keepdims=True)
SHAKE = kernels.shake(17, 0)


def psnr(result, sharp):
    return -10 * np.log10(np.mean((result.clip(0, 1) - sharp) ** 2))


def capture(scene, kernel, std=0.01):
    """The noisy blurred planes, and the sharp ones in the same frame."""
    blurred = signal.fftconvolve(scene, kernel[None], "valid", axes=(1, 2))
    top, left = ((side - 1) // 2 for side in kernel.shape)
    sharp = scene[:, top : top + blurred.shape[1], left : left + blurred.shape[2]]
    return blurred + std * np.random.default_rng(0).standard_normal(blurred.shape), sharp


def observe(pixels, kernel, **more):
    return Observation(pixels.astype(np.float32), (Blur.uniform(kernel),) * len(pixels), **more)


@pytest.mark.parametrize(
    ("kernel", "gain"),
    [
        (SHAKE, 8),
        (SHAKE[:-1, 1:-2] / SHAKE[:-1, 1:-2].sum(), 8),
        (kernels.motion(15, 30), 6),
        (kernels.disk(4), 4),
        (kernels.gaussian(1.5), 3),
        (kernels.shake(101, 2), 4),
    ],
)
def test_every_kind_of_blur_is_undone(kernel, gain):
    pixels, sharp = capture(GREY, kernel)
    result = restore(observe(pixels, kernel), None)
    assert psnr(result.image, sharp) > psnr(pixels, sharp) + gain
    assert result.noise.std == pytest.approx(0.01, rel=0.05)


def test_colour_is_better_together_than_channel_by_channel():
    pixels, sharp = capture(COLOUR[:, :160, :160], SHAKE, 0.03)
    together = restore(observe(pixels, SHAKE), Noise(0.03)).image
    apart = [restore(observe(plane[None], SHAKE), Noise(0.03)).image[0] for plane in pixels]
    assert psnr(together, sharp) > psnr(np.array(apart), sharp) + 0.7


def test_a_jpeg_with_blown_highlights_is_restored_in_linear_light():
    light, sharp = capture(1.6 * to_light(COLOUR), SHAKE, 0.002)
    file = io.BytesIO()
    levels = np.rint(255 * to_srgb(light).clip(0, 1)).astype(np.uint8)
    Image.fromarray(np.moveaxis(levels, 0, 2)).save(file, "JPEG", quality=90)
    pixels, sharp = np.moveaxis(np.asarray(Image.open(file)), 2, 0) / 255, to_srgb(sharp).clip(0, 1)
    as_light = psnr(restore(observe(pixels, SHAKE, encoding="srgb"), None).image, sharp)
    assert as_light > psnr(pixels, sharp) + 6
    assert as_light > psnr(restore(observe(pixels, SHAKE), None).image, sharp) + 2


def test_a_wrong_kernel_is_noticed_and_not_taken_at_its_word():
    pixels, sharp = capture(GREY, SHAKE, 0.002)
    wrong = observe(pixels, misjudge(SHAKE, 1, np.random.default_rng(0)))
    trusting = psnr(restore(wrong, Noise(0.002)).image, sharp)
    assert psnr(restore(wrong, None).image, sharp) > trusting + 0.5
    assert psnr(restore(wrong, Noise(0.002), estimated=True).image, sharp) > trusting + 0.2


def test_a_blur_that_varies_beats_either_of_its_kernels():
    both = np.array([SHAKE, SHAKE.T], np.float32)
    share = np.broadcast_to(np.linspace(0, 1, 240, dtype=np.float32), (240, 240))
    (first, sharp), (second, _) = (capture(GREY, kernel) for kernel in both)
    pixels = (share * first + (1 - share) * second).astype(np.float32)
    blur = Blur(both, np.array([share, 1 - share]))
    varying = psnr(restore(Observation(pixels, (blur,)), Noise(0.01)).image, sharp)
    assert varying > psnr(pixels, sharp) + 5
    for kernel in both:
        assert varying > psnr(restore(observe(pixels, kernel), Noise(0.01)).image, sharp) + 3


@pytest.mark.parametrize(("kernel", "std"), [(SHAKE, 0.01), (np.ones((1, 1)), 0.1)])
def test_error_bars_hold_nine_pixels_in_ten_and_follow_the_error(kernel, std):
    pixels, sharp = capture(GREY, kernel, std)
    result = restore(observe(pixels, kernel), None, uncertainty=True)
    error = np.abs(result.image - sharp)
    assert 0.85 < np.mean(error < 1.645 * result.std) < 0.95
    sure = result.std < np.median(result.std)
    assert error[~sure].mean() > 2 * error[sure].mean()


def test_strength_trades_grain_for_smoothness():
    pixels, _ = capture(GREY[:, :96, :96], np.ones((1, 1)), 0.05)
    results = [restore(observe(pixels, np.ones((1, 1))), None, strength=s) for s in (0, 0.7, 1, 2)]
    grain = [np.abs(ndimage.laplace(result.image[0])).mean() for result in results]
    assert grain == sorted(grain, reverse=True)
    np.testing.assert_allclose(results[0].image, pixels, atol=1e-3)
    assert len({result.noise for result in results}) == 1


@pytest.mark.parametrize("shape", [(1, 1, 2), (1, 1, 37), (3, 5, 1), (3, 8, 8)])
@pytest.mark.parametrize("encoding", ["linear", "srgb"])
def test_tiny_pictures_keep_their_shape_and_level(shape, encoding):
    pixels = np.random.default_rng(0).normal(0.5, 0.02, shape)
    for kernel in (np.ones((1, 1)), np.array([[0.25, 0.75]])):
        result = restore(observe(pixels, kernel, encoding=encoding), None, uncertainty=True)
        assert result.image.shape == result.std.shape == shape
        np.testing.assert_allclose(result.image, 0.5, atol=0.1)


def test_the_count_of_threads_does_not_change_the_result():
    observation = observe(capture(GREY[:, :80, :80], SHAKE)[0], SHAKE)
    results = []
    for count in (1, 3):
        with threads.limited(count):
            results.append(restore(observation, None).image)
    np.testing.assert_allclose(*results, atol=1e-5)


def test_restoring_needs_neither_torch_nor_numba():
    script = (
        "import sys, numpy, unblur;"
        "unblur.denoise(numpy.random.default_rng(0).random((32, 32)));"
        "sys.exit('torch' in sys.modules or 'numba' in sys.modules)"
    )
    assert subprocess.run([sys.executable, "-c", script], check=False).returncode == 0


@pytest.mark.parametrize(
    ("make", "cause"),
    [
        (lambda path: None, "cannot read"),
        (lambda path: path.write_text("words"), "not a model"),
        (lambda path: np.savez(path, weights=np.ones(3)), "not a model"),
        (lambda path: np.savez(path, code=np.array([print], object)), "not a model"),
        (lambda path: archive.write(path, "checkpoint", {}), "not a model"),
        (lambda path: np.savez(path, unblur_network_model=99), "format 99"),
    ],
)
def test_a_file_that_is_no_model_is_refused(tmp_path, make, cause):
    make(tmp_path / "model.npz")
    with pytest.raises(ValueError, match=cause):
        restore(
            Observation(GREY.astype(np.float32), (NO_BLUR,)), None, model=tmp_path / "model.npz"
        )


def test_a_sky_keeps_its_level_under_a_psf_with_wide_wings():
    distance = np.hypot(*np.mgrid[-45:46, -45:46])
    psf = (1 + (distance / 2) ** 2) ** -1.3
    scene = np.zeros((1, 220, 220))
    scene[0, 100, 100] = 150
    pixels, _ = capture(ndimage.gaussian_filter(scene, (0, 3, 3)), psf / psf.sum(), std=0.03)
    result = restore(observe(pixels, psf / psf.sum()), None)
    assert result.noise.sky is not None
    rim = np.pad(np.zeros((90, 90), bool), 20, constant_values=True)
    assert abs(result.image[0, rim].mean()) < 0.05 * 0.03
