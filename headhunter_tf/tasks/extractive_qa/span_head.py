"""The start and end classifiers of both readers. Column 0 means no answer, and column 1 + i is passage token i."""

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.packing import MASK_VALUE
from headhunter_tf.modeling.weights import create_dense_layer


class SpanHead(tf_keras.layers.Layer):
    def __init__(self, size: int) -> None:
        super().__init__(name="head", dtype="float32")
        self.start = create_dense_layer("head/start", size, 1, bias=False)
        self.end = create_dense_layer("head/end", size, 1, bias=False)

    def call(
        self, start_states: tf.Tensor, end_states: tf.Tensor, null_state: tf.Tensor, token_mask: tf.Tensor
    ) -> tf.Tensor:
        """Maps token states `[R, L, H]` and the no-answer `null_state` `[R, H]` to log probabilities `[R, 2, 1+L]`."""
        logits = [
            tf.concat([dense(null_state), tf.squeeze(dense(states), 2)], axis=1)
            for dense, states in [(self.start, start_states), (self.end, end_states)]
        ]
        return normalize_span_logits(tf.stack(logits, axis=1), token_mask)


def normalize_span_logits(logits: tf.Tensor, token_mask: tf.Tensor) -> tf.Tensor:
    """Converts `logits` `[R, 2, 1+L]` to log probabilities over no answer and the tokens of `token_mask` `[R, L]`."""
    column_mask = tf.concat([tf.ones_like(token_mask[:, :1]), token_mask], axis=1)
    return tf.nn.log_softmax(tf.where(column_mask[:, None], logits, MASK_VALUE))


def compute_span_losses(log_probabilities: tf.Tensor, labels: tf.Tensor) -> tf.Tensor:
    """Returns the cross-entropy `[R]` with the columns `labels` `[R, 2]`, summed over start and end."""
    return -tf.reduce_sum(tf.one_hot(labels, tf.shape(log_probabilities)[2]) * log_probabilities, axis=[1, 2])


def decode_spans(log_probabilities: tf.Tensor, max_length: int) -> tf.Tensor:
    """Returns `[R, 4]`: the most probable span's first and last token, its log probability, and that of no answer."""
    starts, ends = tf.unstack(log_probabilities[:, :, 1:], num=2, axis=1)
    row_count, length = tf.shape(starts)[0], tf.shape(starts)[1]
    ends = tf.pad(ends, [[0, 0], [0, max_length - 1]], constant_values=2 * MASK_VALUE)
    scores = starts[..., None] + tf.gather(ends, tf.range(length)[:, None] + tf.range(max_length), axis=1)
    scores = tf.reshape(scores, [row_count, length * max_length])
    best = tf.argmax(scores, axis=1, output_type=tf.int32)
    first, last = (tf.cast(best // max_length + offset, tf.float32) for offset in (0, best % max_length))
    return tf.stack([first, last, tf.reduce_max(scores, 1), tf.reduce_sum(log_probabilities[:, :, 0], 1)], axis=1)
