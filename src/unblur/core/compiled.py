"""The one way in which inner loops are compiled."""

import numba

# Reassociation lets sums vectorize. NaN and infinity keep their meaning, so a solve notices them.
compiled = numba.njit(
    cache=True,
    nogil=True,
    error_model="numpy",
    fastmath={"reassoc", "contract", "nsz", "arcp"},
)
