import numpy as np
import pytest
import tifffile
from astropy.io import fits
from file_builders import L_KERNEL
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra import numpy as hnp
from PIL import Image
from scipy.io import savemat

from unblur import VaryingBlur
from unblur.files import read, read_kernel, write_kernel

TAPS = [[0, 0.25, 0.125], [0.5, 0, 0.125]]


def from_text(folder, text, encoding="utf-8"):
    (folder / "k.txt").write_bytes(text.encode(encoding))
    return read_kernel(folder / "k.txt")


@pytest.mark.parametrize(
    "text",
    [
        "0 0.25 0.125\n0.5 0 0.125",
        "  0     .25  1.25e-1  \n 5E-01   0 +0.125\n",
        "0\t0.25\t0.125\t\n0.5\t0\t0.125\t\n",
        "0,0.25,0.125\n0.5,0,0.125\n",
        "0, 0.25, 0.125,\n0.5, 0, 0.125,\n",
        "0;0,25;0,125\r\n0,5;0;0,125\r\n",
        "0\t0,25\t0,125\r0,5\t0\t0,125\r",
        "0 0,25 0,125\n0,5 0 0,125\n",
        '"0","0,25","0,125"\n"0,5","0","0,125"\n',
        "\ufeff0,0.25,0.125\n0.5,0,0.125\n",
        "# bead 3, 63x\n\n0 0.25 0.125  # top\n\n% second\n// row\n0.5 0 0.125\n\n",
        "sep=;\nPSF, measured 2024;;;\n;;;\n;0;0,25;0,125\n;0,5;0;0,125\n;;;\n",
        "a,b,c\n0,0.25,0.125\n0.5,0,0.125\nExported by Scope 2\n",
        ",0,1,2\n0,0,0.25,0.125\n1,0.5,0,0.125\n",
        "0,1,2\n0,0.25,0.125\n0.5,0,0.125\n",
        '"","V1","V2","V3"\n"1",0,0.25,0.125\n"2",0.5,0,0.125\n',
        "0 1/4 1/8\n1/2 0 1/8\n",
        "0%;25%;12,5%\n50%;0%;12,5%\n",
        "0\xa00.25 1.25e−1\n0.5 0 0.125\n",
        "k = [0 0.25 0.125; 0.5 0 0.125];\n",
        "array([[0.   , 0.25 ,\n  0.125],\n [0.5  , 0.   , 0.125]])",
    ],
)
def test_text_as_people_save_it_is_the_same_kernel(tmp_path, text):
    np.testing.assert_array_equal(from_text(tmp_path, text), TAPS)


def test_a_comment_in_another_code_page_does_no_harm(tmp_path):
    text = "# 0,1 µm\n0 0.25 0.125\n0.5 0 0.125"
    np.testing.assert_array_equal(from_text(tmp_path, text, "cp1252"), TAPS)


@pytest.mark.parametrize(
    ("text", "taps"),
    [
        ("1,2,1\n2,4,2", [[1, 2, 1], [2, 4, 2]]),
        ("0,1,0\n0,1,0", [[0, 1, 0], [0, 1, 0]]),
        ("0,0,0\n0,1,0\n0,0,0", [[0, 0, 0], [0, 1, 0], [0, 0, 0]]),
        ("0.25\n0.75", [[0.25], [0.75]]),
        ("1", [[1]]),
        ("12\t1 530\n7\t65 000", [[12, 1530], [7, 65000]]),
        ("１．５ 2\t3", [[1.5, 2, 3]]),
        ("12\t1,200.5\n3\t2,000", [[12, 1200.5], [3, 2000]]),
        ("12;1.200,5\n3;2 000", [[12, 1200.5], [3, 2000]]),
        ("1 1.125\n2 1", [[1, 1.125], [2, 1]]),
    ],
)
def test_commas_points_and_single_columns(tmp_path, text, taps):
    np.testing.assert_array_equal(from_text(tmp_path, text), taps)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no row of numbers"),
        ("#DIV/0!,0.5,0.25\n0.1,0.2,0.3\n", "line 1: '#DIV/0!'"),
        ("1\t2\t\t\n\t1\t2\t\n\t\t1\t2\n", "line 1 lacks value 3"),
        ("1 2 3\n4 5\n", "line 2 lacks value 3"),
        ("1;;\n;1;\n;;1\n", "line 1 lacks value 2"),
        ("O.1 0.2 0.3\n0.1 0.2 0.3\n", "line 1: 'O.1'"),
        ("0.1 0.2 0.3\n0.1 0.2 0.3\n0.1 O.2\n", "line 3"),
        ("0,25\n0,5\n0,25\n", "decimal marks"),
        ("0,25,0,05\n0,5,0,2\n", "decimal marks"),
        ("12;1,200\n7;300\n", "1,200 may be a decimal or 1200"),
        ("12;1.200\n7;300\n", "1.200 may be a decimal or 1200"),
        ("0.5 0.2.5\n1 1\n", "not a number like the others"),
        ("# kernel format 3\n1 2\n", "newer unblur"),
        ("1 2\n".encode("utf-16").decode("latin-1"), "UTF-8"),
    ],
)
def test_doubtful_text_is_refused_with_its_cause(tmp_path, text, cause):
    with pytest.raises(ValueError, match=f"k.txt: .*{cause}"):
        from_text(tmp_path, text)


