"""`separate`, `simulate`, measured and varying kernels, and kernels to train on."""

from pathlib import Path

import numpy as np
import pytest
import tifffile
from file_builders import L_KERNEL, as_integers, scene
from PIL import Image
from scipy import signal

import unblur
from unblur.cli.arguments import found_blind
from unblur.cli.train import recorded_kernels
from unblur.core.encoding import to_light, to_srgb
from unblur.training.blurs import LONGEST, random_kernel

KERNEL = L_KERNEL / L_KERNEL.sum()
VARYING = unblur.VaryingBlur.from_grid([[KERNEL, KERNEL[::-1], unblur.kernels.disk(2)]] * 2)


def glass():
    """A 16-bit picture of a vertical and a horizontal step, and its painted copy."""
    rows, columns = np.indices((48, 64))
    both = np.dstack([9000 + 30_000 * (columns > 30) + 12_000 * (rows > 20)] * 3).astype("u2")
    tifffile.imwrite("a.tif", both, photometric="rgb", resolution=(300, 300))
    marks = (both >> 8).astype("u1")
    marks[:16, 28:34], marks[18:24, :24] = (255, 0, 0), (0, 0, 255)
    Image.fromarray(marks).save("m.jpg")
    return both


def test_separate_writes_layers_that_add_up_with_the_depth_and_tags(run):
    both = glass()
    run("separate a.tif m.jpg")
    first, second, noise = (unblur.read(f"a-{name}.tif") for name in ("first", "second", "noise"))
    assert (first.pixels.dtype, first.metadata) == (np.uint16, unblur.read("a.tif").metadata)
    np.testing.assert_allclose(noise.pixels + first.pixels + second.pixels, both, atol=1.01)
    assert np.ptp(first.pixels[8, 26:36]) > 27_000
    assert np.ptp(second.pixels[16:26, 10]) > 10_000
    assert "--overwrite" in run("separate a.tif m.jpg", status=1).err


def test_separate_never_replaces_its_marks_and_names_bad_ones(run):
    glass()
    Image.open("m.jpg").save("a-first.png")
    assert (
        "is the input" in run("separate a.tif a-first.png --format png --overwrite", status=2).err
    )
    assert "names a folder" in run("separate a.tif m.jpg -o b.png", status=2).err
    assert "a.tif: the marks have no red" in run("separate a.tif a.tif", status=1).err


def test_simulate_convolves_without_a_false_border(run):
    sharp = 1e6 + scene(40, 52)
    np.save("a.npy", sharp)
    run("simulate a.npy -k k.txt --noise 0 --save-sharp s.npy")
    blurred = np.load("a-blurred.npy")
    np.testing.assert_allclose(blurred, signal.convolve(sharp, KERNEL, "valid"), 0, 1e-5)
    top, left = np.array(KERNEL.shape) // 2
    np.testing.assert_array_equal(np.load("s.npy"), sharp[top:-top, left:-left])
    run("simulate a.npy -k k.txt --noise 0.1 -o noisy.npy")
    assert np.std(np.load("noisy.npy") - blurred) == pytest.approx(0.1, rel=0.07)


def test_simulate_blurs_a_photograph_in_light_and_saves_its_kernel(run):
    sharp = as_integers(scene(60, 70))
    Image.fromarray(sharp).save("a.png")
    run("simulate a.png --noise 0 --kernel-size 9 --save-kernel used.txt")
    kernel = unblur.read_kernel("used.txt")
    expected = 255 * to_srgb(signal.convolve(to_light(sharp / 255), kernel, "valid"))
    found = unblur.read("a-blurred.png").pixels
    top, left = np.subtract(found.shape, expected.shape) // 2
    np.testing.assert_allclose(
        found[top:, left:][: len(expected), : expected.shape[1]], expected, 0, 0.51
    )
    assert not found_blind("used.txt")


