"""What holds for every format: values, refusals, and that nothing is lost."""

import errno
import os
import struct
import tracemalloc
import warnings

import numpy as np
import pytest
import tifffile
from astropy.io import fits
from file_builders import as_integers, camera_file, dng_file, scene, sky_file
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from PIL import Image

import unblur
from unblur.files import LossWarning, find_pictures, read, write

pytestmark = pytest.mark.filterwarnings("error::unblur.files.LossWarning")
GREY = as_integers(scene())


@settings(derandomize=True, deadline=None, max_examples=60, database=None)
@given(st.data())
def test_lossless_formats_give_back_what_they_were_given(tmp_path_factory, data):
    suffix = data.draw(st.sampled_from([".png", ".tif", ".npy", ".fits"]))
    types = ["u1", "u2"] + ["i2", "i4", "f4", "f8"] * (suffix != ".png")
    samples = data.draw(st.sampled_from([(), (3,), (4,)] if suffix != ".fits" else [()]))
    shape = (*data.draw(hnp.array_shapes(min_dims=2, max_dims=2, max_side=9)), *samples)
    values = data.draw(hnp.arrays(st.sampled_from(types), shape))
    path = tmp_path_factory.mktemp("round") / f"a{suffix}"
    write(path, values)
    np.testing.assert_array_equal(read(path).samples(), values, strict=True)


def test_clipped_pixels_are_counted_and_floats_keep_them(tmp_path):
    write(tmp_path / "in.tif", np.zeros((2, 3, 3), np.uint8))
    like, result = read(tmp_path / "in.tif"), np.full((2, 3, 3), 255.4)
    result[0, 0], result[1, 1, 2] = 300, -7
    with pytest.warns(LossWarning, match="2 pixels were clipped"):
        write(tmp_path / "clipped.tif", result, like=like)
    np.testing.assert_array_equal(read(tmp_path / "clipped.tif"), result.clip(0, 255))
    write(tmp_path / "kept.tif", result, like=like, dtype="float32")
    np.testing.assert_allclose(read(tmp_path / "kept.tif"), result)


def test_depths_are_scaled_to_each_other_and_a_reduction_is_said(tmp_path):
    write(tmp_path / "deep.png", GREY, dtype="uint16")
    np.testing.assert_array_equal(read(tmp_path / "deep.png"), GREY * np.uint16(257))
    with pytest.warns(LossWarning, match="cannot hold uint16"):
        write(tmp_path / "shallow.webp", read(tmp_path / "deep.png"))
    np.testing.assert_array_equal(read(tmp_path / "shallow.webp").pixels[..., 1], GREY)


def test_bare_floats_need_a_white(tmp_path):
    write(tmp_path / "unit.png", GREY / 255)
    np.testing.assert_array_equal(read(tmp_path / "unit.png"), GREY * np.uint16(257))
    with pytest.raises(ValueError, match="which value is white"):
        write(tmp_path / "levels.png", GREY * 1.0)
    write(tmp_path / "levels.png", GREY * 1.0, dtype="uint8")
    np.testing.assert_array_equal(read(tmp_path / "levels.png"), GREY)


def test_missing_pixels_in_integers_are_said(tmp_path):
    with pytest.warns(LossWarning, match="1 missing pixels"):
        write(tmp_path / "a.png", [[0.5, np.nan]])


def test_jpeg_does_not_reveal_what_alpha_hides(tmp_path):
    with pytest.warns(LossWarning, match="transparency"):
        write(tmp_path / "a.jpg", np.dstack([GREY, GREY, GREY, 0 * GREY]))
    assert read(tmp_path / "a.jpg").pixels.min() == 255


@pytest.mark.parametrize(
    ("name", "image", "options", "cause"),
    [
        ("a.png", np.zeros((5, 20, 30), np.uint8), {}, "one plane, not 5"),
        ("a.jpg", np.zeros((20, 30, 5), np.uint8), {}, "bands"),
        ("a.webp", np.zeros((1, 17_000), np.uint8), {}, "16,383"),
        ("a.png", GREY, {"dtype": "float32"}, "cannot hold float32"),
        ("a.gif", GREY, {}, "must end in"),
        ("a.dng", GREY, {}, "must end in"),
        ("a.tif", GREY[0], {}, "two axes"),
        ("a.tif", GREY[:0], {}, "no pixels"),
        ("a.tif", GREY * 1j, {}, "real numbers"),
    ],
)
def test_what_cannot_be_written_is_refused(tmp_path, name, image, options, cause):
    with pytest.raises(ValueError, match=cause):
        write(tmp_path / name, image, **options)
    assert not list(tmp_path.iterdir())


def test_nothing_is_overwritten_unasked(tmp_path):
    (tmp_path / "a.png").write_text("precious")
    with pytest.raises(ValueError, match="exists"):
        write(tmp_path / "a.png", GREY)
    assert (tmp_path / "a.png").read_text() == "precious"
    (tmp_path / "a.png").chmod(0o600)
    mode = (tmp_path / "a.png").stat().st_mode
    write(tmp_path / "a.png", GREY, overwrite=True)
    assert (tmp_path / "a.png").stat().st_mode == mode
    np.testing.assert_array_equal(read(tmp_path / "a.png"), GREY)


