"""The mistakes of a first-time user end in a message that leads on, never in a wrong file."""

import subprocess
import sys

import numpy as np
import pytest
from PIL import Image

import unblur
from unblur.cli.arguments import found_blind, load_mask


@pytest.mark.parametrize(
    ("call", "message"),
    [
        ("deblur a.png out.png", "write -o before it"),
        ("deblur a.png -k k.txt --uncertainty --json", "name is missing before --json"),
        ("deblur a.png -k k.txt --blur varying", "--blur is for a blur that is to be found"),
        ("deblur a.png -k k.txt --save-kernel s.txt", "--save-kernel is for a blur"),
        ("deblur a.png --blur local --save-kernel s.txt", "does not go with --blur local"),
        ("deblur a.png --blur local --where a.png", "--where: a.png looks like a photograph"),
    ],
)
def test_a_slip_is_a_wrong_call_and_writes_nothing(run, photo, tmp_path, call, message):
    photo("a.png")
    assert message in run(call, status=2).err
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.png", "k.txt"]


def test_a_soft_brush_still_makes_a_mask(tmp_path):
    distance = np.hypot(*np.indices((90, 120)) - 45)
    soft = np.clip(12 * (45 - distance), 0, 255).astype(np.uint8)
    Image.fromarray(soft).save(tmp_path / "soft.png")
    assert np.array_equal(load_mask(tmp_path / "soft.png"), soft > 0)


def test_psf_is_another_name_for_kernel(run, photo):
    photo("a.png")
    assert run("noise a.png --psf k.txt").out == run("noise a.png --kernel k.txt").out


def test_the_blur_that_deblur_saves_gives_the_same_picture_again(run, photo):
    photo("a.png")
    run("deblur a.png --blur uniform --encoding linear --save-kernel found.txt -o first.png")
    assert unblur.read_kernel("found.txt").size > 1
    assert found_blind("found.txt")
    run("deblur a.png --encoding linear -k found.txt -o again.png")
    first, again = (unblur.read(name).pixels.astype(int) for name in ("first.png", "again.png"))
    assert np.abs(first - again).max() <= 1


def test_the_advice_for_a_picture_left_alone_can_be_followed(run):
    blocks = np.kron(np.random.default_rng(0).integers(0, 255, (12, 12)), np.ones((8, 8)))
    Image.fromarray(blocks.astype(np.uint8)).save("a.png")
    assert "--overwrite with --blur uniform" in run("deblur a.png").out
    run("deblur a.png --overwrite --blur uniform")
    assert "a-kernel.txt holds no blur" in run("kernel a.png").err


def test_a_drawing_of_local_kernels_is_not_taken_for_a_kernel(run, photo):
    photo("a.png")
    run("deblur a.png --blur local --save-kernels shown.png")
    assert "only shows the kernels" in run("noise a.png -k shown.png", status=2).err


@pytest.mark.parametrize("group", ["--help", "train --help"])
def test_no_summary_of_a_command_is_cut_short(run, group):
    assert "..." not in run(group).out.partition("Commands:")[2]


def test_restoring_does_not_import_the_measuring_of_point_sources():
    code = "import sys, unblur.cli.batch, unblur.cli.pipeline; print(*sys.modules)"
    assert "point_source" not in subprocess.check_output([sys.executable, "-c", code], text=True)
