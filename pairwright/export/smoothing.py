"""Smoothing, as in SmoothQuant (Xiao et al. 2023): outlying channels are scaled down, and their weights up.

In a BERT a few channels are tens of times larger than the rest. Rounded to one scale with those, the others
keep only two or three bits.
"""

import numpy as np
from numpy.typing import NDArray

Matrix = NDArray[np.float32]

ACTIVATION_LEVELS = 127
WEIGHT_LEVELS = 63
"""Without VNNI, a CPU's sums overflow on weights of eight full bits. The file must run on any CPU."""

_STRENGTHS = (0.3, 0.4, 0.5, 0.6, 0.7)
_WORTH_A_PASS = 0.8
"""Smoothing takes one more pass over the activations, so it must leave at most this share of the error."""


def smoothing_factors(activations: Matrix, weights: Matrix) -> Matrix | None:
    """What to divide each channel by in `activations @ weights`, or None where that gains little."""
    peaks, weight_peaks = _floored(np.abs(activations).max(axis=0)), _floored(np.abs(weights).max(axis=1))
    tried: list[Matrix] = [peaks**strength / weight_peaks ** (1 - strength) for strength in _STRENGTHS]
    errors = [_rounding_error(activations / factors, weights * factors[:, None]) for factors in tried]
    if min(errors) >= _WORTH_A_PASS * _rounding_error(activations, weights):
        return None
    return tried[int(np.argmin(errors))]


def _floored(peaks: Matrix) -> Matrix:
    """A channel that is quiet on these texts may be loud on others, and must not become the outlier then."""
    floored: Matrix = np.maximum(peaks, max(float(np.median(peaks)) / 2, 1e-6))
    return floored


def _rounding_error(activations: Matrix, weights: Matrix) -> float:
    """In proportion to the expected squared error of a row of the product."""
    token_steps = np.abs(activations).max(axis=1) / ACTIVATION_LEVELS
    column_steps = np.abs(weights).max(axis=0) / WEIGHT_LEVELS
    of_activations = np.square(token_steps).mean() * np.square(weights).sum()
    # What the mean activation makes of the weights' error is constant, and goes into the bias.
    return float(of_activations + np.square(column_steps).sum() * activations.var(axis=0).sum())
