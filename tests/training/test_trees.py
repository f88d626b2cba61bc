import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from library_scenes import ELL, blurred, discs
from PIL import Image
from scipy import ndimage, signal
from tree_cases import random_forest, small_problem

import unblur
from unblur.cascade.trees import model
from unblur.cascade.trees.features import CUES
from unblur.cascade.trees.field import Estimate, Field
from unblur.cascade.trees.forest import WIDTH
from unblur.cli import main
from unblur.training.trees import cascades
from unblur.training.trees.examples import Example, offset
from unblur.training.trees.gradients import Gradient, Lesson, Samples
from unblur.training.trees.refits import equations_of, harm, learn_refit
from unblur.training.trees.splits import deepen
from unblur.training.trees.stage import cut_back, learn_stage, stump

seeded = settings(max_examples=8, deadline=None, derandomize=True)


def example(shape=(100, 120), noise=0.0):
    source = ndimage.gaussian_filter(discs(shape), 0.8).astype(np.float32)
    frame = signal.convolve(source, ELL, "valid")
    frame += noise * np.random.default_rng(0).standard_normal(frame.shape)
    return Example.of(source, ELL, frame, max(noise, 0.002))


@pytest.mark.parametrize("part", [np.s_[:CUES], np.s_[CUES:]], ids=["weights", "means"])
def test_the_gradient_matches_finite_differences(part):
    rng = np.random.default_rng(0)
    forest, lesson = random_forest(rng, 2), Lesson(*small_problem(rng, (14, 17)))
    gradient = Gradient.of(forest, lesson, 1e-4).by_leaf(4)
    for _ in range(3):
        direction = np.zeros_like(gradient)
        direction[..., part] = rng.normal(0, 0.003, direction[..., part].shape)
        ahead, behind = (
            Gradient.of(forest._replace(leaves=forest.leaves + sign * direction), lesson, 1e-4).loss
            for sign in (1, -1)
        )
        assert (ahead - behind) / 2 == pytest.approx(
            np.vdot(gradient, direction), rel=0.03, abs=2e-5
        )


def test_trees_split_where_the_gradient_changes_sign():
    rng = np.random.default_rng(0)
    vectors = rng.standard_normal((4000, WIDTH), np.float32)
    vectors[:, 0] = 1
    slopes = np.zeros((4000, 8, 2), np.float32)
    slopes[..., 0] = np.sign(vectors[:, 10:18] - 0.3)
    samples = Samples(vectors, np.zeros((4000, 8), np.uint8), slopes)
    forest = deepen(stump(), samples, np.eye(WIDTH, dtype=np.float32))
    assert forest.splits.ravel().tolist() == list(range(10, 18))
    np.testing.assert_allclose(forest.thresholds, 0.3, atol=0.2)


def test_growing_and_cutting_back_leave_the_regression_as_it_was():
    rng = np.random.default_rng(0)
    forest = grown = random_forest(rng, 1)
    lesson = Lesson(*small_problem(rng))
    before = Field(forest, *lesson[:2]).weights
    for _ in range(2):
        grown = deepen(
            grown, Gradient.of(grown, lesson).sample(500, rng), np.eye(WIDTH, dtype="f4")
        )
    assert grown.leaves.shape[1] == 8
    for each in (grown, cut_back(grown)):
        np.testing.assert_allclose(Field(each, *lesson[:2]).weights, before, rtol=1e-4)


def test_learning_raises_the_psnr_of_a_picture_that_it_never_saw():
    rng = np.random.default_rng(0)

    def lesson(seed):
        frame, sharp = blurred(ELL, (30, 34), 0.02, seed)
        plane = Example.of(sharp, ELL, frame, 0.02).plane()
        return Lesson(plane, Estimate.first(plane), sharp)

    lessons = [lesson(seed) for seed in range(1, 9)]
    learned = learn_stage(stump(), lambda: lessons[rng.integers(8)], 80, 2, rng)
    assert learned.leaves.shape[1] == 4
    assert Gradient.of(learned, lesson(0)).loss < Gradient.of(stump(), lesson(0)).loss - 0.2


@seeded
@given(st.floats(-2, 2), st.floats(-2, 2))
def test_the_answer_moves_with_a_shifted_kernel(down, across):
    kernel = ndimage.shift(np.pad(ELL, 6), (down, across)).astype(np.float32)
    assert offset(kernel, ELL) == pytest.approx((-down, -across), abs=0.06)
    told = example().told(kernel)
    again = signal.convolve(told.sharp, kernel, "same")
    assert np.std((again - told.frame)[12:-12, 12:-12]) < 0.003


@seeded
@given(st.integers(0, 1000))
def test_a_turned_crop_keeps_scene_kernel_and_frame_in_register(seed):
    whole = example()
    estimate = Estimate(whole.source, whole.source)
    plane, previous, sharp = whole.lesson(estimate, np.random.default_rng(seed))
    np.testing.assert_allclose(plane.blur.forward(previous.scene), plane.frame, atol=1e-5)
    assert np.array_equal(plane.blur.crop(previous.scene), sharp)


def test_given_the_true_scene_a_learned_kernel_step_undoes_most_of_the_harm():
    exact = example(noise=0.002)
    told = exact.told(ndimage.gaussian_filter(np.pad(ELL, 2), 0.7).astype(np.float32))
    scene = np.pad(exact.source, 2, "edge")
    equations = equations_of(told, Estimate(scene, scene))
    refit = learn_refit([told], [equations])
    before, after, best = (harm(k, told) for k in (told.kernel, equations.solve(*refit), ELL))
    assert after - best < (before - best) / 4


def test_the_command_resumes_and_writes_a_model_that_restores(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(cascades, "SHAKEN_SIDE", 72)
    for folder in ("sharp", "hand"):
        (tmp_path / folder).mkdir()
    for seed in range(2):
        Image.fromarray((255 * discs((130, 140), seed)).astype(np.uint8)).save(f"sharp/{seed}.png")
    np.savetxt("hand/k.txt", ELL)
    learn, learned = cascades.learn_stage, []

    def learn_until_stopped(*arguments):
        learned.append(learn(*arguments))
        if len(learned) == 4:
            raise ValueError("stopped")
        return learned[-1]

    def run(*more):
        with pytest.raises(SystemExit) as stop:
            main(["train", "rtf", "sharp", "--kernels", "hand", "--steps", "2", *more])
        return stop.value.code, capsys.readouterr().err

    monkeypatch.setattr(cascades, "learn_stage", learn_until_stopped)
    assert run()[0] == 1
    assert "other pictures, kernels or settings" in run("--hold-out", "2")[1]
    status, said = run()
    assert status == 0
    assert "after 3 stages" in said
    assert np.array_equal(learned[3].leaves, learned[4].leaves)
    # The stage that was stopped is learned twice, and the two schemes share their first.
    assert len(learned) == sum(model.STAGES.values())
    assert sorted(path.name for path in tmp_path.iterdir()) == ["hand", "rtf.npz", "sharp"]
    observed, sharp = blurred(ELL)
    restored = unblur.deblur(observed, ELL, method="rtf", model="rtf.npz").image
    assert np.std(restored - sharp) < np.std(observed - sharp)
    assert "exists" in run()[1]
