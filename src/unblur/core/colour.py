"""Mixtures of red, green and blue."""

import numpy as np

LUMA = np.array([0.299, 0.587, 0.114], np.float32)
"""Their shares in brightness as the eye sees it (ITU-R BT.601)."""

OPPONENT_64 = np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[3], [2], [6]])
OPPONENT = OPPONENT_64.astype(np.float32)
"""Rows: brightness and two colour differences. It is orthonormal, so white noise stays white."""
