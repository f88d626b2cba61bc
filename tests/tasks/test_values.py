"""The values that users bring, through the public functions and the shipped model."""

import numpy as np
import pytest
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import data
from skimage.restoration import richardson_lucy

import unblur
from unblur.core.kernels import gaussian, shake

G2 = gaussian(2)
LARGER = data.camera()[80:224, 180:324] / 255
SHARP = LARGER[8:-8, 8:-8]
BLURRED = signal.fftconvolve(LARGER, G2, "valid")


def grain(std, shape=(128, 128)):
    return std * np.random.default_rng(0).standard_normal(shape)


SCENE = BLURRED + grain(0.005)


def rms(values):
    return np.sqrt(np.mean(np.square(values)))


def blur(image, kernel=G2):
    return ndimage.convolve(image, kernel, mode="nearest")


def star(flux):
    sky = np.zeros((128, 128))
    sky[61, 66] = flux
    return blur(sky)


NEAR_STAR = np.s_[51:72, 56:77]


@pytest.fixture(scope="module")
def restored():
    return unblur.deblur(SCENE, G2).image


def test_the_scene_gets_sharper(restored):
    assert rms(restored - SHARP) < 0.7 * rms(SCENE - SHARP)


def read_only(values):
    values = values.copy()
    values.flags.writeable = False
    return values


@pytest.mark.parametrize(
    "store",
    [
        lambda values: values.astype(np.uint16),
        lambda values: values.astype(np.float32),
        lambda values: values.astype(">u2"),
        read_only,
        lambda values: np.repeat(values, 2, axis=1)[:, ::2],
    ],
)
def test_storage_changes_nothing(restored, store):
    counts = np.rint(SCENE * 4000 + 100)
    result = unblur.deblur(store(counts), G2)
    # The networks' rounding moves pixels by about a tenth of the noise.
    assert rms(result.image - (restored * 4000 + 100)) < 0.15 * 20
    assert result.image.mean() == pytest.approx(counts.mean(), rel=0.005)
    assert result.noise == pytest.approx(20, rel=0.05)


@pytest.mark.parametrize("gain", [1e-6, 1, 1e6])
def test_the_result_follows_gain_and_offset(restored, gain):
    result = unblur.deblur(gain * SCENE - 7 * gain, G2).image
    np.testing.assert_allclose(result / gain + 7, restored, atol=1e-3)


@pytest.mark.parametrize("encoding", ["linear", "srgb"])
@pytest.mark.parametrize("colour", [(0, 0, 0), (0.5, 0.5, 0.5), (0.02, 0.01, 0.04)])
def test_flat_pictures_stay_as_they_are(colour, encoding):
    flat = np.full((40, 50, 3), colour)
    for restore in (lambda *a, **k: unblur.deblur(*a, G2, **k), unblur.denoise):
        result = restore(flat, channel_axis=-1, encoding=encoding)
        np.testing.assert_allclose(result.image, flat, atol=1e-4)


@pytest.mark.parametrize(
    ("where", "value"), [(np.s_[20, 20], np.nan), (np.s_[20, 20], np.inf), (np.s_[:, :10], np.nan)]
)
def test_missing_pixels_leave_distant_ones_alone(restored, where, value):
    damaged = SCENE.copy()
    damaged[where] = value
    result = unblur.deblur(damaged, G2).image
    assert rms((result - restored)[50:, 50:]) < 0.001
    assert rms((result - SHARP)[10:31, 12:31]) < 1.2 * rms((restored - SHARP)[10:31, 12:31])


def test_a_star_on_a_zero_sky_keeps_its_flux_and_the_sky_its_mean():
    result = unblur.deblur(star(5000) + grain(5), G2).image
    assert result[NEAR_STAR].sum() == pytest.approx(5000, rel=0.05)
    assert result[:40].mean() == pytest.approx(0, abs=0.2)
    assert result.max() > 3 * star(5000).max()


def test_fluxes_compare_across_files():
    faint, bright = (
        unblur.deblur(star(flux) + grain(1), G2).image[NEAR_STAR].sum() for flux in (4000, 20_000)
    )
    assert bright / faint == pytest.approx(5, rel=0.02)


