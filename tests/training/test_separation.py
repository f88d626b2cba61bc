"""Learning the corrections of layer separation."""

import numpy as np
import pytest
from library_scenes import discs
from PIL import Image

from unblur.bayes.corrections import load_corrections, to_json
from unblur.bayes.layers import Division
from unblur.bayes.ownership import LINKS
from unblur.cli import main
from unblur.core.filters import respond
from unblur.training import separation

PICTURES = [discs((64, 80), seed).astype(np.float32) for seed in range(4)]


def test_the_division_minimises_both_layers_energies():
    rng = np.random.default_rng(0)
    weights, half = rng.uniform(1, 50, (2, 4, 5, 7)).astype("f4"), rng.random((7, 9), "f4")
    ridge = rng.uniform(0.1, 1, half.shape).astype("f4")
    system = Division(weights, ridge)
    found = system.solve(system.contest.apply(half, 0.3 * ridge), 0 * half, 1e-6)
    links = np.array([respond(LINKS, unit).ravel() for unit in np.eye(63).reshape(-1, 7, 9)]).T
    one, two = np.sqrt(weights).reshape(2, -1, 1) * links
    pull, half = np.diag(np.sqrt(ridge).ravel()), half.ravel()
    targets = np.concatenate([-one @ half, two @ half, 0.3 * pull @ half])
    exact = np.linalg.lstsq(np.vstack([one, two, pull]), targets)[0]
    np.testing.assert_allclose(found.ravel(), exact, atol=1e-4)


@pytest.mark.parametrize("name", ["links", "pixels", "output", "ridge"])
def test_the_gradient_agrees_with_finite_differences(name):
    rng = np.random.default_rng(1)
    case = separation.example(*separation.begin(PICTURES, 40, rng))
    correction = separation.first_correction(rng)
    correction.output[:] = rng.normal(0, 0.2, len(correction.output))
    slope = getattr(separation.gain_and_slope(correction, case, 1e-5)[1], name)
    step = 0.01 * slope / np.linalg.norm(slope)
    moved = (correction._replace(**{name: getattr(correction, name) + s}) for s in (step, -step))
    above, below = (separation.gain_and_slope(each, case, 1e-5)[0] for each in moved)
    assert (above - below) / 2 == pytest.approx(np.sum(slope * step), rel=0.03)


def test_training_raises_the_gain_and_its_file_reads_back(tmp_path):
    case = separation.example(*separation.begin(PICTURES, 40, np.random.default_rng(2)))
    learned = separation.train(PICTURES, 1, 1, 40, 40, np.random.default_rng(2), print)
    (tmp_path / "layers.json").write_text(to_json(learned))
    (stored,) = load_corrections(tmp_path / "layers.json")
    untrained = separation.first_correction(np.random.default_rng(0))
    before, after = (separation.gain_and_slope(each, case)[0] for each in (untrained, stored))
    assert after > before + 0.3


def test_the_command_writes_corrections_that_load(tmp_path, monkeypatch):
    monkeypatch.setattr(separation, "_STEPS", 2)
    Image.fromarray(np.uint8(255 * PICTURES[0].clip(0, 1))).save(tmp_path / "picture.png")
    output = tmp_path / "out" / "layers.json"
    with pytest.raises(SystemExit) as stop:
        main(["train", "layers", str(tmp_path), "--mixtures", "1", "-o", str(output)])
    assert stop.value.code == 0
    assert len(load_corrections(output)) == len(load_corrections())
