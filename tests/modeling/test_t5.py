import numpy as np
import safetensors.numpy
import tensorflow as tf

from tests.support import CHECKPOINTS
from tests.tiny import compute_t5_logits, load_t5


def test_logits_match_pytorch():
    expected = safetensors.numpy.load_file(CHECKPOINTS / "t5" / "expected.safetensors")
    logits = compute_t5_logits(load_t5(), expected["ids"], expected["decoder_ids"])
    np.testing.assert_allclose(logits, expected["logits"], atol=2e-4)


def test_memory_bias_is_differentiable():
    model, ids = load_t5(), np.arange(3, 13, dtype=np.int32)[None]
    memory_bias = tf.zeros([1, 2, 10])
    with tf.GradientTape() as tape:
        tape.watch(memory_bias)
        logit = compute_t5_logits(model, ids, ids[:, :2], memory_bias)[0, 1, 5]
    bias_gradient, *weight_gradients = tape.gradient(logit, [memory_bias, *model.trainable_weights])
    assert np.all(bias_gradient.numpy()[0, 1] != 0)
    assert all(gradient is not None for gradient in weight_gradients)
