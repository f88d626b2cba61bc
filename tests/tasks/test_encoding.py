import io

import numpy as np
import pytest
from library_scenes import discs
from PIL import Image
from scipy import signal

import unblur
from unblur.core.encoding import to_light, to_srgb

KERNEL = unblur.kernels.motion(11, 25)


def smeared(values):
    return signal.fftconvolve(values, KERNEL[..., None], "valid", axes=(0, 1))


def levels(values):
    return np.rint(255 * np.clip(values, 0, 1)).astype(np.uint8)


def jpeg(pixels):
    file = io.BytesIO()
    Image.fromarray(pixels).save(file, "JPEG", quality=90)
    return np.asarray(Image.open(file))


@pytest.fixture(scope="module")
def pictures():
    rng = np.random.default_rng(0)
    scene = np.kron(discs((100, 100)), np.ones((3, 3)))[..., None] * [1, 0.9, 0.8]
    light, stored = smeared(to_light(scene)), smeared(scene)
    light += np.sqrt(1e-4 * light + 4e-6) * rng.standard_normal(light.shape)
    return {"srgb": levels(to_srgb(light)), "linear": levels(rng.normal(stored, 0.01))}


@pytest.mark.parametrize("truth", ["linear", "srgb"])
@pytest.mark.parametrize("hint", [None, "srgb"])
@pytest.mark.parametrize("kernel", [None, KERNEL], ids=["blind", "known"])
def test_the_picture_tells_whatever_the_file_suggests(pictures, truth, hint, kernel):
    assert unblur.find_encoding(pictures[truth], kernel, hint=hint, channel_axis=-1) == truth


@pytest.mark.parametrize("truth", ["linear", "srgb"])
def test_the_kernel_tells_after_jpeg_has_hidden_the_noise(pictures, truth):
    assert unblur.find_encoding(jpeg(pictures[truth]), KERNEL, hint="srgb", channel_axis=2) == truth


@pytest.mark.parametrize("hint", [None, "srgb"])
def test_blown_highlights_do_not_speak_against_a_photograph(monkeypatch, pictures, hint):
    monkeypatch.setattr("unblur.tasks.encoding._gaps_favour_light", lambda *_: -1.0)
    photograph = pictures["srgb"].copy()
    assert unblur.find_encoding(jpeg(photograph), KERNEL, hint=hint, channel_axis=2) == "linear"
    photograph[:40] = 255
    assert unblur.find_encoding(jpeg(photograph), KERNEL, hint=hint, channel_axis=2) == "srgb"


def test_a_photograph_without_its_tags_is_still_one(pictures):
    assert unblur.find_encoding(jpeg(pictures["srgb"]), channel_axis=-1) == "srgb"


def test_photon_counts_are_linear():
    counts = np.random.default_rng(0).poisson(200 * discs((160, 160))).astype(np.uint8)
    assert unblur.find_encoding(counts) == "linear"


@pytest.mark.parametrize(
    "image", [np.zeros((99, 99), np.uint8), np.eye(8), np.full((99, 99), np.nan)]
)
def test_without_evidence_the_hint_holds(image):
    found = [unblur.find_encoding(image, hint=hint) for hint in (None, "linear", "srgb")]
    assert found == ["linear", "linear", "srgb"]
