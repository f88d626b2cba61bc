"""Files as cameras and other programs write them, made without unblur's own writers."""

import numpy as np
import tifffile
from PIL import Image, ImageCms
from scipy import ndimage, signal

# Asymmetric and not square, so that a flip or a transposition shows.
L_KERNEL = np.zeros((5, 7))
L_KERNEL[:, 1] = L_KERNEL[4, 1:] = 1
L_KERNEL /= L_KERNEL.sum()

PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
TAKEN = "2021:07:04 12:30:00"

# How a camera stores a picture that is to display upright under each orientation tag.
STORED_AS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_90,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_270,
}


def scene(height=48, width=64, channels=None, seed=0):
    """Patches of even colour within 0.15..0.85."""
    cells = np.random.default_rng(seed).uniform(0.15, 0.85, (7, 9, channels or 1))
    patches = ndimage.zoom(
        cells, (height / 7, width / 9, 1), order=0, grid_mode=True, mode="nearest"
    )
    return patches if channels else patches[..., 0]


def blurred_scene(height=48, width=64, channels=None, seed=0, noise=0.004, kernel=L_KERNEL):
    """A blurred and noisy scene, and the sharp one."""
    rows, columns = kernel.shape
    large = scene(height + rows - 1, width + columns - 1, channels, seed)
    taps = kernel[..., None] if channels else kernel
    blurred = signal.fftconvolve(large, taps, "valid", axes=(0, 1))
    sharp = large[rows // 2 :, columns // 2 :][:height, :width]
    return np.random.default_rng(seed).normal(blurred, noise), sharp


def as_integers(fractions, dtype=np.uint8):
    return np.rint(fractions.clip(0, 1) * np.iinfo(dtype).max).astype(dtype)


def rms(difference):
    return float(np.sqrt(np.mean(np.square(difference, dtype=float))))


def camera_tags(orientation=1):
    tags = Image.Exif()
    tags.update({271: "Maker", 272: "Model 1", 274: orientation})
    tags[34665] = {36867: TAKEN, 34855: 400, 37500: b"maker's own note"}
    tags[34853] = {1: "N", 2: (48.0, 8.0, 14.0)}
    return tags


def camera_file(path, upright, orientation=1, **options):
    image = Image.fromarray(upright)
    if orientation in STORED_AS:
        image = image.transpose(STORED_AS[orientation])
    options = {"quality": 100, "subsampling": 0, "lossless": True} | options
    if path.suffix == ".tif":
        options = {}
    image.save(path, exif=camera_tags(orientation).tobytes(), icc_profile=PROFILE, **options)
    return path


def dng_file(path, light):
    """A Bayer mosaic of a grey scene on a 0..1 scale, with black at 512 and white at 16,000."""
    identity = [number for value in np.eye(3, dtype=int).flat for number in (value, 1)]
    tags = [
        (271, "s", 0, "Maker"),
        (272, "s", 0, "Model 1"),
        (33421, "H", 2, (2, 2)),
        (33422, "B", 4, (0, 1, 1, 2)),
        (50706, "B", 4, (1, 4, 0, 0)),
        (50714, "H", 1, 512),
        (50717, "H", 1, 16000),
        (50721, "2i", 9, identity),
        (50728, "2I", 3, (1, 1) * 3),
    ]
    mosaic = np.rint(512 + light * (16000 - 512)).astype(np.uint16)
    tifffile.imwrite(path, mosaic, photometric="cfa", extratags=tags, metadata=None)
    return path


def sky_file(path, counts):
    """Unsigned counts (so BZERO) with sky coordinates in extension 1, between other extensions."""
    from astropy.io import fits

    header = fits.Header()
    header.update(CTYPE1="RA---TAN", CTYPE2="DEC--TAN", CRVAL1=150.1, CRVAL2=2.2, CRPIX1=11.0)
    header.update(CRPIX2=23.0, CD1_1=-5e-5, CD1_2=1e-5, CD2_1=1e-5, CD2_2=5e-5, BUNIT="adu")
    primary = fits.PrimaryHDU()
    primary.header["OBJECT"] = "M 31"
    units = [
        primary,
        fits.ImageHDU(counts, header, name="SCI"),
        fits.ImageHDU(np.full(counts.shape, 40_000, np.uint16), name="DQ"),
        fits.BinTableHDU.from_columns([fits.Column("flux", "E", array=[1.5, 2.5])], name="STARS"),
    ]
    fits.HDUList(units).writeto(path, checksum=True)
    return path
