import numpy as np
import pytest
import tensorflow as tf

from headhunter_tf.modeling.layers.activation import apply_activation


@pytest.mark.parametrize("name", ["gelu", "gelu_tanh", "relu"])
def test_training_variant_has_same_values_and_gradient(name):
    values = tf.linspace(-9.0, 9.0, 181)
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(values)
        actual, expected = (apply_activation(name, values, training) for training in (True, False))
    np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_allclose(*(tape.gradient(output, values, values) for output in (actual, expected)), atol=1e-4)
