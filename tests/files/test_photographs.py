"""JPEG, PNG, WebP, HEIC and RAW, checked with other readers than unblur's."""

import struct
import sys

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import tifffile
from file_builders import (
    PROFILE,
    TAKEN,
    as_integers,
    camera_file,
    camera_tags,
    dng_file,
    rms,
    scene,
)
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image, ImageOps, PngImagePlugin

from unblur.files import LossWarning, read, write

pytestmark = pytest.mark.filterwarnings("error::unblur.files.LossWarning")
COLOUR = as_integers(scene(channels=3))


def copy(source, target, **options):
    picture = read(source)
    write(target, picture.pixels.astype(np.float32), like=picture, **options)
    return target


def test_sixteen_bit_colour_ramp_keeps_its_levels(tmp_path):
    ramp = np.broadcast_to(np.arange(1000, 1201, dtype=np.uint16)[:, None], (8, 201, 3)).copy()
    (tmp_path / "in.png").write_bytes(imagecodecs.png_encode(ramp))
    written = imagecodecs.png_decode(copy(tmp_path / "in.png", tmp_path / "out.png").read_bytes())
    np.testing.assert_array_equal(written, ramp, strict=True)


@pytest.mark.parametrize("orientation", range(1, 9))
@pytest.mark.parametrize("source", ["in.jpg", "in.png", "in.webp", "in.tif"])
def test_pictures_are_read_as_they_display(tmp_path, source, orientation):
    picture = read(camera_file(tmp_path / source, COLOUR, orientation))
    assert rms(picture.pixels.astype(int) - COLOUR) < 1


@pytest.mark.parametrize("orientation", [1, 3, 6, 7])
@pytest.mark.parametrize("target", ["out.jpg", "out.png", "out.webp", "out.tif"])
def test_profile_and_tags_survive_and_the_picture_stays_up(tmp_path, target, orientation):
    copy(camera_file(tmp_path / "in.jpg", COLOUR, orientation), tmp_path / target)
    with Image.open(tmp_path / target) as image:
        tags = image.getexif()
        assert image.info["icc_profile"] == PROFILE
        assert tags[272] == "Model 1"
        assert tags.get_ifd(34665)[36867] == TAKEN
        assert tags.get_ifd(34853)[2] == (48, 8, 14)
        assert rms(np.asarray(ImageOps.exif_transpose(image)).astype(int) - COLOUR) < 3


