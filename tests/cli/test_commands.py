"""The commands' own options, and what they say when called wrongly."""

import io
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from file_builders import L_KERNEL, as_integers, blurred_scene, rms, scene
from PIL import Image

import unblur
from unblur.cli import console
from unblur.cli.arguments import load_kernel
from unblur.cli.train import training_pictures


def test_help_loads_nothing_heavy():
    script = (
        "import atexit, sys, unblur.cli; "
        "atexit.register(lambda: print(sorted({'numpy', 'rich', 'PIL'} & set(sys.modules)))); "
        "unblur.cli.main(['--help'])"
    )
    out = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout
    assert all(f"  {name} " in out for name in ("demo", "deblur", "denoise", "kernel", "train"))
    assert out.splitlines()[-1] == "[]"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("deblur", "Missing argument"),
        ("deblur a.png --method tv", "not one of"),
        ("deblur a.png -k missing.txt", "is not a file, nor one of motion:"),
        ("deblur a.png -k motion:1,5,30", "motion:LENGTH,DEGREES"),
        ("deblur a.png -k disk:-2", "radius must be"),
        ("deblur a.png -k k.txt --kernel-size 9", "--kernel-size"),
        ("deblur a.png --crop 1,2,3", "LEFT,TOP,WIDTH,HEIGHT"),
        ("deblur a.png -o b.gif", "must end in"),
        ("deblur a.png -o b.png --format tif", "contradicts"),
        ("deblur a.png --uncertainty std.png", "writes floats"),
        ("deblur a.png --mask missing.png", "No such file"),
        ("deblur a.png --model missing", "no trained model"),
        ("deblur a.png --noise inf", "finite"),
        ("deblur a.png --threads 0", "--threads"),
        ("denoise a.png --method tv --strength 2", "use --method network"),
        ("denoise empty", "holds no pictures"),
        ("kernel a.png -o k.jpg", "a kernel is saved as"),
    ],
)
def test_a_wrong_call_names_its_cause_and_writes_nothing(run, photo, arguments, cause):
    photo("a.png")
    Path("empty").mkdir()
    assert cause in run(arguments, status=2).err
    assert len(list(Path().iterdir())) == 3


@pytest.mark.parametrize(
    ("taps", "cause"),
    [([[1, -1]], "sum"), ([[1, np.nan]], "NaN"), (np.ones((99, 99)), "larger than the picture")],
)
def test_a_useless_kernel_is_refused(run, photo, taps, cause):
    photo("a.png")
    np.savetxt("bad.txt", taps)
    assert cause in run("deblur a.png -k bad.txt", status=1).err


@pytest.mark.parametrize(
    ("spec", "kernel"),
    [
        ("motion:9,30", unblur.kernels.motion(9, 30)),
        ("motion:9", unblur.kernels.motion(9)),
        ("Disk:2.5", unblur.kernels.disk(2.5)),
        ("gaussian: 1.5", unblur.kernels.gaussian(1.5)),
        ("shake:11", unblur.kernels.shake(11, 0)),
        ("shake:11,4", unblur.kernels.shake(11, 4)),
    ],
)
def test_kernels_by_name(spec, kernel):
    np.testing.assert_array_equal(load_kernel(spec), kernel)


def test_a_kernel_in_any_scale_type_or_colour_gives_the_same_picture(run):
    np.save("a.npy", blurred_scene()[0])
    np.savetxt("thousand.csv", 1000 * L_KERNEL, delimiter=",")
    tifffile.imwrite("counts.tif", (L_KERNEL > 0) * np.uint16(40_000))
    Image.fromarray((L_KERNEL > 0)[..., None] * np.uint8([0, 255, 90])).save("green.png")
    run("deblur a.npy -k k.txt -o clean.npy")
    for name in ("thousand.csv", "counts.tif", "green.png"):
        run(f"deblur a.npy -k {name} -o {name}.npy")
        np.testing.assert_allclose(np.load(f"{name}.npy"), np.load("clean.npy"), atol=1e-3)


def test_the_background_under_a_bead_is_reported(run, photo):
    photo("a.png")
    bead = np.pad(L_KERNEL / L_KERNEL.max(), 6) + 0.05
    tifffile.imwrite("bead.tif", as_integers(bead / 2, np.uint16))
    assert "background" in run("deblur a.png -k bead.tif").err


def test_a_found_kernel_is_saved_and_read_back(run, photo):
    photo("a.png", height=96, width=96)
    (record,) = run("kernel a.png --blur uniform --encoding linear --json").records
    found = unblur.estimate_kernel(unblur.read("a.png").pixels, blur="uniform")
    assert (record["output"], record["kernel_size"]) == ("a-kernel.txt", list(found.shape))
    np.testing.assert_array_equal(unblur.read_kernel("a-kernel.txt"), found)
    run("deblur a.png --encoding linear -k a-kernel.txt -o saved.npy --depth float")
    run("deblur a.png --encoding linear --blur uniform -o blind.npy --depth float")
    np.testing.assert_allclose(np.load("saved.npy"), np.load("blind.npy"), atol=0.05)


