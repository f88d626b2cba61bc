"""Dense matrices and exact posteriors, built from the definitions and without the package."""

from itertools import product

import numpy as np
from scipy import signal


def matrix_of(function, shape):
    """The matrix of a linear function of planes with this shape."""
    units = np.eye(np.prod(shape)).reshape(-1, *shape)
    return np.stack([np.ravel(function(unit)) for unit in units], axis=1)


def blur_matrix(blur, scene_shape):
    weights = [1.0] if blur.weights is None else blur.weights

    def forward(scene):
        pairs = zip(blur.kernels, weights, strict=True)
        return sum(w * signal.convolve2d(scene, k, "valid") for k, w in pairs)

    return matrix_of(forward, scene_shape)


def filter_matrix(filters, scene_shape):
    return matrix_of(lambda x: [signal.correlate2d(x, f, "valid") for f in filters], scene_shape)


def zero_sum_filters(rng, *shape):
    filters = rng.standard_normal(shape)
    return (filters - filters.mean((1, 2), keepdims=True)).astype(np.float32)


def prior_components(prior, scene_shape):
    """The prior as a mixture: log(Π weight·√precision) and the precision matrix, for every z."""
    filters = filter_matrix(prior.filters, scene_shape)
    expert = np.repeat(np.arange(len(prior.filters)), len(filters) // len(prior.filters))
    scales = np.array(list(product(range(len(prior.precisions)), repeat=len(filters))))
    precisions = prior.precisions[scales].astype(float)
    heights = np.log(prior.mixtures[expert, scales] * np.sqrt(precisions)).sum(1)
    matrices = np.einsum("ci,zc,cj->zij", filters, precisions, filters)
    return heights, matrices + prior.ridge * np.eye(filters.shape[1])


def exact_posterior(prior, blur, frame, weights, noises, log_noise_prior):
    """The scene's mean and variance and the noise's mean, summed over every z and given noise."""
    scene_shape = np.add(frame.shape, blur.kernels.shape[1:]) - 1
    heights, matrices = prior_components(prior, scene_shape)
    k, y, r = blur_matrix(blur, scene_shape), frame.ravel(), weights.ravel()
    precisions = np.asarray(noises)[:, None] ** -2.0
    covariances = np.linalg.inv(matrices + precisions[..., None, None] * (k.T * r @ k))
    sides = precisions * (k.T @ (r * y))
    means = np.einsum("szij,sj->szi", covariances, sides)
    logs = heights + np.reshape(log_noise_prior, (-1, 1))
    logs += 0.5 * (np.linalg.slogdet(covariances)[1] + np.einsum("szi,si->sz", means, sides))
    logs += 0.5 * (np.count_nonzero(r) * np.log(precisions) - precisions * (r @ y**2))
    odds = np.exp(logs - logs.max())
    odds /= odds.sum()
    mean = np.einsum("sz,szi->i", odds, means)
    second = np.einsum("sz,szi->i", odds, means**2 + np.einsum("szii->szi", covariances))
    return mean.reshape(scene_shape), (second - mean**2).reshape(scene_shape), odds.sum(1) @ noises
