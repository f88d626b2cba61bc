"""Many files: nothing is lost, a bad one stops no other, and a rerun goes on from where it was."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from file_builders import L_KERNEL, blurred_scene

import unblur
from unblur.cli import pipeline

posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX names and signals")


def statuses(outcome):
    return {Path(record["input"]).name: record["status"] for record in outcome.records}


def listing(folder):
    return sorted(p.relative_to(folder).as_posix() for p in Path(folder).rglob("*") if p.is_file())


@pytest.fixture
def album(photo):
    for seed, name in enumerate(["a.png", "b.png", "day 2/c.png"]):
        photo(f"in/{name}", seed=seed, height=32, width=32)


def test_a_folder_is_mirrored_beside_itself(run, album):
    Path("in/notes.txt").write_text("no picture")
    unblur.write_kernel("in/psf.tif", L_KERNEL)
    assert "3 done" in run("deblur in -k in/psf.tif").err
    assert listing("in-deblurred") == ["a.png", "b.png", "day 2/c.png"]


def test_a_truncated_file_stops_no_other(run, album):
    Path("in/b.png").write_bytes(Path("in/b.png").read_bytes()[:300])
    outcome = run("deblur in missing.png -k k.txt -o out --json", status=1)
    assert list(statuses(outcome).values()) == ["done", "failed", "done", "failed"]
    assert outcome.records[1]["output"] is None
    assert f"{Path('in/b.png')}: it is truncated" in outcome.err
    assert "missing.png: No such file" in outcome.err
    assert listing("out") == ["in/a.png", "in/day 2/c.png"]


@pytest.mark.parametrize("ending", ["jpg", "png", "webp", "heic", "tif", "fits", "npy"])
def test_a_rerun_skips_its_own_work_and_refuses_any_other(run, photo, ending):
    for seed, name in enumerate("abc"):
        photo(f"in/{name}.png", seed=seed, height=16, width=16)
    command = f"denoise in -o out --format {ending} --json"
    run(command)
    assert unblur.read(f"out/a.{ending}").size == (16, 16)
    Path(f"out/a.{ending}").unlink()
    photo("in/c.png", seed=9, height=16, width=16)
    before = Path(f"out/c.{ending}").read_bytes()
    assert statuses(run(command, status=1)) == {
        "a.png": "done",
        "b.png": "skipped",
        "c.png": "failed",
    }
    assert set(statuses(run(command, "--strength 2", status=1)).values()) == {"failed"}
    assert Path(f"out/c.{ending}").read_bytes() == before


def test_a_rerun_does_not_take_outputs_for_inputs(run, album):
    run("denoise in/a.png in/b.png")
    outcome = run("denoise in/a-denoised.png in/a.png in/b.png --json")
    assert statuses(outcome) == {"a.png": "skipped", "b.png": "skipped"}
    for _ in range(2):
        assert len(run("denoise in -o in/out --json").records) == 5


def test_one_output_that_is_already_there_is_refused(run, photo):
    photo("a.png")
    Path("b.png").write_text("precious")
    assert "--overwrite" in run("denoise a.png -o b.png", status=1).err
    assert "b.png exists" in run("denoise a.png --report b.png", status=1).err
    assert listing(".") == ["a.png", "b.png", "k.txt"]
    assert Path("b.png").read_text() == "precious"
    run("denoise a.png -o b.png --overwrite")
    run("denoise a.png -o b.png", status=1)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("in/a.png -o in/a.png", "is the input"),
        ("in/a.png -o in/../in", "is the input"),
        ("in/a.png -o link.png", "is the input"),
        ("in -o in", "is the input"),
        ("in/a.png -o in/b.png -k in/b.png", "is the input"),
        ("a.png a-deblurred.png", "is the input"),
        ("a.png in/a.png -o out", "would both be written"),
        ("a.png -o b.png --report b.png", "would both be"),
        ("in -o all.png", "names a folder"),
    ],
)
def test_outputs_that_would_destroy_something_are_refused(run, album, arguments, cause):
    os.link("in/a.png", "link.png")
    shutil.copy("in/b.png", "a.png")
    shutil.copy("in/b.png", "a-deblurred.png")
    before = {name: Path(name).read_bytes() for name in listing(".")}
    assert cause in run("deblur --overwrite", arguments, status=2).err
    assert {name: Path(name).read_bytes() for name in listing(".")} == before


def test_ctrl_c_in_mid_write_leaves_nothing_and_a_rerun_goes_on(run, album, monkeypatch):
    written = []

    def interrupt(descriptor):
        written.append(descriptor)
        if len(written) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    run("denoise in -o out", status=130)
    assert listing("out") == ["a.png"]
    assert list(statuses(run("denoise in -o out --json")).values()) == ["skipped", "done", "done"]


@posix_only
@pytest.mark.parametrize(
    ("fault", "status", "tidy"),
    [
        ("resource.setrlimit(resource.RLIMIT_FSIZE, (500, 500))", 1, True),
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGTERM)", 143, True),
        ("os.fsync = lambda _: os.kill(os.getpid(), signal.SIGKILL)", -signal.SIGKILL, False),
    ],
    ids=["no room", "terminated", "killed"],
)
def test_a_full_disk_or_a_kill_leaves_no_partial_output(run, photo, fault, status, tidy):
    photo("a.png")
    script = f"import os, resource, signal, unblur.cli; {fault}; unblur.cli.main()"
    command = [sys.executable, "-B", "-c", script, "denoise", "a.png", "-o", "out/a.tif"]
    ended = subprocess.run(command, capture_output=True, text=True)
    assert (ended.returncode, "Traceback" in ended.stderr) == (status, False)
    assert all(name.startswith(".") and not tidy for name in listing("out"))
    run("denoise a.png -o out/a.tif")


def test_a_fault_in_one_file_is_a_message_not_a_traceback(run, album, monkeypatch):
    monkeypatch.setattr(pipeline, "restored", lambda *_: [][0])
    assert run("denoise in", status=1).err.count("IndexError: list index") == 3


def test_a_series_holds_the_first_pictures_noise(run):
    for name, noise in [("a", 0.01), ("b", 0.04)]:
        np.save(f"{name}.npy", blurred_scene(noise=noise)[0])
    own = [record["noise"] for record in run("denoise a.npy b.npy -o own --json").records]
    held = [r["noise"] for r in run("denoise a.npy b.npy -o held --series --json").records]
    assert own[1] > 2 * own[0]
    assert held == pytest.approx([own[0]] * 2, rel=0.05)
    assert held[0] == held[1]


def test_a_series_holds_the_first_pictures_kernel(run):
    np.save("a.npy", blurred_scene(96, 96)[0])
    np.save("b.npy", blurred_scene(96, 96, kernel=unblur.kernels.motion(11, 30))[0])
    run("deblur a.npy b.npy -o held --series --blur uniform")
    first = unblur.deblur(np.load("a.npy"), blur="uniform")
    held = {"noise": first.noise_model, "kernel_estimated": True}
    second = unblur.deblur(np.load("b.npy"), first.kernel, **held)
    np.testing.assert_allclose(np.load("held/a.npy"), first.image, atol=1e-3)
    np.testing.assert_allclose(np.load("held/b.npy"), second.image, atol=1e-3)


@posix_only
def test_file_names_stay_text(run, photo):
    name = '<b>[red]"it\'s"\n\x1b[2J.png'
    photo(name, height=16, width=16)
    outcome = run("denoise --report reports/", Path(name))
    assert outcome.out.startswith('<b>[red]"it\'s"\\n\\x1b[2J.png -> ')
    assert (outcome.out.count("\n"), "\x1b" in outcome.out) == (1, False)
    assert listing("reports") == [f"{name}.report.png"]
    assert run("noise --json", Path(name)).records[0]["input"] == name
    for failing in (
        run("denoise", Path(name), status=1),
        run("denoise -o", Path(name), Path(name), status=2),
    ):
        assert "[red]" in failing.err
        assert "\x1b" not in failing.err
