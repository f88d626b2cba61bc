"""The kernel step, written once for NumPy arrays and for tensors in training."""

from unblur.blind.level import Sketch
from unblur.blind.networks import Networks
from unblur.blind.spectra import Array, Frame, power, slopes, total

_PROJECTIONS = 12
_RIDGE = 0.04
_FAINT = 0.05


def refit(sketch: Sketch, networks: Networks) -> tuple[Array, Array]:
    """A better kernel, and the network's view of the sharp picture.

    The first network corrects the sketch's edges and says how far to trust each. The kernel is the
    non-negative one that best turns those edges into the observed ones, and the second network
    mends it.
    """
    kernel, known = sketch.kernel, sketch.known
    frame = Frame(known.shape[-2:], known)
    xp = frame.xp
    tap = total(kernel**2)
    size = xp.sqrt((total(sketch.detail**2 * known) + 1) / (total(known) + 1))
    traits = [sketch.noise / (size * xp.sqrt(tap) + sketch.noise), xp.sqrt(tap), sketch.scale]
    both = xp.concat([sketch.detail, slopes(sketch.cartoon)], axis=2)
    found = networks.edges(both / size, known, traits)
    edges = sketch.salient + size * found[:, :, 1:3]
    trusted = edges * ((1 + xp.tanh(found[:, :, 3:])) * known)

    rows, columns = kernel.shape[-2:]
    misfit = sketch.observed - frame.planes(sketch.transfer * frame.spectrum(edges))
    weighted = misfit * sketch.weight
    pull = frame.spectrum(trusted).conj() * frame.spectrum(weighted)
    pull = frame.window(pull.sum(axis=(1, 2), keepdims=True), (rows, columns))
    energy = power(frame.spectrum(trusted * xp.sqrt(sketch.weight))).sum(axis=(1, 2), keepdims=True)
    overlap = frame.window(energy, (2 * rows - 1, 2 * columns - 1))
    evidence = overlap[..., rows - 1 : rows, columns - 1 : columns] + 1e-3
    fitted = nearest_non_negative(kernel, pull / evidence, overlap / evidence, _RIDGE)

    doubt = xp.sqrt(total(weighted * misfit) / (total(known) + 1) / evidence + 1e-12)
    planes = xp.concat([fitted, kernel, pull / evidence], axis=2) / tap
    change = networks.kernel(planes, [xp.tanh(10 * doubt / tap), *traits[1:]])
    faint = _FAINT * xp.max(fitted, axis=(-2, -1), keepdims=True) + 1e-9
    mended = fitted**3 / (fitted**2 + faint**2) + tap * (change - 0.02)
    # The old kernel stays if nothing else does.
    mended = mended * (mended > 0) + 1e-6 * kernel
    return mended / total(mended), sketch.cartoon + size * found[:, :, :1]


def nearest_non_negative(
    kernel: Array, pull: Array, overlap: Array, ridge: float, steps: int = _PROJECTIONS
) -> Array:
    """The k = kernel + d ≥ 0 that minimises ½ dᵀ(overlap ∗ d) − pullᵀd + ½ ridge·‖k‖².

    The normal equations are a convolution on the kernel's own small frame, so a step of
    accelerated projection costs the same whatever the picture's size.
    """
    frame = Frame(overlap.shape[-2:], kernel)
    rows, columns = kernel.shape[-2:]
    curvature = frame.transfer(overlap).real + ridge
    rate = 1 / frame.xp.max(abs(curvature), axis=(-2, -1), keepdims=True)
    curvature, pull = rate * curvature, rate * (pull - ridge * kernel)
    current = ahead = kernel
    for step in range(steps):
        push = frame.planes(curvature * frame.spectrum(ahead - kernel))[..., :rows, :columns]
        moved = ahead + pull - push
        moved = moved * (moved > 0)
        current, ahead = moved, moved + step / (step + 3) * (moved - current)
    return current
