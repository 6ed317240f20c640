"""LSTM and GRU cells with explicit backpropagation through time; `benchmarks/layers.py` compares them with Keras's.

A loop iteration's cost depends more on the number of operations than on their size, so `compute_gradients` computes
the local derivatives of all time steps at once and loops only over the recurrence. It takes time-major tensors
`[L, R, ...]` and the transposed recurrent kernel `kernel_t`, and returns the gradients of `x` and `h`, which are the
projections `[..., gate_count * H]` of the input and of the previous output. The prefix `d_` marks a gradient.
"""

import tensorflow as tf

State = tuple[tf.Tensor, ...]  # Each is [R, H], or [L, R, H] for all time steps. The first is the output.
# Each returns dy times the activation's derivative, given the activation's output y.
_sigmoid_grad, _tanh_grad = tf.raw_ops.SigmoidGrad, tf.raw_ops.TanhGrad


class LstmCell:
    gate_count, state_count = 4, 2

    def compute_state(self, x: tf.Tensor, h: tf.Tensor, previous: State) -> State:
        input_gate, candidate, forget_gate, output_gate = self._compute_gates(x, h)
        memory = forget_gate * previous[1] + input_gate * candidate
        return output_gate * tf.tanh(memory), memory

    def compute_gradients(
        self, upstream: tf.Tensor, x: tf.Tensor, h: tf.Tensor, previous: State, state: State, kernel_t: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def compute_step_gradients(next_gradients: State, step: State) -> State:
            d_output, memory_derivative, gate_derivatives, forget_gate = step
            d_output += next_gradients[0] @ kernel_t
            d_memory = d_output * memory_derivative + next_gradients[1]
            return tf.concat([d_memory] * 3 + [d_output], axis=1) * gate_derivatives, d_memory * forget_gate

        input_gate, candidate, forget_gate, output_gate = self._compute_gates(x, h)
        tanh_memory = tf.tanh(state[1])
        derivatives = [_sigmoid_grad(y=input_gate, dy=candidate), _tanh_grad(y=candidate, dy=input_gate)]
        derivatives += [_sigmoid_grad(y=forget_gate, dy=previous[1]), _sigmoid_grad(y=output_gate, dy=tanh_memory)]
        steps = upstream, _tanh_grad(y=tanh_memory, dy=output_gate), tf.concat(derivatives, axis=2), forget_gate
        zeros = tf.zeros_like(x[0]), tf.zeros_like(forget_gate[0])
        d_gates, _ = tf.scan(compute_step_gradients, steps, zeros, reverse=True)
        return d_gates, d_gates

    def _compute_gates(self, x: tf.Tensor, h: tf.Tensor) -> State:
        input_gate, candidate, forget_gate, output_gate = tf.split(x + h, 4, axis=-1)
        return tf.sigmoid(input_gate), tf.tanh(candidate), tf.sigmoid(forget_gate), tf.sigmoid(output_gate)


class GruCell:
    gate_count, state_count = 3, 1

    def compute_state(self, x: tf.Tensor, h: tf.Tensor, previous: State) -> State:
        candidate, _, update_gate, _ = self._compute_gates(x, h)
        return (candidate + update_gate * (previous[0] - candidate),)

    def compute_gradients(
        self, upstream: tf.Tensor, x: tf.Tensor, h: tf.Tensor, previous: State, state: State, kernel_t: tf.Tensor
    ) -> tuple[tf.Tensor, tf.Tensor]:
        def compute_step_gradients(next_gradients: State, step: State) -> State:
            d_output, h_derivatives, update_gate = step
            d_output += next_gradients[0] @ kernel_t + next_gradients[2]
            return tf.concat([d_output] * 3, axis=1) * h_derivatives, d_output, d_output * update_gate

        candidate, reset_gate, update_gate, h_candidate = self._compute_gates(x, h)
        candidate_derivative = _tanh_grad(y=candidate, dy=1 - update_gate)
        reset_derivative = _sigmoid_grad(y=reset_gate, dy=candidate_derivative * h_candidate)
        update_derivative = _sigmoid_grad(y=update_gate, dy=previous[0] - candidate)
        h_derivatives = tf.concat([candidate_derivative * reset_gate, reset_derivative, update_derivative], axis=2)
        zeros = tf.zeros_like(x[0]), tf.zeros_like(update_gate[0]), tf.zeros_like(update_gate[0])
        d_h, d_output, _ = tf.scan(compute_step_gradients, (upstream, h_derivatives, update_gate), zeros, reverse=True)
        return tf.concat([d_output * candidate_derivative, d_h[..., kernel_t.shape[1] :]], axis=2), d_h

    def _compute_gates(self, x: tf.Tensor, h: tf.Tensor) -> State:
        (x_candidate, x_reset, x_update), (h_candidate, h_reset, h_update) = tf.split(x, 3, -1), tf.split(h, 3, -1)
        reset_gate, update_gate = tf.sigmoid(x_reset + h_reset), tf.sigmoid(x_update + h_update)
        return tf.tanh(x_candidate + reset_gate * h_candidate), reset_gate, update_gate, h_candidate


CELLS: dict[str, LstmCell | GruCell] = {"lstm": LstmCell(), "gru": GruCell()}
