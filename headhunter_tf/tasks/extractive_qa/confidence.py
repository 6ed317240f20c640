"""The confidence of a reader's answer and the abstention threshold, both fitted to the dev set."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np
import tensorflow as tf

_MIN_LOG_PROBABILITY = -30.0  # Clipping keeps one outlier from dominating the fit.
_PRIOR_MEAN = np.array([0.5, 0.0, 1.0])  # With a small dev set, the confidence depends on the span's probability alone.


class ConfidenceModel(NamedTuple):
    """A logistic regression from `BestSpans.log_probabilities` to the answer's expected F1, from 0 to 1.

    The reader's own no-answer probability is miscalibrated: the share of unanswerable questions differs in real use.
    """

    span_weight: float
    null_weight: float
    bias: float

    def __call__(self, log_probabilities: tf.Tensor) -> tf.Tensor:
        span, null = tf.unstack(tf.maximum(log_probabilities, _MIN_LOG_PROBABILITY), num=2, axis=1)
        return tf.sigmoid(self.span_weight * span + self.null_weight * null + self.bias)

    def to_json(self) -> dict[str, float]:
        return {"span_weight": self.span_weight, "nothing_weight": self.null_weight, "bias": self.bias}

    @classmethod
    def from_json(cls, metrics: Mapping[str, float]) -> "ConfidenceModel":
        return cls(metrics["span_weight"], metrics["nothing_weight"], metrics["bias"])


PRETRAINED_CONFIDENCE_MODEL = ConfidenceModel(0.4, -0.4, -0.3)
"""For a checkpoint: a function of the margin between the span and no answer, fitted to the default reader."""
PRETRAINED_THRESHOLD = 1 / (1 + math.exp(-PRETRAINED_CONFIDENCE_MODEL.bias))
"""The confidence at a margin of 0, below which transformers abstains too."""


def fit_confidence_model(log_probabilities: np.ndarray, f1: np.ndarray) -> ConfidenceModel:
    """Minimises the cross-entropy with `f1` `[B]`, under a unit-variance Gaussian prior on the weights."""
    from scipy import optimize, special

    features = np.column_stack([np.maximum(log_probabilities, _MIN_LOG_PROBABILITY), np.ones(len(f1))])

    def compute_loss_and_gradient(weights: np.ndarray) -> tuple[float, np.ndarray]:
        logits, deviation = features @ weights, weights - _PRIOR_MEAN
        loss = np.sum(np.logaddexp(0, logits) - f1 * logits) + deviation @ deviation / 2
        return loss, features.T @ (special.expit(logits) - f1) + deviation

    return ConfidenceModel(*optimize.minimize(compute_loss_and_gradient, _PRIOR_MEAN, jac=True, tol=1e-9).x.tolist())


def find_best_threshold(confidences: np.ndarray, gains: np.ndarray) -> float:
    """Returns the lowest threshold that maximises the summed `gains` (F1 of answering minus F1 of abstaining).

    The candidates are 0, 1 and the midpoints between consecutive `confidences`.
    """
    levels, level_indices = np.unique(confidences, return_inverse=True)
    total_gains = np.append(np.cumsum(np.bincount(level_indices, gains)[::-1])[::-1], 0)
    return float(np.concatenate([[0], (levels[:-1] + levels[1:]) / 2, [1]])[total_gains.argmax()])
