"""Gradient checkpointing for a stack of layers that may share their weights."""

from collections.abc import Callable, Sequence
from typing import Any

import tensorflow as tf


def apply_with_recomputation(layers: Sequence[Callable[[tf.Tensor], tf.Tensor]], hidden: tf.Tensor) -> tf.Tensor:
    """Applies `layers` in order and keeps only their inputs. The backward pass recomputes the other activations.

    `tf.recompute_grad` would keep each layer's gradient of a shared weight until the end, which for ALBERT-xxlarge
    is 12 copies of 0.8 GB. Here they are accumulated layer by layer.
    """

    @tf.custom_gradient
    def apply_layers(hidden: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        layer_inputs = []
        for layer in layers:
            layer_inputs.append(hidden)
            hidden = layer(hidden)

        def compute_gradients(upstream: tf.Tensor, variables: list[tf.Variable]) -> tuple[tf.Tensor, list[tf.Tensor]]:
            totals: dict[int, tf.Tensor] = {}
            for layer, layer_input in reversed(list(zip(layers, layer_inputs, strict=True))):
                upstream = tf.convert_to_tensor(upstream)
                # Otherwise the optimizer may recompute all layers at once, or reuse the forward pass.
                with tf.control_dependencies([upstream, *totals.values()]):
                    layer_input = tf.identity(layer_input)
                with tf.GradientTape() as tape:
                    tape.watch([layer_input, *variables])
                    output = layer(layer_input)
                upstream, *gradients = tape.gradient(output, [layer_input, *variables], upstream)
                for index, gradient in enumerate(gradients):
                    if gradient is not None:
                        gradient = tf.convert_to_tensor(gradient)
                        totals[index] = totals[index] + gradient if index in totals else gradient
            return upstream, [totals[index] for index in range(len(variables))]

        return hidden, compute_gradients

    return apply_layers(hidden)
