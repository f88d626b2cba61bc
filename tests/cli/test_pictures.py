"""Each kind of file through the command."""

from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import tifffile
from astropy.io import fits
from file_builders import (
    L_KERNEL,
    PROFILE,
    as_integers,
    blurred_scene,
    camera_file,
    dng_file,
    rms,
    sky_file,
)
from PIL import Image, ImageOps

import unblur


def shown(path, mode=None):
    with Image.open(path) as image:
        return np.asarray(ImageOps.exif_transpose(image).convert(mode), float)


def assert_sharper(after, before, sharp, factor=0.6):
    assert rms(after - sharp) < factor * rms(before - sharp)


def test_the_command_gives_what_the_library_gives(run, photo):
    sharp = photo("a.png", channels=3)
    (record,) = run("deblur a.png --kernel k.txt --encoding linear --json").records
    result = unblur.deblur(unblur.read("a.png").pixels, L_KERNEL, channel_axis=-1)
    assert (record["input"], record["output"]) == ("a.png", "a-deblurred.png")
    assert (record["noise"], record["kernel_size"]) == (pytest.approx(result.noise), [5, 7])
    np.testing.assert_allclose(shown("a-deblurred.png"), result.image.clip(0, 255), atol=0.501)
    assert_sharper(shown("a-deblurred.png"), shown("a.png"), sharp)


@pytest.mark.parametrize("orientation", range(1, 9))
def test_kernels_are_given_as_the_picture_displays(run, orientation):
    blurred, sharp = blurred_scene(channels=3)
    camera_file(Path("a.JPG"), as_integers(blurred), orientation)
    run("deblur a.JPG -k k.txt --encoding linear")
    assert_sharper(shown("a-deblurred.JPG"), shown("a.JPG"), 255 * sharp)
    with Image.open("a-deblurred.JPG") as image:
        assert (image.info["icc_profile"], image.getexif()[272]) == (PROFILE, "Model 1")


def test_a_sixteen_bit_ramp_keeps_its_levels(run):
    ramp = np.broadcast_to(np.arange(1000, 1201, dtype=np.uint16)[:, None], (32, 201, 3)).copy()
    Path("a.png").write_bytes(imagecodecs.png_encode(ramp))
    run("denoise a.png -o b.png")
    written = imagecodecs.png_decode(Path("b.png").read_bytes())
    assert written.dtype == np.uint16
    assert rms(written.astype(int) - ramp) < 1


@pytest.mark.parametrize(
    ("mode", "name"), [("P", "a.png"), ("CMYK", "a.tif"), ("LA", "a.png"), ("RGBA", "à é.png")]
)
def test_colour_modes_are_restored_with_alpha_untouched(run, mode, name):
    blurred, sharp = blurred_scene(channels=3)
    image = Image.fromarray(as_integers(blurred))
    image = image.quantize(dither=Image.Dither.NONE) if mode == "P" else image.convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(np.random.default_rng(0).integers(1, 256, (48, 64), "u1")))
    image.save(name)
    run("deblur -k k.txt --encoding linear -o out/", Path(name))
    truth = Image.fromarray(as_integers(sharp)).convert("L" if mode == "LA" else "RGB")
    after, before = shown(f"out/{name}", "RGBA"), shown(name, "RGBA")
    assert_sharper(after[..., :3], before[..., :3], np.asarray(truth.convert("RGB")), 0.8)
    np.testing.assert_array_equal(after[..., 3], before[..., 3])


def test_what_is_wholly_transparent_does_not_ring_into_the_rest(run):
    blurred, sharp = blurred_scene()
    samples = as_integers(np.dstack([blurred, np.ones_like(blurred)]))
    samples[:, :20] = 0
    Image.fromarray(samples).save("a.png")
    run("deblur a.png -k k.txt -o b.png")
    after = shown("b.png")
    assert not after[:, :20].any()
    assert_sharper(after[:, 20:28, 0], samples[:, 20:28, 0], 255 * sharp[:, 20:28], 1)


@pytest.mark.parametrize("kind", ["imagej", "ome"])
def test_every_plane_of_a_stack_is_restored_and_channels_keep_their_own_noise(run, kind):
    gains = np.array([30_000, 3000, 600])[:, None, None]
    pairs = np.array([blurred_scene(seed=seed) for seed in range(6)]).reshape(2, 3, 2, 48, 64)
    stack, sharp = np.rint(pairs[:, :, 0] * gains).astype(np.uint16), pairs[:, :, 1] * gains
    options = {kind: True, "photometric": "minisblack", "resolution": (5, 5)}
    tifffile.imwrite("a.tif", stack, metadata={"axes": "ZCYX"}, **options)
    (record,) = run("deblur a.tif -k k.txt -o b.tif --json --uncertainty std.tif").records
    with tifffile.TiffFile("b.tif") as file:
        assert (file.series[0].axes, file.pages.first.resolution) == ("ZCYX", (5, 5))
        after = file.asarray()
    for plane in np.ndindex(2, 3):
        assert_sharper(after[plane], stack[plane], sharp[plane])
    assert record["channel_noise"][0] > 5 * record["channel_noise"][1]
    std = tifffile.imread("std.tif")
    assert (std.shape, std.dtype) == (stack.shape, np.float32)
    assert std[:, 0].mean() > 5 * std[:, 1].mean() > 0


def test_pages_of_different_sizes_are_all_restored(run):
    pairs = [blurred_scene(*size) for size in [(48, 64), (56, 40)]]
    for blurred, _ in pairs:
        tifffile.imwrite("a.tif", blurred.astype(np.float32), append=True)
    run("deblur a.tif -k k.txt -o b.tif")
    for page, (blurred, sharp) in enumerate(pairs):
        assert_sharper(tifffile.imread("b.tif", key=page), blurred, sharp)


