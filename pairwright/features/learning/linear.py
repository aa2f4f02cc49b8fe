"""Logistic regression with soft labels, named classes, offsets and weights of a fixed sign."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from pairwright.features.comparing.terms import Array
from pairwright.matchers.calibration import probabilities_of


def fit_linear(
    inputs: Any,
    targets: Array,
    weights: Array,
    penalty: Array | float,
    *,
    offsets: Array | float = 0,
    prior: Array | float = 0,
) -> Array:
    """A row of coefficients for each input, dense or sparse. The L2 penalty pulls them towards `prior`."""
    shape = (inputs.shape[1], targets.shape[1])
    transposed = inputs.T

    def loss(flat: Array) -> tuple[float, Array]:
        change = flat.reshape(shape)
        logits = inputs @ (change + prior) + offsets
        total = np.logaddexp(0, logits[:, 0]) if shape[1] == 1 else np.logaddexp.reduce(logits, axis=1)
        value = weights @ (total - (targets * logits).sum(axis=1)) + (penalty * change**2).sum() / 2
        gradient = transposed @ (weights[:, None] * (probabilities_of(logits) - targets)) + penalty * change
        return value, gradient.ravel()

    start = np.zeros(shape).ravel()
    if start.size:
        start = minimize(loss, start, jac=True, method="L-BFGS-B", options={"maxiter": 100, "ftol": 1e-5}).x
    return start.reshape(shape) + prior
