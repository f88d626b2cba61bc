"""Blur in part of a picture: which pixels, by which kernels, and what lay beneath."""
