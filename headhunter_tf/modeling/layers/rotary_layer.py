"""A pre-norm Transformer encoder layer with rotary positions, a gated feed-forward layer and no biases."""

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.layers.activation import apply_activation
from headhunter_tf.modeling.layers.attention import compute_attention
from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.layers.layer_norm import LayerNorm
from headhunter_tf.modeling.packing import MASK_VALUE, AttentionPattern
from headhunter_tf.modeling.weights import create_dense_layer


class RotaryTransformerLayer(tf_keras.layers.Layer):
    """Matrix multiplications use the precision of `policy`; the rest stays in float32."""

    def __init__(self, config: EncoderConfig, policy: str, name: str, is_first: bool) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.config = config
        size, width, epsilon = config.hidden_size, config.intermediate_size, config.norm_epsilon
        # The embeddings are already normalized.
        self.attention_norm = tf.identity if is_first else LayerNorm(size, epsilon, f"{name}/attention_norm", False)
        self.query_key_value = create_dense_layer(f"{name}/query_key_value", size, 3 * size, policy, bias=False)
        self.attention_output = create_dense_layer(f"{name}/attention_output", size, size, policy, bias=False)
        self.feed_forward_norm = LayerNorm(size, epsilon, f"{name}/feed_forward_norm", bias=False)
        self.intermediate = create_dense_layer(f"{name}/expand", size, 2 * width, policy, bias=False)
        self.feed_forward_output = create_dense_layer(f"{name}/contract", width, size, policy, bias=False)

    def call(
        self, hidden: tf.Tensor, pattern: AttentionPattern, seed: tf.Tensor | None, depth: int, positions: tf.Tensor
    ) -> tf.Tensor:
        """Maps `hidden` `[T, H]` at `positions` `[T]` to the next hidden states of the pattern's queries: `[A, H]`."""
        config, head_size = self.config, self.config.hidden_size // self.config.head_count
        rotary = config.rotary_layers[depth]
        projections = self.query_key_value(self.attention_norm(hidden))
        query, key, value = tf.unstack(tf.reshape(projections, [-1, 3, config.head_count, head_size]), axis=1)
        query, key = (_rotate_vectors(vectors, positions, rotary.base) for vectors in (query, key))
        query_positions = positions
        if pattern.query_tokens is not None:
            hidden, query, query_positions = (tf.gather(x, pattern.query_tokens) for x in (hidden, query, positions))
        if rotary.max_distance is not None:
            query_positions = tf.gather(query_positions, pattern.query_rows)[:, None, :, None]  # [R, 1, Q, 1]
            distances = tf.abs(query_positions - tf.gather(positions, pattern.key_rows)[:, None, None])
            pattern = pattern._replace(bias=tf.where(distances > rotary.max_distance, MASK_VALUE, pattern.bias))
        context, _ = compute_attention(query * head_size**-0.5, tf.stack([key, value], axis=1), pattern)
        attended = apply_dropout(self.attention_output(context), config.dropout, seed, 2 * depth + 1)
        hidden += tf.cast(attended, tf.float32)
        inputs, gates = tf.split(self.intermediate(self.feed_forward_norm(hidden)), 2, axis=1)
        update = self.feed_forward_output(apply_activation(config.activation, inputs, seed is not None) * gates)
        return hidden + tf.cast(apply_dropout(update, config.dropout, seed, 2 * depth + 2), tf.float32)


def _rotate_vectors(vectors: tf.Tensor, positions: tf.Tensor, base: float) -> tf.Tensor:
    """Rotates components i and i + D/2 of `vectors` `[T, heads, D]` by the angle `position * base ** (-2i / D)`."""
    size = vectors.shape[2]
    angles = tf.cast(positions, tf.float32)[:, None, None] * (base ** -(np.arange(0, size, 2) / size)).astype("float32")
    cosine, sine = tf.cos(angles), tf.sin(angles)
    first, second = tf.split(tf.cast(vectors, tf.float32), 2, axis=2)
    return tf.cast(tf.concat([first * cosine - second * sine, second * cosine + first * sine], axis=2), vectors.dtype)
