import numpy as np
import pytest
import torch
from scipy import ndimage, signal
from skimage import data

from unblur.blind.learned import Round
from unblur.blind.level import Level
from unblur.blind.scene import Scene
from unblur.blind.sketches import cartoon
from unblur.cascade.model import Model
from unblur.cli import main
from unblur.core import kernels
from unblur.core.observation import NO_BLUR, Observation
from unblur.training import edges

PICTURE = (data.camera()[100:340, 150:390, None] / 255).astype(np.float32)
TRUTH = kernels.shake(9, 1).astype(np.float32)


@pytest.fixture
def problem():
    blurred = signal.fftconvolve(PICTURE[:70, :85, 0], TRUTH, "valid")
    start = ndimage.gaussian_filter(TRUTH, 1)
    level = Level(Scene(Observation(blurred[None], (NO_BLUR,))).whole(1), start)
    return Round.of(level, start, cartoon(level, start))


def test_the_cosine_ignores_shifts_and_nothing_else():
    smooth = ndimage.gaussian_filter(np.pad(TRUTH, 5), 1)
    moved = ndimage.shift(smooth, (1.25, -0.5), order=5)
    assert edges.cosine(torch.tensor(3 * moved), smooth) == pytest.approx(1, abs=2e-3)
    assert edges.cosine(torch.tensor(smooth.T.copy()), smooth) < 0.99


def test_the_exported_step_is_the_trained_one(problem, tmp_path, monkeypatch):
    monkeypatch.setattr(edges, "fast_type", lambda device: torch.float32)
    learner = edges.Learner([PICTURE], [], 0)
    with torch.no_grad():
        plain = edges._on_tensors(problem).advanced(learner.networks).numpy()
        for name in ("edges_tail", "kernel_tail"):
            learner.weights[name].normal_(0, 0.05, generator=torch.Generator().manual_seed(0))
        trained = edges._on_tensors(problem).advanced(learner.networks).numpy()
    edges.export(learner.weights, tmp_path / "edges.npz")
    model = Model(tmp_path / "edges.npz", "edges")
    exported = problem.advanced(lambda n, x: model.run(f"graph_{n}", n, 0, {"features": x})[0])
    fitted = problem.edges.fit(problem.frame, problem.kernel, problem.noise)
    np.testing.assert_allclose(plain, fitted / fitted.sum(), atol=1e-5)
    np.testing.assert_allclose(exported, trained, atol=2e-4)
    assert np.abs(trained - plain).max() > 2e-3


def test_the_command_moves_both_networks(tmp_path):
    np.save(tmp_path / "sharp.npy", PICTURE[..., 0])
    with pytest.raises(SystemExit, match="0"):
        main(["train", "edges", str(tmp_path), "--steps", "3", "-o", str(tmp_path / "e.npz")])
    weights = Model(tmp_path / "e.npz", "edges").weights
    assert weights["edges_tail"].any()
    assert weights["kernel_tail"].any()
