"""A bidirectional LSTM or GRU over padded sequences."""

import tensorflow as tf
import tf_keras

from headhunter_tf.tasks.extractive_qa.cells import CELLS


class BidirectionalRnn(tf_keras.layers.Layer):
    """`kernel` is `[direction, input_size + size, gate_count * size]`: the input kernel above the recurrent one."""

    def __init__(self, name: str, cell_type: str, input_size: int, size: int) -> None:
        super().__init__(name=name, dtype="float32")
        self._cell, self._size = CELLS[cell_type], size
        gates_size = size * self._cell.gate_count
        self.kernel = self.add_weight(f"{name}/kernel", [2, input_size + size, gates_size], initializer="zeros")
        self.bias = self.add_weight(f"{name}/bias", [2, gates_size], initializer="zeros")

    def call(self, inputs: tf.Tensor, token_mask: tf.Tensor) -> tf.Tensor:
        """Maps `inputs` `[R, L, I]` to `[R, L, 2 * size]`. Trailing padding, False in `token_mask`, has no effect."""
        rows, columns = tf.meshgrid(tf.range(tf.shape(inputs)[0]), tf.range(tf.shape(inputs)[1]), indexing="ij")
        lengths = tf.reduce_sum(tf.cast(token_mask, tf.int32), axis=1, keepdims=True)
        # Each direction's permutation of the columns leaves the padding last, and is its own inverse.
        orders = [columns, tf.where(token_mask, lengths - 1 - columns, columns)]
        directions = zip(orders, tf.unstack(self.kernel), tf.unstack(self.bias), strict=True)
        return tf.concat([self._run_direction(inputs, rows, *direction) for direction in directions], axis=2)

    def _run_direction(
        self, inputs: tf.Tensor, rows: tf.Tensor, order: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor
    ) -> tf.Tensor:
        cell, row_count, length = self._cell, tf.shape(order)[0], tf.shape(order)[1]
        # Indices into flattened tensors, so that one gather both permutes and transposes.
        to_time_major, to_batch_major = tf.transpose(rows * length + order), order * row_count + rows  # [L, R], [R, L]

        @tf.custom_gradient
        def scan_inputs(inputs: tf.Tensor, input_kernel: tf.Tensor, kernel: tf.Tensor, bias: tf.Tensor) -> tuple:
            steps = _flatten_tokens(tf.gather(_flatten_tokens(inputs), to_time_major))
            x = tf.reshape(tf.nn.bias_add(steps @ input_kernel, bias), [length, row_count, kernel.shape[1]])
            zeros = tf.zeros([row_count, self._size])
            initial = (zeros,) * cell.state_count
            states = tf.scan(lambda state, x_step: cell.compute_state(x_step, state[0] @ kernel, state), x, initial)

            def compute_gradients(upstream: tf.Tensor) -> tuple[tf.Tensor, ...]:
                previous = tuple(tf.concat([zeros[None], state[:-1]], axis=0) for state in states)
                h = tf.reshape(_flatten_tokens(previous[0]) @ kernel, [length, row_count, kernel.shape[1]])
                upstream = tf.gather(_flatten_tokens(upstream), to_time_major)
                d_projections = cell.compute_gradients(upstream, x, h, previous, states, tf.transpose(kernel))
                d_x, d_h = map(_flatten_tokens, d_projections)
                d_inputs = tf.gather(tf.matmul(d_x, input_kernel, transpose_b=True), to_batch_major)
                d_kernel = tf.matmul(_flatten_tokens(previous[0]), d_h, transpose_a=True)
                return d_inputs, tf.matmul(steps, d_x, transpose_a=True), d_kernel, tf.reduce_sum(d_x, axis=0)

            return tf.gather(_flatten_tokens(states[0]), to_batch_major), compute_gradients

        return scan_inputs(inputs, *tf.split(kernel, [inputs.shape[2], self._size]), bias)


def _flatten_tokens(sequences: tf.Tensor) -> tf.Tensor:
    return tf.reshape(sequences, [-1, sequences.shape[2]])
