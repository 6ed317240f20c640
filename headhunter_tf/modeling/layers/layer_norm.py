"""Layer normalization of packed tokens."""

import functools
from collections.abc import Callable

import tensorflow as tf
import tf_keras

_mean = functools.partial(tf.reduce_mean, axis=-1, keepdims=True)


class LayerNorm(tf_keras.layers.Layer):
    """Normalizes `[T, H]` in float32. On a CPU it makes fewer passes over memory than Keras's layer."""

    def __init__(self, size: int, epsilon: float, name: str, bias: bool = True) -> None:
        super().__init__(name=name, dtype="float32")
        self._epsilon = epsilon
        self.scale = self.add_weight(f"{name}/scale", [size], initializer="ones")
        self.bias = self.add_weight(f"{name}/bias", [size], initializer="zeros") if bias else None

    def call(self, values: tf.Tensor) -> tf.Tensor:
        @tf.custom_gradient
        def standardize_rows(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
            centered = values - _mean(values)
            inverse_deviation = tf.math.rsqrt(_mean(tf.square(centered)) + self._epsilon)
            standardized = centered * inverse_deviation

            def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
                upstream = tf.convert_to_tensor(upstream)
                return (upstream - _mean(upstream) - standardized * _mean(upstream * standardized)) * inverse_deviation

            return standardized, compute_gradient

        scaled = standardize_rows(values) * self.scale
        return scaled if self.bias is None else tf.nn.bias_add(scaled, self.bias)
