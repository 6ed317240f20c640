"""Times the custom LSTM, GRU, LayerNorm and GELU against Keras's and TensorFlow's, and prints a Markdown table.

    python -m benchmarks.layers [--rounds=31] [--filter=LSTM]

Both implementations run in `tf.function`, in alternating rounds in one process. A speedup is the median over the
rounds of the library's time divided by ours, so above 1 ours is faster. CPU time is less sensitive than wall time to
other load on the machine.
"""

import argparse
import functools
import os
import time
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

import numpy as np

from headhunter_tf import runtime

# (rows, tokens, input size, hidden size): BiDAF's modelling layer on a batch and on one question, and the question
# generator's encoder.
RNN_SHAPES = [(32, 160, 200, 100), (1, 160, 200, 100), (32, 45, 128, 128)]
MICROBATCH_TOKENS = 1600
HIDDEN_SIZES = (384, 768)  # MiniLM and BERT-base.
BERT_NORM_EPSILON = 1e-12
WARMUP_CALLS = 3
MIN_ROUND_SECONDS = 0.03


class Case(NamedTuple):
    name: str
    inputs: Any
    custom: Callable[[Any], Any]
    library: Callable[[Any], Any]


def create_cases() -> Iterator[Case]:
    import tensorflow as tf
    import tf_keras

    from headhunter_tf.modeling.layers.activation import activate
    from headhunter_tf.modeling.layers.layer_norm import LayerNorm
    from headhunter_tf.tasks.extractive_qa.recurrent import BidirectionalRnn

    def create_inputs(*shape: int, dtype: str = "float32") -> tf.Tensor:
        return tf.cast(tf.random.stateless_normal(shape, [0, 0]), dtype)

    for cell_type in ("LSTM", "GRU"):
        for row_count, length, input_size, hidden_size in RNN_SHAPES:
            # Batches are sorted by length, so they have little padding.
            mask = tf.sequence_mask(np.linspace(length, 0.9 * length, row_count).astype(np.int32))
            custom: Any = BidirectionalRnn("rnn", cell_type.lower(), input_size, hidden_size)
            custom.kernel.assign(create_inputs(*custom.kernel.shape) * input_size**-0.5)
            keras_rnn = getattr(tf_keras.layers, cell_type)(hidden_size, return_sequences=True)
            yield Case(
                f"{cell_type}, {hidden_size} units",
                create_inputs(row_count, length, input_size),
                functools.partial(custom, token_mask=mask),
                functools.partial(tf_keras.layers.Bidirectional(keras_rnn), mask=mask),
            )
    for hidden_size in HIDDEN_SIZES:
        yield Case(
            "LayerNorm",
            create_inputs(MICROBATCH_TOKENS, hidden_size),
            LayerNorm(hidden_size, BERT_NORM_EPSILON, "norm"),
            tf_keras.layers.LayerNormalization(epsilon=BERT_NORM_EPSILON),
        )
    for name in ("gelu", "gelu_tanh"):
        for dtype in ("float32", "bfloat16"):
            yield Case(
                f"{name}, {dtype}",
                create_inputs(MICROBATCH_TOKENS, 4 * HIDDEN_SIZES[-1], dtype=dtype),
                functools.partial(activate, name, training=True),
                functools.partial(tf.nn.gelu, approximate=name == "gelu_tanh"),
            )


def create_step(layer: Callable[[Any], Any], inputs: Any, with_gradients: bool) -> Callable[[], Any]:
    """Returns a traced and warmed-up call of `layer`. As in the models, only the last axis has a static size."""
    import tensorflow as tf

    def run_step(inputs: tf.Tensor) -> Any:
        if not with_gradients:
            return layer(inputs)
        with tf.GradientTape() as tape:
            tape.watch(inputs)
            outputs = layer(inputs)
        # A constant upstream gradient would let the graph optimizer simplify the backward pass.
        return tape.gradient(outputs, [inputs, *tape.watched_variables()], output_gradients=outputs)

    spec = tf.TensorSpec([None] * (inputs.shape.rank - 1) + [inputs.shape[-1]], inputs.dtype)
    step = functools.partial(tf.function(run_step, input_signature=[spec], autograph=False), inputs)
    for _ in range(WARMUP_CALLS):
        step()
    return step


def time_step(step: Callable[[], Any], call_count: int) -> tuple[float, float]:
    """Returns the wall and the process CPU seconds per call."""
    wall_start, cpu_start = time.perf_counter(), time.process_time()
    for _ in range(call_count):
        step()
    return (time.perf_counter() - wall_start) / call_count, (time.process_time() - cpu_start) / call_count


def measure_case(case: Case, with_gradients: bool, round_count: int) -> list[str]:
    """Returns the table cells: our wall time, the library's, and the speedups in wall and in CPU time."""
    steps = [create_step(layer, case.inputs, with_gradients) for layer in (case.custom, case.library)]
    call_count = int(np.ceil(MIN_ROUND_SECONDS / time_step(steps[0], WARMUP_CALLS)[0]))
    seconds = np.array([[time_step(step, call_count) for step in steps] for _ in range(round_count)])  # [rounds, 2, 2]
    milliseconds = 1000 * np.median(seconds[:, :, 0], axis=0)
    speedups = np.median(seconds[:, 1] / seconds[:, 0], axis=0)
    return [f"{value:.2f}" for value in (*milliseconds, *speedups)]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--rounds", type=int, default=31)
    parser.add_argument("--filter", default="", help="run only the layers whose name contains this string")
    arguments = parser.parse_args()

    runtime.prepare()
    print(f"{os.cpu_count()} cores, median of {arguments.rounds} rounds\n")
    print("| Layer | Input shape | Pass | Ours, ms | Library, ms | Speedup, wall | Speedup, CPU |")
    print("|---" * 7 + "|")
    for case in create_cases():
        if arguments.filter in case.name:
            for pass_name, with_gradients in [("forward", False), ("forward + backward", True)]:
                cells = measure_case(case, with_gradients, arguments.rounds)
                print(f"| {' | '.join([case.name, str(case.inputs.shape), pass_name, *cells])} |", flush=True)


if __name__ == "__main__":
    main()
