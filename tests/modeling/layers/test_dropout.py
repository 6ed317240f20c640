import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.modeling.layers.dropout import apply_dropout


def sample_mask(step=0, seed_offset=0):
    return apply_dropout(tf.ones([999, 101]), 0.1, tf.constant([7, step]), seed_offset).numpy()


def test_dropout_has_configured_rate_and_preserves_mean():
    assert (sample_mask() == 0).mean() == pytest.approx(0.1, abs=0.005)
    assert sample_mask().mean() == pytest.approx(1, abs=0.005)


def test_mask_is_determined_by_seed_and_offset():
    np.testing.assert_array_equal(sample_mask(), sample_mask())
    assert (sample_mask() != sample_mask(step=1)).mean() > 0.15
    assert (sample_mask() != sample_mask(seed_offset=1)).mean() > 0.15
