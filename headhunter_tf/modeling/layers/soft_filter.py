"""The paper's soft filter: attention pooling over an option's facts."""

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.modeling.weights import create_dense_layer


class SoftFilter(tf_keras.layers.Layer):
    """Masked facts get a weight of exactly zero, so padding K never changes a score."""

    def __init__(self, size: int) -> None:
        super().__init__(name="soft_filter", dtype="float32")
        self.hidden = create_dense_layer("soft_filter/features", size, size // 4)
        self.relevance = create_dense_layer("soft_filter/relevance", size // 4, 1, bias=False)

    def call(self, facts: tf.Tensor, fact_mask: tf.Tensor, bias: tf.Tensor | float = 0.0) -> tuple[tf.Tensor, ...]:
        """Pools `facts` `[N, K, H]` to `[N, H]`, and returns the weights `[N, K]` too. `bias` adds to the logits."""
        logits = self.relevance(tf.tanh(self.hidden(tf.reshape(facts, [-1, facts.shape[-1]]))))
        weights = tf.nn.softmax(tf.where(fact_mask, tf.reshape(logits, tf.shape(fact_mask)) + bias, MASK_VALUE))
        return tf.reduce_sum(weights[..., None] * facts, axis=1), weights
