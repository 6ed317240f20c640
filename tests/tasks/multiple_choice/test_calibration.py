import numpy as np
import pytest

from headhunter_tf.tasks.multiple_choice.calibration import fit_temperature


def test_temperature_recovers_scale_of_overconfident_scores():
    rng = np.random.default_rng(0)
    scores = rng.normal(size=(5000, 4))
    answers = np.argmax(scores + rng.gumbel(size=scores.shape), axis=1)
    assert fit_temperature(3 * scores, np.ones_like(scores, bool), answers) == pytest.approx(3, rel=0.1)
