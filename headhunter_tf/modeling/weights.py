"""Weights by their stored names, which are explicit strings and independent of Python attribute names."""

from collections.abc import Mapping

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf.errors import HeadhunterError

_EMBEDDING_BLOCK_COUNT = 32


def create_dense_layer(
    name: str, input_size: int, output_size: int, policy: str = "float32", bias: bool = True
) -> tf_keras.layers.Dense:
    """Returns a built layer with the weights `name/kernel` and `name/bias`, which are zero until they are assigned."""
    layer = tf_keras.layers.Dense(output_size, use_bias=bias, kernel_initializer="zeros", dtype=policy, name=name)
    with tf.name_scope(name):
        layer.build([None, input_size])
    return layer


def get_named_weights(layer: tf_keras.layers.Layer) -> dict[str, tf.Variable]:
    return {variable.name.removesuffix(":0"): variable for variable in layer.weights}


def assign_weights(layer: tf_keras.layers.Layer, values: Mapping[str, np.ndarray], source: str) -> None:
    """Assigns all weights of `layer`. See `assign_variables`."""
    assign_variables(get_named_weights(layer), values, source)


def assign_variables(variables: Mapping[str, tf.Variable], values: Mapping[str, np.ndarray], source: str) -> None:
    """Assigns `values` to `variables`, which must have the same names and shapes. `source` is the file for errors."""
    for problem, names in [("missing", set(variables) - set(values)), ("unexpected", set(values) - set(variables))]:
        if names:
            raise HeadhunterError(f"the tensor {min(names)} is {problem}", file=source)
    for name, variable in variables.items():
        value = values[name]
        if value.shape != variable.shape:
            raise HeadhunterError(f"the tensor {name} has shape {value.shape}, not {variable.shape}", file=source)
        if name.endswith("/words") and not isinstance(variable, tf.distribute.DistributedValues):
            # Assigned at once, an embedding table would be copied twice and determine the peak memory of inference.
            # This suits only a table that is gathered: after a scatter, TensorFlow copies it on each dense read.
            for rows in np.array_split(np.arange(len(value)), _EMBEDDING_BLOCK_COUNT):
                variable.scatter_update(tf.IndexedSlices(tf.cast(value[rows], variable.dtype), rows))
        else:
            variable.assign(tf.cast(value, variable.dtype))


def add_initial_weights(
    layer: tf_keras.layers.Layer, pretrained: Mapping[str, np.ndarray], seed: int
) -> dict[str, np.ndarray]:
    """Returns `pretrained` with BERT's random initialization for the other weights of `layer`."""
    generator = np.random.default_rng(seed)
    return dict(pretrained) | {
        name: generator.normal(0, 0 if name.endswith("bias") else 0.02, variable.shape).astype(np.float32)
        for name, variable in sorted(get_named_weights(layer).items())
        if name not in pretrained
    }
