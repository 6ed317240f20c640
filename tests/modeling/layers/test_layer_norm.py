import numpy as np
import tensorflow as tf

from headhunter_tf.modeling.layers.layer_norm import LayerNorm


def test_custom_gradient_matches_autodiff():
    values, upstream = (tf.random.stateless_normal([5, 8], [seed, 0]) for seed in range(2))
    with tf.GradientTape(persistent=True) as tape:
        tape.watch(values)
        actual = LayerNorm(8, 1e-5, "norm")(values)
        mean, variance = tf.nn.moments(values, -1, keepdims=True)
        expected = (values - mean) / tf.sqrt(variance + 1e-5)
    np.testing.assert_allclose(*(tape.gradient(output, values, upstream) for output in (actual, expected)), atol=1e-5)
