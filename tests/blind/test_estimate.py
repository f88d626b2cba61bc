"""The blind estimate on photographs that come with scikit-image."""

import io

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageDraw, ImageFont
from scipy import ndimage, signal
from skimage import color, data

from unblur.blind import verdict
from unblur.blind.estimate import estimate_blur
from unblur.blind.scene import Scene
from unblur.blind.streaks import common_streak
from unblur.blind.support import likeness, widths
from unblur.core import kernels
from unblur.core.encoding import to_light, to_srgb
from unblur.core.observation import NO_BLUR, Observation

ASTRONAUT = color.rgb2gray(data.astronaut())
CAMERA = data.camera() / 255
CROP = np.s_[60:300, 120:380]
HOOK = signal.convolve2d(
    kernels.trace(np.array([(-6 + 12 * t, 7 * t**4 - 1.4) for t in np.linspace(0, 1, 200)])),
    kernels.gaussian(0.5),
)


def observe(picture, **keywords):
    planes = np.moveaxis(np.atleast_3d(picture), 2, 0).astype(np.float32)
    return Observation(planes, (NO_BLUR,) * len(planes), **keywords)


def spoil(picture, kernel, noise=0.005):
    taps = kernel if picture.ndim == 2 else kernel[..., None]
    blurred = signal.fftconvolve(picture, taps, "same", axes=(0, 1))
    return blurred + noise * np.random.default_rng(0).standard_normal(picture.shape)


def photograph(light, quality):
    file = io.BytesIO()
    shown = np.rint(255 * to_srgb(light.clip(0, 1))).astype(np.uint8)
    Image.fromarray(shown).save(file, "JPEG", quality=quality)
    return observe(np.asarray(Image.open(file)) / 255, encoding="srgb")


def page():
    sheet = Image.new("L", (280, 240), 235)
    rng = np.random.default_rng(0)
    for top in range(0, 240, 22):
        line = "".join(rng.choice(list("abcdefghiklmnoprstuvwyz    "), 40))
        ImageDraw.Draw(sheet).text((0, top), line, 20, ImageFont.load_default(17))
    return np.asarray(sheet) / 255


def assert_left_alone(found, reason):
    assert found.kernel.tolist() == [[1]]
    assert found.reason == reason


@pytest.mark.parametrize("noise", [0.003, 0.02])
def test_finds_a_lopsided_shake_the_right_way_round(noise):
    told = []
    found = estimate_blur(observe(spoil(CAMERA, HOOK, noise)[CROP]), progress=told.append)
    assert found.reason is None
    assert likeness(found.kernel, HOOK) > 0.88 > likeness(found.kernel, HOOK[::-1, ::-1])
    assert found.kernel.dtype == np.float32
    assert found.kernel.min() >= 0
    assert found.kernel.sum() == pytest.approx(1, abs=1e-5)
    centre = np.array(found.kernel.shape) // 2
    np.testing.assert_allclose(ndimage.center_of_mass(found.kernel), centre, atol=0.5)
    assert told == sorted(told)
    assert told[-1] == 1


def test_finds_the_size_of_a_large_shake_from_tiles():
    shake = signal.convolve2d(kernels.shake(91, 3), kernels.gaussian(1))
    mosaic = np.block([[ASTRONAUT, CAMERA], [CAMERA.T, ASTRONAUT.T]])
    found = estimate_blur(observe(spoil(mosaic, shake, 0.003)[50:-50, 50:-50]))
    assert likeness(found.kernel, shake) > 0.85


def test_finds_a_blur_of_light_in_a_jpeg_with_blown_highlights():
    light = to_light(data.astronaut() / 255)
    shaken = spoil(np.where(light > 0.85, 3 * light, light), HOOK, 0.002)
    found = estimate_blur(photograph(shaken[20:340, 60:400], 85))
    assert likeness(found.kernel, HOOK) > 0.8 > likeness(found.kernel, HOOK[::-1, ::-1])


def test_finds_the_shake_of_a_page_of_print():
    found = estimate_blur(observe(spoil(page(), HOOK)[12:-12, 12:-12]))
    assert likeness(found.kernel, HOOK) > 0.88


def test_finds_the_radius_of_defocus():
    found = estimate_blur(observe(spoil(ASTRONAUT, kernels.disk(5.3))[CROP]))
    assert 2 * widths(found.kernel)[1] == pytest.approx(5.3, abs=0.3)
    assert likeness(found.kernel, kernels.disk(5.3)) > 0.98


@pytest.mark.parametrize("radius", [4, 7.5])
def test_finds_defocus_in_a_jpeg(radius):
    soft = spoil(to_light(data.astronaut() / 255), kernels.disk(radius), 0.002)
    found = estimate_blur(photograph(soft[20:340, 60:400], 90))
    assert likeness(found.kernel, kernels.disk(radius)) > 0.97


def test_missing_pixels_are_no_evidence():
    picture = spoil(CAMERA, HOOK)[CROP]
    valid = np.ones(picture.shape, bool)
    valid[150:200, 150:230] = False
    picture[~valid] = CAMERA[CROP][~valid]
    assert likeness(estimate_blur(observe(picture, valid=valid[None])).kernel, HOOK) > 0.88


