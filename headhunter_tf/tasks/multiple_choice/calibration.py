"""Temperature scaling (Guo et al. 2017)."""

import numpy as np
from scipy import optimize, special

_TEMPERATURE_BOUNDS = (0.25, 16)


def fit_temperature(scores: np.ndarray, option_mask: np.ndarray, answers: np.ndarray) -> float:
    """Returns the divisor of `scores` `[B, O]` that minimizes the cross-entropy of `answers` `[B]`."""
    # Label smoothing as in Platt scaling, so that a small dev set without errors does not imply certainty.
    smoothing = 1 / (len(answers) + 2)
    targets = option_mask * smoothing / (option_mask.sum(axis=1, keepdims=True) - 1)
    targets[np.arange(len(answers)), answers] = 1 - smoothing

    def compute_loss(temperature: float) -> float:
        return -(targets * special.log_softmax(scores.astype(float) / temperature, axis=1)).sum()

    return float(optimize.minimize_scalar(compute_loss, bounds=_TEMPERATURE_BOUNDS, method="bounded").x)
