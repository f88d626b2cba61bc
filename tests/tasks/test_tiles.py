"""Large pictures: tiles, regions, stacks and limits."""

import tracemalloc

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import ELL, blurred
from scipy import ndimage, signal

import unblur
from unblur.kernels import gaussian
from unblur.tasks.tiles import GRID, cut


@settings(derandomize=True, max_examples=60, deadline=None)
@given(
    st.integers(1, 9000),
    st.floats(0, 1),
    st.floats(0, 1),
    st.integers(1, 300),
    st.integers(1, 2000),
)
def test_cuts_cover_the_region_once_with_a_full_halo(size, first, second, kernel_side, tile):
    start, last = sorted(round(end * (size - 1)) for end in (first, second))
    cuts, _ = cut((size, 1), (slice(start, last + 1), slice(0, 1)), kernel_side, tile)
    assert cuts.halo > kernel_side
    assert 0 <= cuts.edges[0] <= max(start - cuts.halo, 0)
    assert min(last + 1 + cuts.halo, size) <= cuts.edges[-1] <= size
    assert len(cuts.lengths) == 1 or min(cuts.lengths) >= cuts.halo
    assert len(set(cuts.lengths[:-1])) <= 1
    assert all(cuts.seen(index).start % GRID == 0 for index in range(len(cuts.lengths)))


def test_tiles_add_up_to_the_whole_with_one_noise_and_scale(reblur):
    image = np.random.default_rng(0).random((2, 300, 420, 3)) * np.linspace(1, 9, 420)[:, None]
    result = unblur.deblur(image, ELL, channel_axis=-1, stack_axis=0, tile=128, uncertainty=True)
    expected = ndimage.convolve(image, ELL[None, ..., None], mode="nearest")
    np.testing.assert_allclose(result.image, expected, atol=1e-5)
    assert len(reblur) == 2 * 3 * 4
    assert len({noise for _, noise in reblur}) == 1
    assert np.ptp(result.std) == 0
    assert result.image.flags.c_contiguous


def test_a_region_is_that_part_of_the_whole(reblur):
    image = np.random.default_rng(0).random((3, 400, 500))
    whole = unblur.deblur(image, ELL, channel_axis=0, tile=128)
    reblur.clear()
    part = unblur.deblur(image, ELL, channel_axis=0, region=np.s_[150:201, -70:])
    np.testing.assert_allclose(part.image, whole.image[:, 150:201, -70:], atol=1e-6)
    assert part.noise == whole.noise
    assert sum(observation.pixels.size for observation, _ in reblur) < image.size / 4


@pytest.mark.parametrize("method", ["network", "mean-field", "tv"])
def test_a_gradient_with_a_star_has_no_seam(method):
    kernel, noise = gaussian(1.5), 1.0
    scene = np.add.outer(np.zeros(52), np.linspace(100, 110, 300))
    scene[26, 132] += 5000
    observed = signal.convolve(scene, kernel, "valid")
    observed += np.random.default_rng(0).normal(0, noise, observed.shape)

    def restore(**options):
        if method == "tv":
            return unblur.denoise(observed, method=method, noise=noise, **options).image
        return unblur.deblur(observed, kernel, method=method, noise=noise, **options).image

    difference = restore(tile=128) - restore()
    if method == "mean-field":
        # Its tolerance is in posterior standard deviations, which on the star dwarf the noise.
        star = np.s_[8:33, 114:139]
        assert abs(difference[star].sum()) < 0.01 * 5000
        difference[star] = 0
    if method == "network":
        # Its rounding gives each pixel a little grain, where a seam would move a whole column.
        assert np.abs(difference).max() < noise / 2
        difference = difference.mean(0)
    assert np.abs(difference).max() < noise / 10


def test_gibbs_tiles_agree_within_monte_carlo_error():
    observed = blurred(np.ones((1, 1)), (12, 280), noise=0.03)[0]
    whole, other, tiled = (
        unblur.denoise(observed, method="gibbs", noise=0.03, rng=rng, tile=tile).image
        for rng, tile in ((0, None), (1, None), (2, 128))
    )
    around_the_cut = np.s_[:, 120:136]
    assert np.std((tiled - whole)[around_the_cut]) < 2 * np.std((other - whole)[around_the_cut])


def test_content_in_one_corner_of_an_empty_mosaic_is_found(reblur):
    mosaic = np.full((1600, 1600), np.nan, np.float32)
    mosaic[-50:, :60] = np.random.default_rng(0).normal(500, 3, (50, 60))
    result = unblur.denoise(mosaic, region=np.s_[-100:, :100])
    np.testing.assert_allclose(result.image[-50:, :60], mosaic[-50:, :60], rtol=1e-6)
    assert result.noise > 0
    assert np.abs(result.image - 500).max() < 20


def test_memory_beyond_input_and_output_does_not_grow(reblur):
    def extra(rows):
        image = np.random.default_rng(0).integers(0, 255, (rows, 1024), np.uint8)
        tracemalloc.start()
        unblur.denoise(image, tile=512, threads=1, progress=lambda _: reblur.clear())
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak - 4 * image.size

    assert extra(12288) < 1.1 * extra(3072)


def test_progress_rises_to_one_over_all_tiles(reblur):
    reports = []
    image = np.random.default_rng(0).random((300, 420))
    unblur.denoise(image, tile=128, threads=2, progress=reports.append)
    assert len(reports) > 6
    assert reports == sorted(reports)
    assert reports[0] < 0.2
    assert reports[-1] == 1


def test_too_many_pixels_are_refused_before_any_is_read():
    with pytest.raises(ValueError, match="limit in memory is 500,000,000"):
        unblur.deblur(np.broadcast_to(0, (30_000, 30_000)))
