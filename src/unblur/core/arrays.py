"""Names for the array types that signatures use."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Array = Any
"""A NumPy array or, in training, a tensor."""
Mask = NDArray[np.bool_]
Shape = tuple[int, ...]