@pytest.mark.parametrize(
    ("name", "save"),
    [
        ("k.npy", np.save),
        ("k.mat", lambda path, taps: savemat(path, {"f": taps, "gain": 2.0})),
        ("k.mat", lambda path, taps: savemat(path, {"x": np.ones((9, 9)), "PSF": taps})),
        ("k.png", lambda path, taps: Image.fromarray(taps).save(path)),
        ("k.png", lambda path, taps: Image.fromarray(taps).convert("RGBA").save(path)),
        ("k.tif", lambda path, taps: tifffile.imwrite(path, taps * np.uint16(200))),
        ("k.fits", lambda path, taps: fits.writeto(path, taps / 7)),
    ],
)
def test_binary_files_hold_the_same_kernel(tmp_path, name, save):
    save(tmp_path / name, np.uint8(255) * (L_KERNEL > 0))
    taps = read_kernel(tmp_path / name)
    np.testing.assert_allclose(taps / taps.sum(), L_KERNEL)


def test_a_choice_of_matrices_is_refused(tmp_path):
    savemat(tmp_path / "k.mat", {"a": L_KERNEL, "b": L_KERNEL})
    with pytest.raises(ValueError, match="holds a, b"):
        read_kernel(tmp_path / "k.mat")


def test_a_stack_through_focus_is_refused(tmp_path):
    tifffile.imwrite(tmp_path / "k.tif", np.ones((5, 7, 7), np.float32))
    with pytest.raises(ValueError, match="three-dimensional"):
        read_kernel(tmp_path / "k.tif")


@settings(derandomize=True, deadline=None, max_examples=80, database=None)
@given(
    hnp.arrays(float, hnp.array_shapes(min_dims=2, max_dims=2), elements=st.floats(0, 5, width=16)),
    st.sampled_from([".txt", ".csv", ".tsv", ".npy", ".tif", ".fits", ".png"]),
)
def test_a_saved_kernel_is_read_back(tmp_path_factory, taps, suffix):
    taps[-1, -1] += 1
    path = tmp_path_factory.mktemp("kernel") / f"k{suffix}"
    write_kernel(path, taps)
    again = read_kernel(path)
    np.testing.assert_allclose(again / again.max(), taps / taps.max(), atol=1e-5)


@pytest.mark.parametrize("suffix", [".txt", ".npy", ".tif", ".fits"])
def test_one_kernel_for_each_channel_is_read_back(tmp_path, suffix):
    taps = np.stack([L_KERNEL, L_KERNEL[::-1], L_KERNEL[:, ::-1]])
    write_kernel(tmp_path / f"k{suffix}", taps)
    np.testing.assert_allclose(read_kernel(tmp_path / f"k{suffix}"), taps, rtol=1e-6)


def test_a_lossy_format_is_refused(tmp_path):
    with pytest.raises(ValueError, match="a kernel is saved as"):
        write_kernel(tmp_path / "k.jpg", L_KERNEL)


@settings(max_examples=20, deadline=None, derandomize=True)
@given(hnp.array_shapes(min_dims=5, max_dims=5, max_side=4), st.sampled_from(["txt", "csv", "tsv"]))
def test_a_varying_blur_comes_back_from_text(tmp_path_factory, sides, ending):
    rng, path = np.random.default_rng(0), tmp_path_factory.mktemp("blur") / f"k.{ending}"
    blur = VaryingBlur(rng.random(sides[:3]), rng.random((sides[0], *sides[3:])))
    write_kernel(path, blur)
    back = read_kernel(path)
    np.testing.assert_allclose(back.kernels, blur.kernels, rtol=1e-12)
    np.testing.assert_allclose(back.weights, blur.weights, rtol=1e-6)


def test_both_versions_of_the_text_open(tmp_path):
    assert from_text(tmp_path, "# kernel format 1\n1 3\n").tolist() == [[1, 3]]
    text = "# kernel format 2\n# kernels 2 1 2\n1 3\n\n1 1\n# weights 2 1 2\n1 0\n\n0 1\n"
    assert from_text(tmp_path, text).kernels.tolist() == [[[0.25, 0.75]], [[0.5, 0.5]]]
    with pytest.raises(ValueError, match="weights are 2 numbers, not 2 × 1 × 2"):
        from_text(tmp_path, text[:-4])
    with pytest.raises(ValueError, match="needs a line"):
        from_text(tmp_path, "# kernel format 2\n1 3\n")


@pytest.mark.parametrize("ending", ["png", "tif", "fits", "npy"])
def test_a_picture_shows_a_varying_blur_and_is_not_read_back(tmp_path, ending):
    path, across = tmp_path / f"k.{ending}", np.ones((1, 3))
    write_kernel(path, VaryingBlur.from_grid([[across, across.T, across]]))
    sheet = read(path).fractions()
    assert sheet.shape == (5, 17)
    assert (sheet[2, 1:4] == 1).all()
    assert (sheet[1:4, 8] == 1).all()
    with pytest.raises(ValueError, match="only shows a varying blur"):
        read_kernel(path)
