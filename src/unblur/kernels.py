"""Blur kernels of common shapes, to pass to `unblur.deblur`."""

from unblur.core.kernels import disk, gaussian, motion, shake

__all__ = ["disk", "gaussian", "motion", "shake"]
