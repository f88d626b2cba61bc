"""Blur kernels of common shapes, or measured from points of light, to pass to `unblur.deblur`."""

from unblur.core.kernels import disk, gaussian, motion, shake
from unblur.tasks.point_source import from_point_source

__all__ = ["disk", "from_point_source", "gaussian", "motion", "shake"]
