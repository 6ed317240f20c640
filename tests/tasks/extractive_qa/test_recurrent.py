import numpy as np
import pytest
import tensorflow as tf
import tf_keras

from headhunter_tf.tasks.extractive_qa.recurrent import BidirectionalRnn


@pytest.mark.parametrize(
    ("cell_type", "keras_gate_order"), [("lstm", np.r_[0:6, 12:18, 6:12, 18:24]), ("gru", np.r_[12:18, 6:12, 0:6])]
)
def test_outputs_and_gradients_match_keras(cell_type, keras_gate_order):
    rng = np.random.default_rng(0)
    inputs, mask = tf.constant(rng.normal(size=[3, 5, 4]), tf.float32), tf.sequence_mask([5, 2, 3])
    layer = BidirectionalRnn("rnn", cell_type, 4, 6)
    for variable in layer.weights:
        variable.assign(rng.normal(0, 0.5, variable.shape))
    reference = tf_keras.layers.Bidirectional(getattr(tf_keras.layers, cell_type.upper())(6, return_sequences=True))
    reference.build(inputs.shape)
    directions = reference.forward_layer, reference.backward_layer
    kernels, biases = (weight[..., keras_gate_order] for weight in layer.get_weights())
    for direction, kernel, bias in zip(directions, kernels, biases, strict=True):
        # Keras's GRU has a second, recurrent bias.
        direction.set_weights([kernel[:4], kernel[4:], bias if cell_type == "lstm" else np.stack([bias, 0 * bias])])

    with tf.GradientTape(persistent=True) as tape:
        tape.watch(inputs)
        actual, expected = layer(inputs, mask)[mask], reference(inputs, mask=mask)[mask]
        loss, reference_loss = tf.reduce_sum(actual**2), tf.reduce_sum(expected**2)

    np.testing.assert_allclose(actual, expected, atol=1e-5)
    np.testing.assert_allclose(tape.gradient(loss, inputs), tape.gradient(reference_loss, inputs), atol=1e-4)
    gradients = (gradient.numpy()[..., keras_gate_order] for gradient in tape.gradient(loss, layer.weights))
    for direction, kernel_gradient, bias_gradient in zip(directions, *gradients, strict=True):
        *expected_kernel_gradients, expected_bias_gradient = tape.gradient(reference_loss, direction.weights)
        np.testing.assert_allclose(kernel_gradient, np.vstack(expected_kernel_gradients), atol=1e-4)
        np.testing.assert_allclose(bias_gradient, np.atleast_2d(expected_bias_gradient)[0], atol=1e-4)
