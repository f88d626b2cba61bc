"""Strokes as editors leave them on a copy of a photograph."""

import numpy as np
import pytest
from library_scenes import discs
from PIL import Image, ImageDraw
from scipy import ndimage

from unblur.files import read
from unblur.files.marks import find_strokes

SIZE = (180, 120)
LINES = [(10, 20, 170, 50)], [(15, 100, 165, 75)]


def photograph():
    """It has pure red and blue things of its own, which the strokes cross."""
    grey = discs(SIZE[::-1])
    image = Image.fromarray(np.uint8(255 * np.dstack([grey, grey**1.3, grey**1.6])))
    pen = ImageDraw.Draw(image)
    pen.rectangle((61, 5, 75, 112), "red")
    pen.ellipse((110, 25, 131, 105), "blue")
    return image


def layer(paints=((255, 0, 0), (0, 0, 255)), opacity=255):
    """Anti-aliased strokes on a clear ground."""
    image = Image.new("RGBA", (4 * SIZE[0], 4 * SIZE[1]))
    for (line,), paint in zip(LINES, paints, strict=False):
        ImageDraw.Draw(image).line([4 * n for n in line], (*paint, opacity), 24)
    return image.resize(SIZE, Image.Resampling.BOX)


def painted(ground=None, **options):
    ground = photograph() if ground is None else ground
    return Image.alpha_composite(ground.convert("RGBA"), layer(**options)).convert("RGB")


def strokes(folder, marks, name="marks.png", photo=None):
    if photo is None:
        photograph().save(photo := folder / "photo.png")
    marks.save(folder / name, quality=75)
    return find_strokes(read(photo), read(folder / name))


def check(found):
    drawn = np.asarray(layer())
    for marked, channel in zip(found, (0, 2), strict=True):
        true = (drawn[..., channel] > 128) & (drawn[..., 3] > 128)
        assert marked[true].mean() > 0.7
        assert not (marked & ~ndimage.binary_dilation(true, iterations=4)).any()


@pytest.mark.parametrize("name", ["marks.png", "marks.jpg"])
@pytest.mark.parametrize(
    "marks",
    [
        painted(),
        painted(opacity=110),
        painted(paints=((240, 40, 30), (20, 130, 245))),
        painted().resize((270, 180)),
        painted().point(lambda value: 255 * (value / 255) ** 0.8),
        painted().transpose(Image.Transpose.ROTATE_90),
        painted().transpose(Image.Transpose.ROTATE_180),
        painted(Image.new("RGB", SIZE, "white")),
    ],
    ids=["opaque", "faint", "tints", "resized", "lighter", "turned", "upside down", "on white"],
)
def test_strokes_are_told_from_the_photographs_own_colours(tmp_path, marks, name):
    check(strokes(tmp_path, marks, name))


@pytest.mark.parametrize("turned", [False, True])
def test_a_clear_layer_over_a_photograph_with_an_orientation_tag(tmp_path, turned):
    tags = Image.Exif()
    tags[274] = 6
    photograph().transpose(Image.Transpose.ROTATE_90).save(tmp_path / "a.jpg", exif=tags)
    marks = layer(opacity=128)
    marks = marks.transpose(Image.Transpose.ROTATE_90) if turned else marks
    check(strokes(tmp_path, marks, photo=tmp_path / "a.jpg"))


def test_a_deep_grey_photograph_and_its_8_bit_copy(tmp_path):
    grey = photograph().convert("L")
    Image.fromarray(np.asarray(grey).astype(np.uint16) * 257).save(tmp_path / "a.png")
    check(strokes(tmp_path, painted(grey), photo=tmp_path / "a.png"))


@pytest.mark.parametrize(
    ("marks", "cause"),
    [
        (photograph(), "no red stroke"),
        (painted(paints=((255, 0, 0), (0, 200, 0))), "no blue stroke"),
        (painted().convert("L"), "RGB"),
        (painted().crop((0, 0, 100, 100)), "whole copy"),
        (layer().crop((0, 0, 100, 100)), "shape"),
    ],
)
def test_useless_marks_are_refused(tmp_path, marks, cause):
    with pytest.raises(ValueError, match=cause):
        strokes(tmp_path, marks, "marks.png")