@pytest.mark.parametrize("error", [OSError(errno.ENOSPC, "No space"), KeyboardInterrupt()])
def test_a_write_that_is_cut_short_leaves_the_old_file_and_no_other(tmp_path, monkeypatch, error):
    def fail(descriptor):
        raise error

    (tmp_path / "a.tif").write_text("precious")
    monkeypatch.setattr(os, "fsync", fail)
    with pytest.raises(type(error)):
        write(tmp_path / "a.tif", GREY, overwrite=True)
    assert [path.read_text() for path in tmp_path.iterdir()] == ["precious"]


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "heic", "tif", "fits", "npy"])
def test_a_disk_that_fills_on_the_last_byte_is_noticed(tmp_path, ending):
    resource = pytest.importorskip("resource")
    write(tmp_path / f"whole.{ending}", GREY)
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    room = (tmp_path / f"whole.{ending}").stat().st_size - 1
    resource.setrlimit(resource.RLIMIT_FSIZE, (room, limits[1]))
    try:
        with pytest.raises(OSError, match=f"cut.{ending}"):
            write(tmp_path / f"cut.{ending}", GREY)
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert [path.stem for path in tmp_path.iterdir()] == ["whole"]


def build(path):
    stack = np.random.default_rng(0).integers(0, 999, (6, 20, 30), np.uint16)
    kind = path.stem
    if kind == "camera":
        camera_file(path, as_integers(scene(channels=3)))
    elif kind == "pages":
        pages = [Image.fromarray(plane) for plane in stack]
        pages[0].save(path, save_all=True, append_images=pages[1:])
    elif path.suffix == ".tif":
        tifffile.imwrite(path, stack, imagej=kind == "imagej", ome=kind == "ome")
    elif path.suffix == ".fits":
        sky_file(path, stack[0])
    elif path.suffix == ".dng":
        dng_file(path, scene())
    else:
        write(path, stack if path.suffix == ".npy" else as_integers(scene(channels=3)))


@pytest.mark.parametrize(
    "name",
    [
        *("camera.jpg", "camera.png", "camera.webp", "camera.tif", "a.heic", "a.dng"),
        *("pages.tif", "imagej.tif", "ome.tif", "shaped.tif", "a.fits", "a.npy"),
    ],
)
def test_a_truncated_file_is_refused_or_still_whole(tmp_path, name):
    path = tmp_path / name
    build(path)
    data, whole = path.read_bytes(), read(path)
    refusals = []
    for length in np.linspace(0, len(data) - 1, 24, dtype=int):
        path.write_bytes(data[:length])
        try:
            with warnings.catch_warnings(action="ignore"):
                picture = read(path)
        except ValueError as error:
            refusals.append(str(error))
        else:
            np.testing.assert_array_equal(picture, whole)
            assert picture.axes == whole.axes
    assert len(refusals) > 12
    assert all(name in refusal for refusal in refusals)


def claim_too_much(path):
    if path.suffix == ".fits":
        header = fits.PrimaryHDU(GREY).header
        header.update(NAXIS1=60_000, NAXIS2=60_000)
        header.tofile(path)
        return
    if path.suffix == ".npy":
        with path.open("wb") as file:
            header = {"descr": "<f4", "fortran_order": False, "shape": (60_000, 60_000)}
            np.lib.format.write_array_header_1_0(file, header)
        return
    Image.fromarray(GREY).save(path)
    if path.suffix == ".tif":
        with tifffile.TiffFile(path, mode="r+") as file:
            for code in (256, 257, 278):
                file.pages.first.tags[code].overwrite(60_000)
        return
    layout, size = (">II", (64, 48)) if path.suffix == ".png" else (">HH", (48, 64))
    claim = struct.pack(layout, 60_000, 60_000)
    path.write_bytes(path.read_bytes().replace(struct.pack(layout, *size), claim, 1))


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.fits", "a.npy"])
def test_a_header_that_claims_too_much_is_refused_before_allocation(tmp_path, name):
    claim_too_much(tmp_path / name)
    tracemalloc.start()
    try:
        with pytest.raises(ValueError, match="over the limit"):
            read(tmp_path / name)
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_pillows_own_limit_does_not_refuse_a_large_frame(tmp_path, monkeypatch):
    paths = [camera_file(tmp_path / name, GREY) for name in ("a.jpg", "a.webp")]
    monkeypatch.setattr(Image, "MAX_IMAGE_PIXELS", 100)
    assert [read(path).size for path in paths] == [GREY.shape] * 2


def test_pickles_are_not_loaded(tmp_path):
    np.save(tmp_path / "a.npy", np.array([[{}, {}]], object))
    with pytest.raises(ValueError, match=r"(?i)object"):
        read(tmp_path / "a.npy")


def test_folders_are_searched_for_pictures_only(tmp_path):
    for name in ("b.JPG", "a/c.fits.gz", "notes.txt", "._b.JPG", ".cache/d.png"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).touch()
    assert find_pictures(tmp_path) == [tmp_path / "a/c.fits.gz", tmp_path / "b.JPG"]


@pytest.mark.parametrize(("writer", "part"), [("write", "image"), ("write_kernel", "kernel")])
def test_a_whole_result_is_refused_with_the_part_to_pass(tmp_path, writer, part):
    result = unblur.denoise(np.random.default_rng(0).normal(size=(32, 40)))
    with pytest.raises(ValueError, match=rf"pass its \.{part}"):
        getattr(unblur, writer)(tmp_path / "out.tif", result)
