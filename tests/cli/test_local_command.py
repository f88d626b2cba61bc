"""`unblur deblur --blur local`, and a saved blur that varies."""

import numpy as np
import pytest
from local_scenes import ellipse, layered, overlap
from PIL import Image

import unblur
from unblur.kernels import motion

THING = ellipse((128, 160), (62, 84), (48, 56))


@pytest.fixture
def picture(tmp_path):
    observed, _ = layered(THING.shape, (THING, motion(10, 20)))
    levels = np.rint(255 * observed.clip(0, 1)).astype(np.uint8)
    Image.fromarray(levels).save(tmp_path / "a.png")
    Image.fromarray(np.roll(THING, 6, 1)).save(tmp_path / "rough.png")
    return levels


def test_labels_and_kernels_are_written(run, picture):
    (record,) = run(
        "deblur a.png --blur local --where rough.png -o b.png --json",
        "--labels l.png --save-kernels k.png --report r.png",
    ).records
    after, labels, kernels = (np.asarray(Image.open(f"{name}.png")) for name in "blk")
    assert overlap(labels == 255, THING) > 0.8
    assert np.mean(after != picture) > 0.2
    np.testing.assert_array_equal(after[labels == 0], picture[labels == 0])
    share = pytest.approx(np.mean(labels == 255))
    assert record["regions"] == [{"kernel_size": list(kernels.shape), "share": share}]
    assert kernels.shape[1] > kernels.shape[0]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--labels l.png", "--labels needs --blur local"),
        ("--where rough.png", "--where needs --blur local"),
        ("--blur local -k k.txt", "--kernel does not go with"),
        ("--blur local --series", "--series does not go with"),
        ("--blur local --labels a.png", "is the input"),
        ("--blur local --where rough.png --labels rough.png --overwrite", "is the input"),
    ],
)
def test_wrong_calls(run, picture, options, cause):
    assert cause in run("deblur a.png", options, status=2).err


def test_a_saved_varying_blur_is_used_drawn_and_reported(run, picture):
    unblur.write_kernel("v.txt", unblur.VaryingBlur.from_grid([[motion(5, 0), motion(5, 90)]]))
    (record,) = run("deblur a.png -k v.txt --series --report r.png --json").records
    assert record["varying"]
    assert Image.open("r.png").width > 2 * picture.shape[1]