def test_units_do_not_matter_and_runs_repeat():
    picture = spoil(CAMERA, HOOK)[90:230, 160:320]
    first, again, scaled = (
        estimate_blur(observe(p)).kernel for p in (picture, picture, 0.01 * picture - 0.002)
    )
    assert first.size > 1
    np.testing.assert_array_equal(first, again)
    assert likeness(first, scaled) > 0.99


def test_size_bounds_the_kernel():
    observation = observe(spoil(CAMERA, HOOK)[90:230, 160:320])
    assert 1 < max(estimate_blur(observation, size=8, kind="uniform").kernel.shape) <= 7
    assert "no room" in estimate_blur(observation, size=2).reason
    with pytest.raises(ValueError, match="at least 1"):
        estimate_blur(observation, size=0)


def test_lamps_show_their_streak_and_round_ones_show_none():
    rng = np.random.default_rng(1)
    night = 0.05 * CAMERA[:300, :300]
    night[30::60, 30::60] = rng.uniform(5, 40, (5, 5))
    streaked, glowing = (
        Scene(observe(spoil(night, k, 0.002).clip(max=1))) for k in (HOOK, kernels.disk(4))
    )
    assert likeness(common_streak(streaked, 40), HOOK) > 0.85
    assert common_streak(glowing, 40) is None


@pytest.mark.parametrize("picture", [CAMERA[CROP], ASTRONAUT[CROP], page()])
def test_a_sharp_picture_is_left_alone(picture):
    assert_left_alone(estimate_blur(observe(picture)), verdict.SHARP)


def test_force_skips_the_judgement():
    found = estimate_blur(observe(ASTRONAUT[CROP]), kind="uniform")
    assert found.reason is None
    assert found.kernel.size > 1


@pytest.mark.parametrize("kernel", [kernels.disk(5), HOOK])
def test_a_sharp_subject_keeps_its_soft_background(kernel):
    picture = spoil(CAMERA, kernel)[40:340, 100:420]
    picture[100:190, 110:190] = ASTRONAUT[80:170, 180:260]
    found = estimate_blur(observe(picture))
    assert found.kernel.size == 1
    assert verdict.judge(Scene(observe(picture)), kernel).reason == verdict.PARTLY_SHARP


@pytest.mark.parametrize("name", ["astronaut", "coffee", "chelsea"])
def test_a_photographed_subject_in_focus_is_not_sharpened(name):
    light = to_light(getattr(data, name)()[:300, 100:420] / 255)
    rows, columns = np.indices(light.shape[:2])
    subject = np.hypot((rows - 160) / 1.4, columns - 160)[..., None] < 60
    front, back = (spoil(light, k, 0.002) for k in (kernels.gaussian(0.6), kernels.disk(7)))
    found = estimate_blur(photograph(np.where(subject, front, back)[8:-8, 8:-8], 90))
    assert found.kernel.size == 1


def test_only_the_true_kernel_meets_no_objection():
    scene = Scene(observe(spoil(ASTRONAUT, HOOK)[CROP]))
    assert verdict.judge(scene, HOOK.astype(np.float32)).reason is None
    for wrong in (kernels.motion(25, 10), kernels.disk(9)):
        assert verdict.judge(scene, wrong.astype(np.float32)).reason


def test_the_true_kernel_has_more_merit_than_one_that_is_turned_hazy_or_branched():
    scene = Scene(observe(spoil(ASTRONAUT, HOOK)[CROP]))
    true = np.pad(HOOK, 14).astype(np.float32)
    hazy = 0.7 * true + 0.3 * ndimage.gaussian_filter(true, 5)
    branched = 0.7 * true + 0.3 * ndimage.convolve(np.roll(true, 7, 0), np.ones((15, 1)) / 15)
    merit = verdict.judge(scene, true).merit
    assert merit > verdict.SURE_MERIT
    for wrong in (true[::-1, ::-1], hazy, branched):
        assert verdict.judge(scene, wrong).merit < merit - 2


@pytest.mark.parametrize(
    "picture",
    [np.zeros((64, 64)), np.full((40, 90), 0.3), np.random.default_rng(0).random((99, 99))],
)
def test_a_constant_or_noise_has_no_blur_even_by_force(picture):
    assert_left_alone(estimate_blur(observe(picture), kind="uniform"), verdict.FEATURELESS)


@pytest.mark.parametrize("shape", [(1, 500), (8, 8), (31, 200)])
def test_a_tiny_picture_is_left_alone(shape):
    assert "too small" in estimate_blur(observe(CAMERA[: shape[0], : shape[1]])).reason


@settings(derandomize=True, max_examples=20, deadline=None)
@given(
    st.integers(32, 70), st.integers(32, 70), st.integers(0, 999), st.sampled_from([None, 3, 999])
)
def test_odd_pictures_give_a_proper_kernel(height, width, seed, size):
    rng = np.random.default_rng(seed)
    rows, columns = np.indices((height, width))
    picture = [
        rows / height,
        columns > width // 2,
        (rows // 4 + columns // 4) % 2,
        rng.random((height, width)) > 0.998,
        ndimage.gaussian_filter(rng.random((height, width)), 3),
    ][seed % 5]
    kind = "auto" if seed % 2 else "uniform"
    kernel, reason, _ = estimate_blur(observe(picture), size=size, kind=kind)
    assert kernel.min() >= 0
    assert kernel.sum() == pytest.approx(1, abs=1e-5)
    assert reason is None or kernel.size == 1
