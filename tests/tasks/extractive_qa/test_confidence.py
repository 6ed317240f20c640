import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.tasks.extractive_qa.confidence import ConfidenceModel, find_best_threshold, fit_confidence_model


def test_fit_recovers_generating_weights():
    log_probabilities = np.random.default_rng(0).uniform(-8, 0, [4000, 2]).astype(np.float32)
    expected = ConfidenceModel(0.8, -0.3, 0.5)
    f1 = expected(tf.constant(log_probabilities)).numpy()
    assert fit_confidence_model(log_probabilities, f1) == pytest.approx(expected, abs=0.05)


def test_json_uses_stored_metric_keys():
    model, stored = ConfidenceModel(0.8, -0.3, 0.5), {"span_weight": 0.8, "nothing_weight": -0.3, "bias": 0.5}
    assert model.to_json() == stored
    assert ConfidenceModel.from_json({"f1": 50.0, **stored}) == model


@pytest.mark.parametrize(
    ("gains", "expected"), [([1, -1, 0.5, -1], 0.5), ([1, 0, 0, 1], 0), ([-1, -1, 0.5, -1], 1), ([1, -1, 0.5, 1], 0.3)]
)
def test_threshold_maximises_total_gain(gains, expected):
    assert find_best_threshold(np.array([0.9, 0.2, 0.6, 0.4]), np.array(gains)) == pytest.approx(expected)
