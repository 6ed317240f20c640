"""BiDAF's passage-to-question and question-to-passage attention."""

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.packing import MASK_VALUE


class AttentionFlow(tf_keras.layers.Layer):
    def __init__(self, size: int) -> None:
        super().__init__(name="attention", dtype="float32")
        self.similarity = self.add_weight("attention/similarity", [3, size], initializer="zeros")

    def call(
        self, passage: tf.Tensor, question: tf.Tensor, passage_mask: tf.Tensor, question_mask: tf.Tensor
    ) -> tf.Tensor:
        """Maps `passage` `[R, L, H]` and `question` `[R, Q, H]` to `[R, L, 4 * H]`."""
        passage_weight, question_weight, product_weight = tf.unstack(self.similarity)
        # The paper's w . [p; q; p * q], factored so that the element-wise operations run on the shorter sequence.
        bias = tf.where(question_mask, tf.reduce_sum(question * question_weight, axis=2), MASK_VALUE)[:, None]
        scores = tf.matmul(passage, question * product_weight + passage_weight, transpose_b=True) + bias  # [R, L, Q]
        attended = tf.nn.softmax(scores) @ question
        salience = tf.nn.softmax(tf.where(passage_mask, tf.reduce_max(scores, axis=2), 2 * MASK_VALUE))
        return tf.concat([passage, attended, passage * attended, passage * (salience[:, None] @ passage)], axis=2)