def test_a_fits_frame_keeps_its_sky_and_its_uncertainty_has_it_too(run):
    blurred, sharp = blurred_scene()
    sky_file("a.fits", as_integers(blurred / 2, np.uint16))
    fits.writeto("psf.fits", L_KERNEL * 1000)
    run("deblur a.fits -k psf.fits -o b.fits --uncertainty std.fits --crop 10,5,50,40")
    region = np.s_[5:45, 10:60]
    assert_sharper(fits.getdata("b.fits") / 32767, blurred[region], sharp[region])
    for name in ("b.fits", "std.fits"):
        header = fits.getheader(name, "SCI")
        assert (header["CRPIX1"], header["CRPIX2"]) == (11 - 10, 23 - 5)
    assert fits.getdata("b.fits", "STARS").size == 2


def test_each_band_of_a_cube_gets_its_own_kernel(run):
    kernels = [L_KERNEL, L_KERNEL[::-1], L_KERNEL[:, ::-1]]
    cube, sharp = np.swapaxes([blurred_scene(kernel=kernel) for kernel in kernels], 0, 1)
    fits.writeto("a.fits", cube)
    fits.writeto("psf.fits", np.array(kernels))
    run("deblur a.fits -k psf.fits -o b.fits")
    for after, before, truth in zip(fits.getdata("b.fits"), cube, sharp, strict=True):
        assert_sharper(after, before, truth)


def test_raw_becomes_a_linear_sixteen_bit_tiff(run):
    dng_file("a.dng", np.random.default_rng(0).normal(0.25, 0.005, (64, 64)))
    assert run("denoise a.dng --json").records[0]["encoding"] == "linear"
    developed = tifffile.imread("a-denoised.tif")
    assert developed.dtype == np.uint16
    assert developed[..., 1].mean() / 65535 == pytest.approx(0.25, rel=0.01)


def test_twelve_bit_photographs_are_reported_in_their_own_units(run):
    noisy = np.random.default_rng(0).normal(2000, 40, (64, 64))
    tifffile.imwrite("a.tif", noisy.astype(np.uint16), bitspersample=12)
    (record,) = run("denoise a.tif -o b.tif --encoding srgb --noise 40 --json").records
    assert record["noise"] == pytest.approx(40)
    assert tifffile.imread("b.tif").mean() == pytest.approx(2000, rel=0.01)


def test_nan_stays_missing_and_masked_pixels_are_filled(run):
    blurred, sharp = blurred_scene()
    blurred[3, 4], blurred[22, 30] = np.nan, 50
    np.save("a.npy", blurred)
    Image.fromarray(blurred == 50).save("mask.png")
    run("deblur a.npy -k k.txt --mask mask.png -o b.npy")
    after = np.load("b.npy")
    assert np.argwhere(np.isnan(after)).tolist() == [[3, 4]]
    assert abs(after[22, 30] - sharp[22, 30]) < 0.2
    np.save("small.npy", blurred[:20])
    assert "the mask is 48 × 64" in run("denoise small.npy --mask mask.png", status=1).err


def test_overflow_is_counted_and_float_output_keeps_it(run):
    spot = np.random.default_rng(0).normal(50, 1, (48, 48))
    spot[20:25, 20:27] += 1500 * L_KERNEL
    Image.fromarray(spot.round().astype(np.uint8)).save("a.png")
    (record,) = run("deblur a.png -k k.txt --encoding linear --json").records
    run("deblur a.png -k k.txt --encoding linear --depth float")
    kept = tifffile.imread("a-deblurred.tif").round()
    assert record["clipped"] == np.count_nonzero((kept > 255) | (kept < 0)) > 0
    assert "clipped" in record["notes"][-1]


def test_a_crop_previews_the_whole_result(run, photo):
    photo("a.png", height=96, width=128)
    run("deblur a.png -k k.txt -o whole.png")
    run("deblur a.png -k k.txt --crop 100x30+70+20")
    assert rms(shown("a-deblurred-crop.png") - shown("whole.png")[20:50, 70:]) < 1
    assert "outside" in run("deblur a.png -k k.txt --crop 200,0,9,9 -o b.png", status=1).err


@pytest.mark.parametrize("size", [(1, 40), (8, 8)])
def test_tiny_pictures_keep_their_shape(run, size):
    np.save("a.npy", np.random.default_rng(0).random(size))
    run("denoise a.npy")
    assert np.load("a-denoised.npy").shape == size


def test_what_the_format_cannot_hold_is_said(run):
    sky_file("a.fits", as_integers(blurred_scene()[0], np.uint16))
    assert "sky coordinates" in run("denoise a.fits --format png").err
    tifffile.imwrite("stack.tif", np.zeros((5, 9, 9), np.uint8))
    assert "one plane, not 5" in run("denoise stack.tif -o b.png", status=1).err


@pytest.mark.parametrize("colours", [1, 3])
def test_planar_samples_with_alpha_keep_their_layout_and_get_an_uncertainty(run, colours):
    samples = np.moveaxis(as_integers(blurred_scene(channels=colours + 1)[0]), -1, 0)
    layout = {"photometric": "rgb" if colours == 3 else "minisblack", "planarconfig": "separate"}
    tifffile.imwrite("a.tif", samples, extrasamples=["unassalpha"], **layout)
    run("denoise a.tif -o b.tif --uncertainty std.tif")
    np.testing.assert_array_equal(tifffile.imread("b.tif")[-1], samples[-1])
    assert tifffile.imread("std.tif").shape == samples[:-1].squeeze().shape
