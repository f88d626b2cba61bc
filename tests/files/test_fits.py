import numpy as np
import pytest
from astropy.io import fits
from astropy.wcs import WCS
from file_builders import as_integers, scene, sky_file

from unblur.files import LossWarning, read, write

pytestmark = pytest.mark.filterwarnings("error::unblur.files.LossWarning")
COUNTS = as_integers(scene(), np.uint16)


@pytest.fixture
def frame(tmp_path):
    return read(sky_file(tmp_path / "in.fits", COUNTS))


def sky(path, column, row):
    return WCS(fits.getheader(path, "SCI")).pixel_to_world_values(column, row)


@pytest.mark.parametrize("name", ["out.fits", "out.fits.gz"])
def test_coordinates_extensions_and_checksums_survive(tmp_path, frame, name):
    write(tmp_path / name, frame.pixels + 1.0, like=frame)
    assert sky(tmp_path / name, 5, 9) == sky(tmp_path / "in.fits", 5, 9)
    with fits.open(tmp_path / name) as units:
        assert [(u.verify_checksum(), u.verify_datasum()) for u in units] == [(1, 1)] * 4
        assert (units[0].header["OBJECT"], units[1].header["BZERO"]) == ("M 31", 32768)
        np.testing.assert_array_equal(units["SCI"].data, COUNTS + 1)
        assert (units["DQ"].data == 40_000).all()
        assert units["STARS"].data["flux"].tolist() == [1.5, 2.5]
    np.testing.assert_array_equal(read(tmp_path / name), COUNTS + 1)


def test_a_crop_keeps_its_place_on_the_sky(tmp_path, frame):
    write(tmp_path / "out.fits", frame.cropped(slice(7, 30), slice(20, 50)))
    np.testing.assert_allclose(sky(tmp_path / "out.fits", 0, 0), sky(tmp_path / "in.fits", 20, 7))
    np.testing.assert_allclose(sky(tmp_path / "out.fits", 3, 1), sky(tmp_path / "in.fits", 23, 8))


def test_flux_beyond_the_integer_type_is_kept_as_floats(tmp_path, frame):
    with pytest.warns(LossWarning, match="float32"):
        write(tmp_path / "out.fits", frame.pixels * 4.0 - 50_000, like=frame)
    np.testing.assert_array_equal(fits.getdata(tmp_path / "out.fits"), COUNTS * 4.0 - 50_000)


def test_scaled_integers_and_blanks_are_physical_values(tmp_path):
    unit = fits.PrimaryHDU(np.array([[10, 20], [-99, 40]], np.int16))
    unit.header.update(BSCALE=0.5, BZERO=100, BLANK=-99)
    unit.writeto(tmp_path / "in.fits")
    write(tmp_path / "out.fits", read(tmp_path / "in.fits"))
    np.testing.assert_array_equal(fits.getdata(tmp_path / "out.fits"), [[105, 110], [np.nan, 120]])


def test_tile_compressed_images_are_read_and_others_left_as_they_were(tmp_path):
    weights = np.random.default_rng(0).normal(size=(20, 20)).astype(np.float32)
    units = [fits.PrimaryHDU(), fits.CompImageHDU(COUNTS), fits.CompImageHDU(weights, name="WHT")]
    fits.HDUList(units).writeto(tmp_path / "in.fits.fz")
    write(tmp_path / "out.fits", read(tmp_path / "in.fits.fz"))
    np.testing.assert_array_equal(fits.getdata(tmp_path / "out.fits", 1), COUNTS)
    before, after = (fits.getdata(tmp_path / name, "WHT") for name in ("in.fits.fz", "out.fits"))
    np.testing.assert_array_equal(after, before)


def test_another_image_can_be_chosen(tmp_path, frame):
    assert "--hdu" in frame.notes[0]
    for hdu in (2, "2", "dq"):
        assert (read(tmp_path / "in.fits", hdu=hdu).pixels == 40_000).all()
    with pytest.raises(ValueError, match="1 SCI, 2 DQ"):
        read(tmp_path / "in.fits", hdu=3)


def test_other_formats_say_that_coordinates_are_lost(tmp_path, frame):
    with pytest.warns(LossWarning, match="sky coordinates; other FITS extensions"):
        write(tmp_path / "out.png", frame)
    np.testing.assert_array_equal(read(tmp_path / "out.png"), COUNTS)


@pytest.mark.parametrize("spoil", [lambda data: data[:-2000], lambda data: data + b"junk" * 9])
def test_bad_padding_is_forgiven(tmp_path, frame, spoil):
    (tmp_path / "in.fits").write_bytes(spoil((tmp_path / "in.fits").read_bytes()))
    write(tmp_path / "out.fits", read(tmp_path / "in.fits"))
    np.testing.assert_array_equal(fits.getdata(tmp_path / "out.fits"), COUNTS)
    assert fits.getdata(tmp_path / "out.fits", "STARS")["flux"].tolist() == [1.5, 2.5]


@pytest.mark.parametrize("missing", [2876, 4000])
def test_a_cut_in_a_later_extension_is_noticed(tmp_path, frame, missing):
    (tmp_path / "in.fits").write_bytes((tmp_path / "in.fits").read_bytes()[:-missing])
    with pytest.raises(ValueError, match="truncated"):
        read(tmp_path / "in.fits")
