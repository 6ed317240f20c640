"""The paper's interceptor: self-attention among an option's facts."""

import tensorflow as tf
import tf_keras


class Interceptor(tf_keras.layers.Layer):
    def __init__(self, size: int, head_count: int, residual: bool) -> None:
        super().__init__(name="interceptor", dtype="float32")
        self._residual = residual
        self.attention = tf_keras.layers.MultiHeadAttention(
            head_count, max(size // head_count, 1), kernel_initializer="zeros", dtype="float32", name="interceptor"
        )
        self.attention(*[tf.zeros([1, 1, size])] * 2)  # Creates the weights.

    def call(self, facts: tf.Tensor, fact_mask: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the new fact vectors `[N, K, H]`, and the contribution `[N, K, K]` of each input to each of them."""
        outputs, scores = self.attention(facts, facts, attention_mask=fact_mask[:, None], return_attention_scores=True)
        contributions = tf.reduce_mean(scores, axis=1)
        if self._residual:
            return facts + outputs, (tf.eye(tf.shape(facts)[1]) + contributions) / 2
        return outputs, contributions
