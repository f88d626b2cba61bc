"""TIFF in all its kinds, through tifffile: integer, float, multi-page, ImageJ and OME."""

from unblur.files.tiff.reading import read_tiff
from unblur.files.tiff.writing import write_tiff

__all__ = ["read_tiff", "write_tiff"]
