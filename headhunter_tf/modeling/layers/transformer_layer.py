"""A post-norm Transformer encoder layer on packed tokens."""

import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.layers.activation import apply_activation
from headhunter_tf.modeling.layers.attention import compute_attention
from headhunter_tf.modeling.layers.dropout import apply_dropout
from headhunter_tf.modeling.layers.layer_norm import LayerNorm
from headhunter_tf.modeling.packing import AttentionPattern
from headhunter_tf.modeling.weights import create_dense_layer


class TransformerLayer(tf_keras.layers.Layer):
    """Matrix multiplications use the precision of `policy`; the residual stream and the softmax stay in float32."""

    def __init__(self, config: EncoderConfig, policy: str, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self.config = config
        size = config.hidden_size
        self.query = create_dense_layer(f"{name}/query", size, size, policy)
        self.key_value = create_dense_layer(f"{name}/key_value", size, 2 * size, policy)
        self.attention_output = create_dense_layer(f"{name}/attention_output", size, size, policy)
        self.attention_norm = LayerNorm(size, config.norm_epsilon, f"{name}/attention_norm")
        self.intermediate = create_dense_layer(f"{name}/expand", size, config.intermediate_size, policy)
        self.feed_forward_output = create_dense_layer(f"{name}/contract", config.intermediate_size, size, policy)
        self.output_norm = LayerNorm(size, config.norm_epsilon, f"{name}/output_norm")

    def call(self, hidden: tf.Tensor, pattern: AttentionPattern, seed: tf.Tensor | None, depth: int) -> tf.Tensor:
        """Maps `hidden` `[T, H]` to the next hidden states of the pattern's query tokens: `[A, H]`."""
        config, head_size = self.config, self.config.hidden_size // self.config.head_count
        residual = hidden if pattern.query_tokens is None else tf.gather(hidden, pattern.query_tokens)
        key_value = tf.reshape(self.key_value(hidden), [-1, 2, config.head_count, head_size])
        # Each matmul uses every core, so concurrent ones are slower. The dependency is on the reshape, because one on
        # the matmul would prevent fusing its bias.
        with tf.control_dependencies([key_value]):
            query = tf.reshape(self.query(residual) * head_size**-0.5, [-1, config.head_count, head_size])
        attended = self.attention_output(compute_attention(query, key_value, pattern)[0])
        attended = apply_dropout(attended, config.dropout, seed, 2 * depth + 1)
        hidden = self.attention_norm(residual + tf.cast(attended, tf.float32))
        activations = apply_activation(config.activation, self.intermediate(hidden), training=seed is not None)
        update = apply_dropout(self.feed_forward_output(activations), config.dropout, seed, 2 * depth + 2)
        return self.output_norm(hidden + tf.cast(update, tf.float32))
