import json

import numpy as np
import pytest

from unblur.bayes.prior import load_prior

# A file of format version 1, which every later release must open.
VERSION_1 = {
    "format": "unblur prior",
    "version": 1,
    "filters": [[[-1, 1], [0, 0]], [[-1, 0], [1, 0]]],
    "mixtures": [[0.25, 0.75], [0.5, 0.5]],
    "precisions": [2, 300],
    "tempering": 1.5,
    "spread": 0.5,
    "noise_spread": 0.75,
    "chroma": 0.25,
    "grain": 0.005,
    "ridge": 0.001,
}


def test_version_1_opens_whole_and_is_written_back(tmp_path):
    path = tmp_path / "prior.json"
    path.write_text(json.dumps(VERSION_1))
    assert json.loads(load_prior(path).to_json()) == VERSION_1


@pytest.mark.parametrize(("name", "shape"), [("foe", (8, 3, 3)), ("pairwise", (2, 2, 2))])
def test_the_shipped_priors_load(name, shape):
    prior = load_prior(name)
    assert prior.filters.shape == shape
    np.testing.assert_allclose(prior.mixtures.sum(1), 1, atol=1e-6)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"version": 2}, "format version 2"),
        ({"format": "kernel"}, "did not write it"),
        ({"precisions": [300, 2]}, "must rise"),
        ({"mixtures": [[0.5, 0.5]]}, "one row"),
        ({"spread": float("nan")}, "positive"),
        ({"filters": [[[1, 1], [0, 0]]] * 2}, "sum to zero"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(tmp_path, change, cause):
    path = tmp_path / "prior.json"
    path.write_text(json.dumps(VERSION_1 | change))
    with pytest.raises(ValueError, match=cause):
        load_prior(path)


def test_something_else_is_refused(tmp_path):
    (tmp_path / "photo.png").write_bytes(b"\x89PNG\r\n\x1a\n\xff")
    with pytest.raises(ValueError, match=r"cannot use .* did not write it"):
        load_prior(tmp_path / "photo.png")
    with pytest.raises(ValueError, match="is no file"):
        load_prior("fo")
