"""`deblur(blur="local")`."""

import dask.array
import numpy as np
import pytest
from library_scenes import psnr
from local_scenes import ellipse, layered, overlap

import unblur
from unblur.blind.support import likeness, widths
from unblur.core.kernels import disk, motion, trace
from unblur.tasks import local

SHAPE = (144, 176)
THING, KERNEL = ellipse(SHAPE, (70, 96), (50, 58)), motion(11, 35)
OBSERVED, SHARP = layered(SHAPE, (THING, KERNEL))


def deblur(image, **options):
    return unblur.deblur(image, blur="local", threads=1, **options)


@pytest.fixture(scope="module")
def result():
    return deblur(OBSERVED)


def test_a_moving_thing_is_found_and_restored(result):
    assert result.reason is None
    assert overlap(result.labels == 1, THING) > 0.8
    assert likeness(result.kernel, KERNEL) > 0.95
    assert [kernel.sum() for kernel in result.kernels] == pytest.approx([1, 1])
    assert psnr(result.image, SHARP) > psnr(OBSERVED, SHARP) + 2
    np.testing.assert_array_equal(result.image[result.labels == 0], OBSERVED[result.labels == 0])
    assert result.figure().width > 3 * SHAPE[1]


def test_the_sparse_finish_helps_less(result):
    sparse = deblur(OBSERVED, finish="sparse")
    assert psnr(OBSERVED, SHARP) + 0.5 < psnr(sparse.image, SHARP) < psnr(result.image, SHARP)
    np.testing.assert_array_equal(sparse.image[sparse.labels == 0], OBSERVED[sparse.labels == 0])


@pytest.mark.parametrize("kernel", [motion(13, 100), disk(4)], ids=["panned", "defocused"])
def test_a_blurred_background(kernel):
    thing = ellipse(SHAPE, (72, 50), (45, 36))
    observed, sharp = layered(SHAPE, (thing, np.ones((1, 1))), behind=kernel)
    found = deblur(observed)
    assert overlap(found.labels == 1, ~thing) > 0.9
    assert psnr(found.image, sharp) > psnr(observed, sharp) + 2


@pytest.fixture(scope="module")
def two():
    shape = (144, 300)
    things = [
        (ellipse(shape, (72, 78), (60, 66)), motion(12, 150)),
        (ellipse(shape, (72, 226), (54, 58)), motion(9, 70)),
    ]
    return things, *layered(shape, *things)


def test_two_blurs_are_labelled_largest_first(two):
    things, observed, sharp = two
    found = deblur(observed)
    assert len(found.kernels) == 3
    for label, (region, kernel) in enumerate(things, 1):
        assert overlap(found.labels == label, region) > 0.75
        assert likeness(found.kernels[label], kernel) > 0.9
    assert psnr(found.image, sharp) > psnr(observed, sharp) + 2


def test_a_rough_mask_chooses_the_region(two):
    things, observed, _ = two
    rough = np.zeros(observed.shape, bool)
    rough[30:115, 185:270] = True
    found = deblur(observed, where=rough)
    assert len(found.kernels) == 2
    assert overlap(found.labels == 1, things[1][0]) > 0.75


@pytest.mark.parametrize(
    "image",
    [layered(SHAPE)[0], np.full(SHAPE, 3.0), OBSERVED[:8, :8], OBSERVED[:1], OBSERVED[:48, :49]],
    ids=["sharp", "constant", "tiny", "a row", "one block"],
)
def test_a_picture_without_a_blurred_region_is_untouched(image):
    found = deblur(image)
    assert found.reason
    assert found.labels.shape == image.shape
    assert not found.labels.any()
    assert found.kernel.shape == (1, 1)
    np.testing.assert_array_equal(found.image, image)


def test_stripes_are_not_taken_for_a_movement():
    rows, columns = np.indices(SHAPE)
    blinds = np.where(THING, 0.5 + 0.3 * np.sin(0.9 * rows + 0.03 * columns), SHARP)
    assert deblur(blinds + np.random.default_rng(0).normal(0, 0.004, SHAPE)).reason


def test_a_curved_path_gets_a_free_form():
    time = np.linspace(-1, 1, 100)
    arc = trace(np.stack([5 * (time**2 - 1 / 3), 6 * time], 1))
    observed, sharp = layered((200, 224), (ellipse((200, 224), (96, 116), (80, 90)), arc))
    found = deblur(observed)
    assert likeness(found.kernel, arc) > max(0.8, likeness(found.kernel[::-1], arc))
    assert psnr(found.image, sharp) > psnr(observed, sharp) + 1


def test_the_result_follows_the_units(result):
    np.testing.assert_allclose(
        (deblur(4e3 * OBSERVED - 70).image + 70) / 4e3, result.image, atol=0.02
    )


def test_bands_alpha_and_missing_pixels():
    image = np.dstack([OBSERVED, 0.8 * OBSERVED, 1 - OBSERVED, np.ones(SHAPE)])
    image[70, 90, :3] = image[3, 3, :3] = np.nan
    for options in ({}, {"colour": False, "alpha": True}):
        found = deblur(image, channel_axis=-1, **options)
        assert np.isfinite(found.image).all()
        assert (found.image[..., 3] == 1).all()
        assert psnr(1 - found.image[..., 2], SHARP) > psnr(OBSERVED, SHARP) + 1.5


def test_a_region_of_a_lazy_picture_is_that_of_the_whole(result):
    part = np.s_[20:90, 100:170]
    found = deblur(dask.array.from_array(OBSERVED), region=part)
    np.testing.assert_array_equal(found.labels.compute(), result.labels[part])
    np.testing.assert_allclose(found.image.compute(), result.image[part], atol=0.02)


def test_a_large_picture_is_searched_in_a_reduced_view(monkeypatch):
    shape, kernel = (401, 523), motion(22, 60)
    thing = ellipse(shape, (200, 270), (130, 160))
    observed, sharp = layered(shape, (thing, kernel))
    monkeypatch.setattr(local, "_VIEW", 60_000)
    found = deblur(observed, tile=64)
    assert overlap(found.labels == 1, thing) > 0.8
    assert widths(found.kernel)[1] == pytest.approx(widths(kernel)[1], rel=0.1)
    assert psnr(found.image, sharp) > psnr(observed, sharp) + 1
    np.testing.assert_array_equal(found.image[found.labels == 0], observed[found.labels == 0])


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"kernel": KERNEL}, "give no kernel"),
        ({"method": "gibbs"}, "choose with finish"),
        ({"uncertainty": True}, "no uncertainty"),
        ({"finish": "best"}, "finish must be"),
        ({"where": THING.T}, "where has shape"),
        ({"where": THING & False}, "marks no pixel"),
        ({"blur": "auto", "where": THING}, "need blur='local'"),
        ({"kernel_size": 0}, "kernel_size"),
        ({"model": __file__}, "unblur train local"),
        ({"image": [OBSERVED] * 2, "stack_axis": 0}, "not a stack"),
    ],
)
def test_refusals_name_their_cause(options, cause):
    with pytest.raises(ValueError, match=cause):
        unblur.deblur(**{"image": OBSERVED, "blur": "local"} | options)
