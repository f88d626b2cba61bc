import numpy as np
import pytest
import tifffile
from file_builders import as_integers, scene
from PIL import Image

from unblur.files import LossWarning, read, write

pytestmark = pytest.mark.filterwarnings("error::unblur.files.LossWarning")


def counts(*shape, dtype=np.uint16):
    return np.random.default_rng(0).integers(0, 120, shape).astype(dtype)


def plus_one(folder, name="out.tif", **options):
    picture = read(folder / "in.tif")
    write(folder / name, picture.pixels + 1.0, like=picture, **options)
    return tifffile.TiffFile(folder / name)


@pytest.mark.parametrize("dtype", ["u1", "u2", ">u2", "i2", "u4", "i4", "f2", "f4", ">f4", "f8"])
@pytest.mark.parametrize("compression", [None, "lzw"])
def test_types_are_kept(tmp_path, dtype, compression):
    tifffile.imwrite(tmp_path / "in.tif", counts(9, 11, dtype=dtype), compression=compression)
    with plus_one(tmp_path) as file:
        assert file.asarray().dtype.name == np.dtype(dtype).name
        np.testing.assert_array_equal(file.asarray(), counts(9, 11) + 1)


@pytest.mark.parametrize(
    ("shape", "options", "axes", "colour"),
    [
        ((9, 11, 3), {"photometric": "rgb"}, "YXS", "rgb"),
        ((3, 9, 11), {"photometric": "rgb", "planarconfig": "separate"}, "YXS", "rgb"),
        ((9, 11, 5), {"photometric": "minisblack", "planarconfig": "contig"}, "YXS", "bands"),
        ((4, 9, 11), {"photometric": "minisblack", "planarconfig": "separate"}, "YXS", "bands"),
        ((9, 11, 4), {"photometric": "rgb", "extrasamples": ["unspecified"]}, "YXS", "bands"),
        ((3, 9, 11), {"photometric": "minisblack"}, "QYX", "grey"),
        ((4, 9, 11), {"photometric": "minisblack", "metadata": None}, "IYX", "grey"),
        ((2, 9, 11, 3), {"photometric": "rgb", "metadata": None}, "IYXS", "rgb"),
        ((9, 11, 6), {"metadata": {"axes": "YXC"}, "photometric": "minisblack"}, "CYX", "grey"),
        ((2, 5, 9, 11), {"bigtiff": True, "metadata": {"axes": "TZYX"}}, "TZYX", "grey"),
        ((1, 40), {}, "YX", "grey"),
    ],
)
def test_layouts_are_understood_and_kept(tmp_path, shape, options, axes, colour):
    tifffile.imwrite(tmp_path / "in.tif", counts(*shape), **options)
    picture = read(tmp_path / "in.tif")
    assert (picture.axes, picture.colour, picture.alpha) == (axes, colour, None)
    with plus_one(tmp_path) as after, tifffile.TiffFile(tmp_path / "in.tif") as before:
        assert after.series[0].axes == before.series[0].axes
        np.testing.assert_array_equal(after.asarray(), before.asarray() + 1, strict=True)


@pytest.mark.parametrize("dtype", [None, "float32"])
def test_imagej_keeps_axes_pixel_size_and_labels(tmp_path, dtype):
    lut = np.outer([0, 1, 0], np.arange(256)).astype(np.uint8)
    kept = {"spacing": 0.3, "unit": "um", "finterval": 2.5, "Info": "Objective = 63×"}
    metadata = kept | {"axes": "TZCYX", "Labels": list("abcdefghijkl"), "LUTs": [lut, lut]}
    options = {"imagej": True, "resolution": (1 / 0.065, 1 / 0.13), "metadata": metadata}
    tifffile.imwrite(tmp_path / "in.tif", counts(2, 3, 2, 9, 11), byteorder=">", **options)
    with plus_one(tmp_path, dtype=dtype) as file:
        assert file.series[0].axes == "TZCYX"
        assert {name: file.imagej_metadata[name] for name in kept} == kept
        assert file.imagej_metadata["Labels"] == metadata["Labels"]
        np.testing.assert_array_equal(file.imagej_metadata["LUTs"], [lut, lut])
        assert file.pages.first.resolution == pytest.approx((1 / 0.065, 1 / 0.13))
        np.testing.assert_array_equal(file.asarray(), counts(2, 3, 2, 9, 11) + 1)


def test_an_imagej_palette_is_a_way_of_showing_intensities(tmp_path):
    green = np.outer([0, 257, 0], np.arange(256)).astype(np.uint16)
    tifffile.imwrite(tmp_path / "in.tif", counts(9, 11, dtype="u1"), imagej=True, colormap=green)
    with plus_one(tmp_path) as file:
        np.testing.assert_array_equal(file.asarray(), counts(9, 11) + 1)
        np.testing.assert_array_equal(file.pages.first.colormap, green)


