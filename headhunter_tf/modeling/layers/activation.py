"""Activations of the feed-forward layer."""

import functools
import math
from collections.abc import Callable

import tensorflow as tf


def apply_activation(name: str, values: tf.Tensor, training: bool) -> tf.Tensor:
    """TensorFlow fuses its GELU into the preceding matmul, but not in training, where ours is faster."""
    fusable_function, training_function = _ACTIVATIONS[name]
    return (training_function if training else fusable_function)(values)


@tf.custom_gradient
def _apply_gelu(values: tf.Tensor) -> tuple[tf.Tensor, Callable[[tf.Tensor], tf.Tensor]]:
    # tf.nn.gelu uses erfc, which in bfloat16 on a CPU takes longer than the matmul.
    scaled = values * math.sqrt(0.5)
    cdf = 0.5 + 0.5 * tf.math.erf(scaled)

    def compute_gradient(upstream: tf.Tensor) -> tf.Tensor:
        with tf.control_dependencies([upstream]):  # Otherwise `density` stays in memory from the forward pass on.
            density = tf.exp(-math.log(math.pi) / 2 - tf.square(scaled))
        return upstream * (cdf + scaled * density)

    return values * cdf, compute_gradient


_ACTIVATIONS = {
    "gelu": (tf.nn.gelu, _apply_gelu),
    "gelu_tanh": (functools.partial(tf.nn.gelu, approximate=True),) * 2,
    "relu": (tf.nn.relu, tf.nn.relu),
    "tanh": (tf.tanh, tf.tanh),
}