def test_tags_of_a_tiff_reach_a_jpeg(tmp_path):
    copy(camera_file(tmp_path / "in.tif", COLOUR, 8), tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as image:
        assert image.getexif().get_ifd(34665)[36867] == TAKEN
        assert ImageOps.exif_transpose(image).size == (64, 48)


def test_exif_is_edited_in_place_and_loses_only_its_thumbnail(tmp_path):
    def directory(entries, link):
        packed = b"".join(struct.pack("<HHII", tag, kind, 1, value) for tag, kind, value in entries)
        return struct.pack("<H", len(entries)) + packed + struct.pack("<I", link)

    block = b"II*\0\x08\0\0\0" + directory([(274, 3, 6)], 26)
    block += directory([(513, 4, 56), (514, 4, 9)], 0) + b"THUMBNAIL" + b"maker's data"
    Image.fromarray(COLOUR).save(tmp_path / "in.jpg", exif=b"Exif\0\0" + block)
    with Image.open(copy(tmp_path / "in.jpg", tmp_path / "out.jpg")) as image:
        written = image.info["exif"][6:]
        assert image.getexif()[274] == 1
    assert b"THUMBNAIL" not in written
    assert written.index(b"maker's data") == block.index(b"maker's data")


def test_xmp_comment_and_pixel_size_survive_in_jpeg(tmp_path):
    xmp = b'<x:xmpmeta><rdf:Description tiff:Orientation="6" xmp:Rating="5"/></x:xmpmeta>'
    camera_file(tmp_path / "in.jpg", COLOUR, 6, xmp=xmp, comment="Grand-mère", dpi=(300, 150))
    with Image.open(copy(tmp_path / "in.jpg", tmp_path / "out.jpg")) as image:
        assert image.info["xmp"] == xmp.replace(b'"6"', b'"1"')
        assert image.info["comment"].decode() == "Grand-mère"
        assert image.info["dpi"] == (150, 300)


def test_png_keeps_text_gamma_and_pixel_size(tmp_path):
    chunks = PngImagePlugin.PngInfo()
    chunks.add_itxt("Title", "Köln", zip=True)
    chunks.add(b"gAMA", struct.pack(">I", 100_000))
    Image.fromarray(COLOUR).save(tmp_path / "in.png", pnginfo=chunks, dpi=(254, 127))
    assert read(tmp_path / "in.png").encoding == "linear"
    with Image.open(copy(tmp_path / "in.png", tmp_path / "out.png")) as image:
        assert (image.info["Title"], image.info["gamma"]) == ("Köln", 1)
        assert image.info["dpi"] == pytest.approx((254, 127))


@pytest.mark.parametrize(
    ("mode", "name"),
    [
        ("P", "in.png"),
        ("P", "in.tif"),
        ("1", "in.png"),
        ("1", "in.tif"),
        ("CMYK", "in.jpg"),
        ("CMYK", "in.tif"),
        ("LA", "in.png"),
        ("LA", "in.tif"),
        ("RGBA", "in.png"),
        ("RGBA", "in.webp"),
        ("RGBA", "in.tif"),
        ("RGB", "été à Köln.JPG"),
    ],
)
def test_every_colour_mode_displays_as_before(tmp_path, mode, name):
    image = Image.fromarray(COLOUR).convert(mode)
    if "A" in mode:
        image.putalpha(Image.fromarray(as_integers(scene(seed=1))))
    image.save(tmp_path / name)
    with Image.open(tmp_path / name) as a, Image.open(copy(a.filename, tmp_path / f"2{name}")) as b:
        before, after = (np.asarray(each.convert("RGBA"), int) for each in (a, b))
        assert b.mode == mode or mode in "P1"
    assert rms(after - before) < 1.5
    np.testing.assert_array_equal(after[..., 3], before[..., 3])


def test_the_contents_decide_the_format(tmp_path):
    Image.fromarray(COLOUR).save(tmp_path / "download.jpg", "PNG")
    np.testing.assert_array_equal(read(tmp_path / "download.jpg"), COLOUR)


@pytest.mark.parametrize("name", ["a.png", "a.webp"])
def test_animations_are_refused(tmp_path, name):
    frames = [Image.fromarray(COLOUR), Image.fromarray(255 - COLOUR)]
    frames[0].save(tmp_path / name, save_all=True, append_images=frames[1:])
    with pytest.raises(ValueError, match="animation"):
        read(tmp_path / name)


def test_a_phone_jpeg_says_that_its_gain_map_is_left_behind(tmp_path):
    image = Image.fromarray(COLOUR)
    image.save(tmp_path / "in.jpg", "MPO", save_all=True, append_images=[image.reduce(4)])
    with pytest.warns(LossWarning, match="gain map"):
        copy(tmp_path / "in.jpg", tmp_path / "out.jpg")


def test_heic_stays_upright_with_its_profile_and_tags(tmp_path):
    with Image.open(camera_file(tmp_path / "in.jpg", COLOUR, 6)) as image:
        source = pillow_heif.from_bytes("RGB", image.size, image.tobytes())
        source.save(tmp_path / "in.heic", quality=95, exif=image.info["exif"], icc_profile=PROFILE)
    written = pillow_heif.open_heif(copy(tmp_path / "in.heic", tmp_path / "out.heic"))
    assert rms((np.asarray(written).astype(int) - COLOUR) @ [0.3, 0.59, 0.11]) < 4
    assert written.info["icc_profile"] == PROFILE
    assert TAKEN.encode() in written.info["exif"]


def test_ten_bit_heic_keeps_its_depth(tmp_path):
    ramp = np.broadcast_to(np.arange(400, 464, dtype=np.uint16)[:, None], (64, 64, 3))
    pillow_heif.from_bytes("RGB;10", (64, 64), ramp.tobytes()).save(
        tmp_path / "in.heic", quality=-1
    )
    copy(tmp_path / "in.heic", tmp_path / "out.heic")
    written = pillow_heif.open_heif(tmp_path / "out.heic", False, hdr_to_16bit=False)
    assert written.info["bit_depth"] == 10
    assert rms(np.asarray(written).astype(int) - ramp) < 1


def test_raw_is_developed_to_linear_light(tmp_path):
    light = np.kron([[0.1, 0.2], [0.4, 0.8]], np.ones((32, 32)))
    copy(dng_file(tmp_path / "in.dng", light), tmp_path / "out.tif")
    developed = tifffile.imread(tmp_path / "out.tif")
    assert developed.dtype == np.uint16
    np.testing.assert_allclose(developed[16::32, 16::32, 1] / 65535, light[::32, ::32], rtol=0.01)
    again = read(tmp_path / "out.tif")
    assert again.encoding == "linear"
    assert b"Model 1" in again.metadata["EXIF tags"]


def test_raw_gets_the_display_curve_in_eight_bits(tmp_path):
    with pytest.warns(LossWarning, match="reduced to uint8"):
        copy(dng_file(tmp_path / "in.dng", np.full((64, 64), 0.18)), tmp_path / "out.jpg")
    with Image.open(tmp_path / "out.jpg") as image:
        assert "icc_profile" not in image.info
        assert abs(image.getpixel((32, 32))[1] - 118) <= 1


@pytest.mark.parametrize(
    ("package", "extra", "start"),
    [
        ("astropy.io", "fits", b"SIMPLE"),
        ("rawpy", "raw", b"II"),
        ("pillow_heif", "heic", b"1234ftyp"),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(
    tmp_path, monkeypatch, package, extra, start
):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, f"unblur.files.{extra}", raising=False)
    path = tmp_path / f"a.{extra.replace('raw', 'nef')}"
    path.write_bytes(start)
    with pytest.raises(ValueError, match=rf"pip install 'unblur\[{extra}\]'"):
        read(path)


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.lists(st.tuples(st.integers(6, 200), st.integers(0, 255)), max_size=6))
@pytest.mark.filterwarnings("ignore")
def test_damaged_tags_do_not_cost_the_picture(tmp_path_factory, damage):
    block = bytearray(camera_tags().tobytes())
    for position, value in damage:
        block[position % len(block)] = value
    folder, square = tmp_path_factory.mktemp("tags"), np.full((8, 8), 90, np.uint8)
    Image.fromarray(square).save(folder / "in.jpg", exif=bytes(block))
    for name in ("out.jpg", "out.tif", "out.webp"):
        assert (read(copy(folder / "in.jpg", folder / name)).pixels == 90).all()