@pytest.mark.parametrize(("dtype", "name"), [(None, "uint16"), ("float32", "float")])
def test_ome_keeps_every_image_and_its_pixel_size(tmp_path, dtype, name):
    metadata = {"axes": "CZYX", "PhysicalSizeX": 0.1, "Channel": {"Name": ["DAPI", "α-tubulin"]}}
    with tifffile.TiffWriter(tmp_path / "in.tif", ome=True) as writer:
        writer.write(counts(2, 5, 9, 11), metadata=metadata)
        writer.write(counts(6, 7), metadata={"axes": "YX"})
    with plus_one(tmp_path, "out.ome.tif", dtype=dtype) as file:
        pixels = tifffile.xml2dict(file.ome_metadata)["OME"]["Image"][0]["Pixels"]
        assert (pixels["PhysicalSizeX"], pixels["Type"]) == (0.1, name)
        assert pixels["Channel"][1]["Name"] == "α-tubulin"
        assert [series.axes for series in file.series] == ["CZYX", "YX"]
        np.testing.assert_array_equal(file.series[0].asarray(), counts(2, 5, 9, 11) + 1)
        np.testing.assert_array_equal(file.series[1].asarray(), counts(6, 7))


def test_ome_output_does_not_point_back_at_its_source(tmp_path):
    path = tmp_path / "in.tif"
    tifffile.imwrite(path, counts(9, 11), ome=True)
    xml = tifffile.tiffcomment(path)
    uuid = tifffile.xml2dict(xml)["OME"]["UUID"]
    link = f'PlaneCount="1"><UUID FileName="in.tif">{uuid}</UUID></TiffData>'
    tifffile.tiffcomment(path, xml.replace('PlaneCount="1"/>', link))
    assert "in.tif" in read(path).metadata["OME-XML"]
    with plus_one(tmp_path) as file:
        assert "in.tif" not in file.ome_metadata
        np.testing.assert_array_equal(file.asarray(), counts(9, 11) + 1)


def test_pages_of_different_sizes_keep_their_order(tmp_path):
    pages = [Image.fromarray(counts(*size, dtype="u1")) for size in [(9, 11), (6, 7), (9, 11)]]
    pages[0].save(tmp_path / "in.tif", save_all=True, append_images=pages[1:])
    write(tmp_path / "out.tif", read(tmp_path / "in.tif"))
    with tifffile.TiffFile(tmp_path / "out.tif") as file:
        assert [page.shape for page in file.pages] == [(9, 11), (6, 7), (9, 11)]


def test_twelve_bits_stay_twelve_bits_and_are_white_in_png(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", np.full((4, 6), 4094, np.uint16), bitspersample=12)
    with plus_one(tmp_path) as file:
        assert (file.pages.first.bitspersample, file.asarray().min()) == (12, 4095)
    write(tmp_path / "out.png", read(tmp_path / "out.tif"))
    assert read(tmp_path / "out.png").pixels.min() == 65535


def test_white_is_zero_displays_as_before(tmp_path):
    grey = as_integers(scene())
    tifffile.imwrite(tmp_path / "in.tif", 255 - grey, photometric="miniswhite")
    for name in ("out.tif", "out.png"):
        write(tmp_path / name, read(tmp_path / "in.tif"))
        with Image.open(tmp_path / name) as image:
            np.testing.assert_array_equal(image, grey)


def test_premultiplied_colours_are_divided_out_for_png(tmp_path):
    samples = np.full((4, 6, 4), (20, 30, 40, 51), np.uint8)
    tifffile.imwrite(tmp_path / "in.tif", samples, extrasamples=["assocalpha"])
    write(tmp_path / "out.png", read(tmp_path / "in.tif"))
    with Image.open(tmp_path / "out.png") as image:
        assert image.getpixel((0, 0)) == (100, 150, 200, 51)


def test_descriptions_and_map_coordinates_are_kept(tmp_path):
    tags = [(33550, "d", 3, (30.0, 30.0, 0.0)), (315, "s", 0, "Zoë".encode())]
    options = {"description": "Field 7", "software": "Scope 2", "metadata": None}
    tifffile.imwrite(tmp_path / "in.tif", counts(9, 11), extratags=tags, byteorder=">", **options)
    with plus_one(tmp_path) as file:
        page = file.pages.first
        assert (page.description, page.software) == ("Field 7", "Scope 2")
        assert (page.tags[33550].value, page.tags[315].value) == ((30, 30, 0), "Zoë")
    with pytest.warns(LossWarning, match="map coordinates"):
        write(tmp_path / "crop.tif", read(tmp_path / "in.tif").cropped(slice(2, 5), slice(0, 5)))


def test_private_tags_and_pyramids_are_said_to_be_left_behind(tmp_path):
    with tifffile.TiffWriter(tmp_path / "in.tif") as writer:
        writer.write(counts(32, 32), subifds=1, extratags=[(65001, "I", 1, 7)])
        writer.write(counts(16, 16), subfiletype=1)
    with pytest.warns(LossWarning, match=r"65001.*pyramid"):
        plus_one(tmp_path).close()


def test_lab_is_refused_by_name(tmp_path):
    tifffile.imwrite(tmp_path / "in.tif", counts(9, 11, 3, dtype="u1"), photometric="cielab")
    with pytest.raises(ValueError, match="CIELAB"):
        read(tmp_path / "in.tif")
