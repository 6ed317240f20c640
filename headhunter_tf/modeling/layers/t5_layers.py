"""The pre-norm sublayers of T5, on packed tokens `[T, H]`. The residual stream stays in float32."""

import math

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.modeling.backbones.t5 import T5Config
from headhunter_tf.modeling.layers.attention import compute_attention
from headhunter_tf.modeling.packing import AttentionPattern
from headhunter_tf.modeling.weights import create_dense_layer


class RmsNorm(tf_keras.layers.Layer):
    """Normalizes in float32, and returns the compute type of `policy`."""

    def __init__(self, config: T5Config, policy: str, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self._epsilon, self._output_type = config.norm_epsilon, tf_keras.mixed_precision.Policy(policy).compute_dtype
        self.scale = self.add_weight(f"{name}/scale", [config.hidden_size], initializer="ones")

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        inverse_rms = tf.math.rsqrt(tf.reduce_mean(tf.square(hidden), axis=1, keepdims=True) + self._epsilon)
        return tf.cast(hidden * inverse_rms, self._output_type) * tf.cast(self.scale, self._output_type)


class RelativePositionBias(tf_keras.layers.Layer):
    def __init__(self, config: T5Config, bidirectional: bool, name: str) -> None:
        super().__init__(name=name, dtype="float32")
        self._max_distance = config.max_distance
        self.table = self.add_weight(name, [config.bucket_count, config.head_count], initializer="zeros")
        offsets = np.arange(-config.max_distance, config.max_distance + 1)  # Key position minus query position.
        count = config.bucket_count // 2 if bidirectional else config.bucket_count
        distances = np.abs(offsets) if bidirectional else np.maximum(-offsets, 0)
        # Half of the buckets hold one distance each, and the others grow logarithmically.
        exact = count // 2
        fractions = np.log(np.maximum(distances, 1).astype(np.float32) / exact) / math.log(config.max_distance / exact)
        buckets = np.minimum(exact + (fractions * (count - exact)).astype(int), count - 1)
        self._buckets = np.where(distances < exact, distances, buckets) + count * (bidirectional & (offsets > 0))

    def call(self, positions: tf.Tensor, mask: tf.Tensor, mask_value: float, dtype: str) -> tf.Tensor:
        """Returns the bias `[R, heads, L, L]` for `positions` `[R, L]`, with `mask_value` where `mask` is false."""
        offsets = tf.clip_by_value(positions[:, None] - positions[..., None], -self._max_distance, self._max_distance)
        table = tf.pad(tf.gather(self.table, self._buckets), [[0, 1], [0, 0]], constant_values=mask_value)
        indices = tf.where(mask, offsets + self._max_distance, len(self._buckets))
        return tf.transpose(tf.gather(tf.cast(table, dtype), indices), [0, 3, 1, 2])


class AttentionSublayer(tf_keras.layers.Layer):
    def __init__(self, config: T5Config, policy: str, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        self._head_shape = [config.head_count, config.head_size]
        size, inner_size = config.hidden_size, config.head_count * config.head_size
        self.norm = RmsNorm(config, policy, f"{name}/norm")
        self.query = create_dense_layer(f"{name}/query", size, inner_size, policy, bias=False)
        self.key_value = create_dense_layer(f"{name}/key_value", size, 2 * inner_size, policy, bias=False)
        self.projection = create_dense_layer(f"{name}/output", inner_size, size, policy, bias=False)

    def call(
        self, hidden: tf.Tensor, pattern: AttentionPattern, memory: tf.Tensor | None = None
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Attends to `memory`, or else to `hidden`. Returns the new hidden states and the attention weights."""
        inputs = self.norm(hidden)
        query = tf.reshape(self.query(inputs), [-1, *self._head_shape])
        # Each matmul uses every core. Without this order, all layers would also project `memory` at once.
        with tf.control_dependencies([query]):
            key_value = self.key_value(tf.identity(inputs if memory is None else memory))
        context, weights = compute_attention(query, tf.reshape(key_value, [-1, 2, *self._head_shape]), pattern)
        return hidden + tf.cast(self.projection(context), tf.float32), weights


class FeedForwardSublayer(tf_keras.layers.Layer):
    def __init__(self, config: T5Config, policy: str, name: str) -> None:
        super().__init__(name=name, dtype="float32", autocast=False)
        size, inner_size = config.hidden_size, config.intermediate_size
        self.norm = RmsNorm(config, policy, f"{name}/norm")
        self.gate = create_dense_layer(f"{name}/gate", size, inner_size, policy, bias=False)
        self.linear = create_dense_layer(f"{name}/input", size, inner_size, policy, bias=False)
        self.projection = create_dense_layer(f"{name}/output", inner_size, size, policy, bias=False)

    def call(self, hidden: tf.Tensor) -> tf.Tensor:
        inputs = self.norm(hidden)
        gate = tf.nn.gelu(self.gate(inputs), approximate=True)
        with tf.control_dependencies([gate]):
            activations = self.linear(tf.identity(inputs)) * gate
        return hidden + tf.cast(self.projection(activations), tf.float32)
