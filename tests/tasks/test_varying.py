import numpy as np
import pytest
from library_scenes import DEBLURRING, ELL, blurred, psnr
from scipy import ndimage

import unblur
from unblur import VaryingBlur


@pytest.mark.parametrize("tile", [None, 128])
@pytest.mark.parametrize("cells", [(1, 2), (3, 4), (300, 420)])
def test_weight_maps_are_stretched_over_the_frame(reblur, tile, cells):
    rng = np.random.default_rng(0)
    image, kernels = rng.random((300, 420)), [ELL, np.ones((2, 1)) / 2, np.eye(3) / 3]
    weights = rng.random((3, *cells))
    result = unblur.deblur(image, VaryingBlur(kernels, 7 * weights), tile=tile)
    zoom = (1, 300 / cells[0], 420 / cells[1])
    maps = ndimage.zoom(weights / weights.sum(0), zoom, order=1, mode="nearest", grid_mode=True)
    each = [ndimage.convolve(image, kernel, mode="nearest") for kernel in kernels]
    np.testing.assert_allclose(result.image, (maps * each).sum(0), atol=1e-5)


def test_a_tile_gets_only_the_kernels_of_its_part_of_a_grid(reblur):
    grid = np.random.default_rng(0).random((2, 9, 3, 3))
    image = np.random.default_rng(1).random((10, 1125))
    result = unblur.deblur(image, VaryingBlur.from_grid(grid), tile=128)
    assert max(len(observation.blurs[0].kernels) for observation, _ in reblur) <= 10
    alone = ndimage.convolve(image, grid[1, 4] / grid[1, 4].sum())
    assert result.image[7, 562] == pytest.approx(alone[7, 562], abs=1e-6)


@pytest.mark.parametrize("method", DEBLURRING)
def test_a_varying_blur_is_undone(method):
    (left, sharp), (right, _) = (blurred(kernel, (28, 40)) for kernel in (ELL, ELL[::-1, ::-1]))
    share = np.linspace(0, 1, 40)
    observed = (1 - share) * left + share * right
    blur = VaryingBlur([ELL, ELL[::-1, ::-1]], [[1 - share], [share]])
    result = unblur.deblur(observed, blur, method=method, rng=0)
    assert psnr(result.image, sharp) > psnr(observed, sharp) + 5
    assert result.kernel is blur


@pytest.mark.parametrize(
    ("weights", "cause"),
    [
        (np.ones((3, 2, 2)), "each of the 2 kernels"),
        (np.ones((2, 2)), "2-D map"),
        (np.zeros((2, 2, 2)), "nowhere all zero"),
        ([[[2]], [[-1]]], "not negative"),
        ([[[np.nan]], [[1]]], "finite"),
    ],
)
def test_bad_weights_are_refused(weights, cause):
    with pytest.raises(ValueError, match=cause):
        VaryingBlur([ELL, ELL], weights)


@pytest.mark.parametrize("grid", [[[ELL, ELL], [ELL]], np.ones(3), []])
def test_a_ragged_grid_is_refused(grid):
    with pytest.raises(ValueError, match="grid"):
        VaryingBlur.from_grid(grid)