@pytest.mark.parametrize("shot_noise", [False, True])
def test_a_bright_star_has_no_dark_ring(shot_noise):
    light = star(100_000) + 100
    observed = np.random.default_rng(0).poisson(light) if shot_noise else light + grain(10)
    result = unblur.deblur(observed, G2).image
    assert result.min() > 100 - 3 * 10
    assert (result[NEAR_STAR] - 100).sum() == pytest.approx(100_000, rel=0.02)


@pytest.mark.parametrize("kernel", [G2, shake(15, 1)])
@pytest.mark.parametrize(("white", "dtype"), [(1, np.float32), (4095, np.uint16)])
def test_clipped_lamps_have_no_dark_halo(kernel, white, dtype):
    lamps = np.zeros(SHARP.shape, bool)
    lamps[30:35, 30:35] = lamps[90:93, 70:74] = True
    scene = np.where(lamps, 20, 0.2 + 0.3 * SHARP)
    observed = (white * np.clip(blur(scene, kernel) + grain(0.005), 0, 1)).astype(dtype)
    result = unblur.deblur(observed, kernel).image / white
    distance = np.rint(ndimage.distance_transform_edt(~lamps))
    assert result[lamps].mean() > 2
    assert ndimage.mean(result - scene, distance, range(1, 20)).min() > -0.05
    assert result.min() > scene.min() - 0.06


@pytest.mark.parametrize("peak", [10, 100, 10_000])
def test_photon_counts_beat_richardson_lucy_at_its_best(peak):
    counts = np.random.default_rng(0).poisson(BLURRED * peak)
    result = unblur.deblur(counts, G2)
    padded = np.pad(counts / peak, 16, "symmetric")
    peer = min(
        rms(richardson_lucy(padded, G2, num_iter=stop, clip=False)[16:-16, 16:-16] - SHARP)
        for stop in (1, 2, 3, 5, 8, 12, 20, 35, 60, 100, 200)
    )
    assert rms(result.image / peak - SHARP) < peer
    assert result.noise == pytest.approx(np.sqrt(counts.mean()), rel=0.1)
    as_white = unblur.deblur(counts, G2, noise=result.noise).image
    assert rms(result.image - peak * SHARP) < rms(as_white - peak * SHARP)


@pytest.mark.parametrize(("clean", "std"), [(BLURRED, 0.01), (SHARP, 0.05)])
def test_smoothed_noise_is_measured_and_removed(clean, std):
    smoothed = ndimage.gaussian_filter(grain(1), 1)
    result = unblur.denoise(clean + smoothed * std / smoothed.std())
    assert result.noise == pytest.approx(std, rel=0.15)
    assert rms(result.image - clean) < 0.7 * std


@pytest.mark.parametrize("kernel", [np.ones((1, 1)), G2, shake(15, 1)])
def test_pure_noise_gets_no_pattern(kernel):
    result = unblur.deblur(grain(1), kernel).image
    assert result.std() < 0.15
    assert np.abs(result).max() < 1


def text():
    page = Image.new("L", (128, 128), 230)
    for line, words in enumerate(["Sharp words", "from 12 blurs", "Quick & dry"]):
        ImageDraw.Draw(page).text((8, 8 + 24 * line), words, 25, ImageFont.load_default(18))
    return np.asarray(page) / 255


def star_field():
    rng = np.random.default_rng(1)
    sky = np.full((128, 128), 0.1)
    sky[rng.integers(8, 80, 25), rng.integers(8, 120, 25)] += rng.uniform(0.5, 20, 25)
    return sky


@pytest.mark.parametrize("kernel", [G2, shake(15, 1)])
@pytest.mark.parametrize("scene", [text(), star_field()])
def test_text_and_stars_fit_the_data_and_gain_nothing_where_it_is_blank(scene, kernel):
    observed = blur(scene, kernel) + grain(0.005)
    result = unblur.deblur(observed, kernel).image
    assert rms((blur(result, kernel) - observed)[8:-8, 8:-8]) == pytest.approx(0.005, rel=0.25)
    assert np.abs(result - scene)[100:].max() < 3 * 0.005
    assert rms(result - scene) < rms(observed - scene)


def test_a_result_beyond_the_integer_range_is_kept():
    page = np.rint(255 * blur((text() > 0.5) * 1.0)).astype(np.uint8)
    result = unblur.deblur(page, G2).image
    assert result.dtype == np.float32
    assert result.min() < 0 or result.max() > 255