def test_a_sharp_picture_is_left_as_it_is_and_the_reason_given(run):
    Image.fromarray(as_integers(scene(96, 96))).save("a.png")
    (record,) = run("deblur a.png -o b.png --json").records
    assert (record["unchanged"], len(record["notes"])) == (True, 1)
    np.testing.assert_array_equal(unblur.read("b.png"), unblur.read("a.png"))
    assert "left as it was" in run("deblur a.png").out
    assert "no blur to hold" in run("deblur a.png b.png -o out --series", status=1).err


@pytest.mark.parametrize("ending", ["jpg", "heic"])
def test_a_lossy_file_that_is_left_alone_is_not_compressed_again(run, ending):
    Path("in").mkdir()
    unblur.write(f"in/a.{ending}", np.dstack([as_integers(scene(96, 96))] * 3))
    assert run("deblur in -o out --json").records[0]["unchanged"]
    before, after = (Path(f"{folder}/a.{ending}") for folder in ("in", "out"))
    np.testing.assert_array_equal(unblur.read(after), unblur.read(before))
    assert before.read_bytes()[-500:] in after.read_bytes()
    assert run("deblur in -o out --json").records[0]["status"] == "skipped"
    run(f"deblur in/a.{ending} --crop 0,0,40,30 -o part.{ending}")
    assert unblur.read(f"part.{ending}").size == (30, 40)


def test_noise_is_measured_in_the_files_units(run):
    tifffile.imwrite("a.tif", np.random.default_rng(0).normal(3000, 50, (96, 96)).astype("u2"))
    assert float(run("noise a.tif").out.split()[-1]) == pytest.approx(50, rel=0.15)


@pytest.mark.parametrize(
    ("arguments", "keywords"),
    [
        ("--strength 2", {"strength": 2}),
        ("--noise 0.1 --threads 1", {"noise": 0.1}),
        ("--method tv", {"method": "tv"}),
        (
            "--method gibbs --prior pairwise --seed 3",
            {"method": "gibbs", "prior": "pairwise", "rng": 3},
        ),
    ],
)
def test_options_reach_the_library(run, arguments, keywords):
    noisy = blurred_scene(24, 24, noise=0.05)[0]
    np.save("a.npy", noisy)
    run("denoise a.npy -o b.npy", arguments)
    np.testing.assert_allclose(np.load("b.npy"), unblur.denoise(noisy, **keywords).image, atol=1e-5)
    assert rms(np.load("b.npy") - unblur.denoise(noisy).image) > 1e-4


def test_the_report_is_the_results_figure(run, photo):
    photo("a.png")
    run("deblur a.png -k k.txt --encoding linear --report r.png --uncertainty std.npy")
    result = unblur.deblur(unblur.read("a.png").pixels, L_KERNEL, uncertainty=True)
    np.testing.assert_allclose(np.load("std.npy"), result.std, rtol=1e-3)
    assert rms(unblur.read("r.png").pixels.astype(int) - np.asarray(result.figure())) < 0.1


def test_the_demo_draws_before_and_after_and_credits_the_photograph(run):
    said = run("demo").out
    assert "NASA" in said
    assert max(map(int, re.search(r"(\d+) x (\d+) pixels", said).groups())) > 10
    height, width = unblur.read("unblur-demo.png").size
    assert width > height > 300
    assert "--overwrite" in run("demo", status=1).err


def test_long_work_in_a_terminal_shows_a_bar(monkeypatch):
    terminal = type("Terminal", (io.StringIO,), {"isatty": lambda self: True})()
    monkeypatch.setattr(sys, "stderr", terminal)
    monkeypatch.setenv("TERM", "xterm")
    with console.progress_bar("short") as progress:
        progress(0.5)
    assert "short" not in terminal.getvalue()
    monkeypatch.setattr(console, "_PATIENCE", -1)
    with console.progress_bar("[red]long") as progress:
        progress(0.5)
    assert "[red]long" in terminal.getvalue()
    assert "50%" in terminal.getvalue()


def test_training_pictures_are_planes_on_a_unit_scale(tmp_path, capsys):
    Image.new("RGBA", (6, 4), (255, 51, 0, 9)).save(tmp_path / "a.png")
    (tmp_path / "b.jpg").write_text("no picture")
    tifffile.imwrite(tmp_path / "c.tif", np.full((2, 4, 6), 65535, np.uint16))
    pictures = list(training_pictures([tmp_path]))
    assert [picture.shape for picture in pictures] == [(4, 6, 3), (4, 6, 1), (4, 6, 1)]
    assert pictures[0][0, 0].tolist() == pytest.approx([1, 0.2, 0])
    assert pictures[1].min() == 1
    assert "b.jpg" in capsys.readouterr().err
