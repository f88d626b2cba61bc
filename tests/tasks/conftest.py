import numpy as np
import pytest
from scipy import ndimage

from unblur.core.noise import Noise
from unblur.core.observation import Restoration
from unblur.tasks.methods import Method


@pytest.fixture
def reblur(monkeypatch):
    """Swap every method for one that applies the blur, so that its exact answer is known.

    The fixture is the list of (observation, noise) that it was called with.
    """
    calls = []

    def restore(self, observation, noise, rng, progress):
        calls.append((observation, noise))
        planes = []
        for plane, blur in zip(observation.pixels, observation.blurs, strict=True):
            each = np.array([ndimage.convolve(plane, k, mode="nearest") for k in blur.kernels])
            planes.append(each[0] if blur.weights is None else (each * blur.weights).sum(0))
        image = np.array(planes)
        progress(0.5)
        draws = image + rng.standard_normal((self.samples, *image.shape))
        return Restoration(image, noise or Noise(0.01), np.full_like(image, 0.25), draws)

    def measure_noise(self, patches, std):
        return Noise(std or float(np.mean([np.diff(patch.pixels).std() for patch in patches])))

    monkeypatch.setattr(Method, "restore", restore)
    monkeypatch.setattr(Method, "measure_noise", measure_noise)
    return calls
