"""Camera RAW, developed by LibRaw to linear light with sRGB primaries. It cannot be written."""

import io
from pathlib import Path

import imagecodecs
import rawpy
from PIL import JpegImagePlugin

from unblur.files import exif
from unblur.files.picture import EXIF, ICC, Picture, check_size, from_samples, present


def read_raw(path: Path) -> Picture:
    with path.open("rb") as file, rawpy.imread(file) as raw:
        check_size(raw.sizes.raw_height, raw.sizes.raw_width)
        # The maker's note describes the sensor's data, and is too large for a JPEG.
        tags = exif.from_tiff(path, without=[exif.MAKER_NOTE]) or _preview_tags(raw)
        # No setting depends on the picture's content, so the frames of a series stay comparable.
        samples = raw.postprocess(
            gamma=(1, 1),
            no_auto_bright=True,
            adjust_maximum_thr=0,
            use_camera_wb=True,
            output_bps=16,
        )
    profile = imagecodecs.cms_profile(
        "rgb",
        whitepoint=(0.3127, 0.3290, 1),
        primaries=(0.64, 0.33, 1, 0.30, 0.60, 1, 0.15, 0.06, 1),
        gamma=1.0,
    )
    metadata = {
        ICC: profile if samples.shape[2] == 3 else None,
        EXIF: tags,
        "camera's tags": not tags,
    }
    return from_samples(samples, encoding="linear", metadata=present(metadata))


def _preview_tags(raw: rawpy.RawPy) -> bytes:
    """Formats that are not built on TIFF keep their tags in the JPEG preview, if anywhere."""
    try:
        preview = raw.extract_thumb()
    except rawpy.LibRawNoThumbnailError, rawpy.LibRawUnsupportedThumbnailError:
        return b""
    if preview.format != rawpy.ThumbFormat.JPEG:
        return b""
    image = JpegImagePlugin.JpegImageFile(io.BytesIO(bytes(preview.data)))
    return image.info.get("exif", b"").removeprefix(exif.PREFIX)