def test_simulate_gives_each_picture_its_own_shake_and_the_same_again(run, photo):
    photo("in/a.png")
    photo("in/b.png", height=50)
    run("simulate in --save-kernel kernels")
    assert [r["status"] for r in run("simulate in --save-kernel kernels --json").records] == [
        "skipped"
    ] * 2
    assert not np.array_equal(*map(unblur.read_kernel, Path("kernels").iterdir()))
    run("simulate in/a.png -o again.png")
    run("simulate in/a.png -o other.png --seed 1")
    assert np.array_equal(unblur.read("again.png"), unblur.read("in-blurred/a.png"))
    assert not np.array_equal(unblur.read("again.png"), unblur.read("other.png"))


def test_simulated_tiles_meet_under_a_varying_blur(run, monkeypatch):
    np.save("a.npy", scene(50, 60))
    unblur.write_kernel("v.txt", VARYING)
    run("simulate a.npy -k v.txt --noise 0 -o whole.npy")
    monkeypatch.setattr("unblur.tasks.simulate._TILE", 7)
    run("simulate a.npy -k v.txt --noise 0 -o tiled.npy")
    np.testing.assert_allclose(np.load("tiled.npy"), np.load("whole.npy"), atol=1e-5)


def test_a_found_varying_blur_is_saved_shown_and_reused(run, photo, monkeypatch):
    photo("a.png")
    monkeypatch.setattr("unblur.tasks.blind.find_blur", lambda *_: (VARYING, None))
    assert "varying kernel" in run("kernel a.png").out
    run("deblur a.png -k a-kernel.txt --encoding linear -o b.npy --depth float")
    expected = unblur.deblur(unblur.read("a.png").pixels, VARYING, kernel_estimated=True)
    np.testing.assert_allclose(np.load("b.npy"), expected.image, atol=0.05)
    assert "only shows it" in run("kernel a.png -o shown.png").err
    assert "only shows a varying blur" in run("deblur a.png -k shown.png", status=2).err


def test_another_varying_blur_of_the_same_size_is_another_job(run, photo):
    photo("in/a.png")
    unblur.write_kernel("v.txt", VARYING)
    unblur.write_kernel("w.txt", unblur.VaryingBlur(VARYING.kernels[::-1], VARYING.weights))
    run("simulate in -k v.txt")
    assert "not from this input" in run("simulate in -k w.txt", status=1).err


def test_a_point_source_is_measured_and_trusted(run):
    bead = np.pad(unblur.kernels.gaussian(1.5), 30)
    noise = np.random.default_rng(0).normal(200, 2, bead.shape)
    tifffile.imwrite("bead.tif", (1e5 * bead + noise).astype("u2"))
    assert "Measured on 1 source" in run("kernel bead.tif --point-source").err
    assert unblur.read_kernel("bead-kernel.txt").max() == pytest.approx(bead.max(), rel=0.02)
    assert not found_blind("bead-kernel.txt")


def test_recorded_kernels_are_cleaned_and_other_files_passed_over(tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("my own hand")
    with pytest.raises(ValueError, match="no kernels"):
        recorded_kernels(tmp_path)
    np.savetxt(tmp_path / "a.txt", 50 * np.pad(KERNEL, 3))
    unblur.write_kernel(tmp_path / "b.txt", VARYING)
    kernels = recorded_kernels(tmp_path)
    assert len(kernels) == 7
    np.testing.assert_allclose(kernels[0], KERNEL)
    assert "notes.txt" in capsys.readouterr().err


@pytest.mark.parametrize("length", [21, 150])
def test_training_draws_mostly_variations_of_the_recorded_kernels(length):
    rng, recorded = np.random.default_rng(0), [unblur.kernels.motion(length, 40)]
    alike = []
    for kernel in (random_kernel(rng, recorded) for _ in range(60)):
        spread = np.cov(np.indices(kernel.shape).reshape(2, -1), aweights=kernel.ravel(), ddof=0)
        alike.append(spread[0, 1] < -0.9 * np.sqrt(spread[0, 0] * spread[1, 1]))
        assert max(kernel.shape) <= LONGEST
        assert kernel.sum() == pytest.approx(1)
    assert 0.65 < np.mean(alike) < 0.95
