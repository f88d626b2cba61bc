import numpy as np
from scipy import special, stats

from unblur.bayes.experts import drawn_precisions, expected_precisions, scale_counts

PRECISIONS = np.float32([0.1, 3, 200, 2e4])
MIXTURES = np.float32([[0.5, 0.3, 0.15, 0.05], [1e-6, 0.2, 0.3, 0.5]])
RESPONSES = np.tile(np.r_[0, np.geomspace(1e-4, 1e4, 60)], (2, 1, 1))
SQUARES = np.float32(RESPONSES**2)


def probabilities():
    logs = stats.norm.logpdf(RESPONSES[..., None], scale=PRECISIONS.astype(float) ** -0.5)
    return special.softmax(logs + np.log(MIXTURES)[:, None, None], axis=-1)


def test_expectations_follow_bayes_rule_far_into_the_tails():
    means = expected_precisions(SQUARES, MIXTURES, PRECISIONS)
    np.testing.assert_allclose(means, probabilities() @ PRECISIONS, rtol=1e-3)
    counts = scale_counts(SQUARES, MIXTURES, PRECISIONS)
    np.testing.assert_allclose(counts, probabilities().sum((1, 2)), rtol=1e-3)


def test_evenly_spread_uniforms_draw_each_scale_as_often_as_it_is_likely():
    count = 1000
    squares = np.repeat(SQUARES, count, axis=1)
    uniforms = np.zeros_like(squares) + np.float32((np.arange(count) + 0.5) / count)[:, None]
    drawn = drawn_precisions(squares, MIXTURES, PRECISIONS, uniforms)
    shares = (drawn[..., None] == PRECISIONS).mean(1, keepdims=True)
    np.testing.assert_allclose(shares, probabilities(), atol=1.1 / count)
