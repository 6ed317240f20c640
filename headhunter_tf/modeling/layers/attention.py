"""Multi-head attention between packed tokens."""

import tensorflow as tf

from headhunter_tf.modeling.packing import AttentionPattern


def compute_attention(query: tf.Tensor, key_value: tf.Tensor, pattern: AttentionPattern) -> tuple[tf.Tensor, tf.Tensor]:
    """Attends from `query` `[A, heads, D]` to `key_value` `[T, 2, heads, D]`, with a softmax in the bias's type.

    Returns the context `[A, heads * D]` and the attention weights `[R, heads, Q, L]`.
    """
    output_size = query.shape[1] * query.shape[2]
    query = tf.transpose(tf.gather(query, pattern.query_rows), [0, 2, 1, 3])  # [R, heads, Q, D]
    key, value = tf.unstack(tf.transpose(tf.gather(key_value, pattern.key_rows), [2, 0, 3, 1, 4]))  # [R, heads, L, D]
    weights = tf.nn.softmax(tf.cast(tf.matmul(query, key, transpose_b=True), pattern.bias.dtype) + pattern.bias)
    context = tf.transpose(tf.matmul(tf.cast(weights, value.dtype), value), [0, 2, 1, 3])
    return tf.gather(tf.reshape(context, [-1, output_size]), pattern.output_indices), weights
