"""Pictures and kernels to and from disk, with their metadata."""

from unblur.files.formats import find_pictures
from unblur.files.kernels import read_kernel, write_kernel
from unblur.files.picture import Picture
from unblur.files.reading import read
from unblur.files.writing import LossWarning, write

__all__ = [
    "LossWarning",
    "Picture",
    "find_pictures",
    "read",
    "read_kernel",
    "write",
    "write_kernel",
]
