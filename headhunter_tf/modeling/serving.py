"""The graph behind a serving signature, and the parts of it that all tasks share."""

import abc
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
import tf_keras

from headhunter_tf import limits
from headhunter_tf.errors import STATUS_OK
from headhunter_tf.tokenization.patterns import WHITESPACE

GPU_MICROBATCH_TOKENS = 32768


class ServingModule(abc.ABC):
    """A model from text to outputs. Local inference and exports both run it, so they cannot differ."""

    model: tf_keras.layers.Layer
    tokenizer: tf.Module
    example_inputs: Mapping[str, list[str]]
    """A small request, for warm-up and for checking an export. Its keys are the signature's string inputs."""
    export_metadata: Mapping[str, Any]

    def __init__(self) -> None:
        specs = [tf.TensorSpec([None], tf.string, name) for name in self.example_inputs]
        self.graph_function = tf.function(self.compute_outputs, input_signature=specs, autograph=False)

    @abc.abstractmethod
    def compute_outputs(self, *args: Any, **kwargs: Any) -> dict[str, tf.Tensor]:
        """Maps the signature's inputs, each `[B]`, to its outputs."""


def map_microbatches(
    function: Callable[[tf.Tensor], tf.Tensor], token_counts: tf.Tensor, token_budget: int, results: tf.Tensor
) -> tf.Tensor:
    """Sets the rows of `results` `[R, ...]` with nonzero `token_counts` `[R]` to `function(row_indices)`.

    Each call covers rows of similar length within `token_budget`, so memory does not grow with the request.
    """
    order = tf.argsort(token_counts, direction="DESCENDING", stable=True)
    order = order[: tf.math.count_nonzero(token_counts, dtype=tf.int32)]

    def process_microbatch(start: tf.Tensor, results: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        indices = order[start : start + tf.maximum(1, token_budget // token_counts[order[start]])]
        return start + tf.size(indices), tf.tensor_scatter_nd_update(results, indices[:, None], function(indices))

    return tf.while_loop(lambda start, _: start < tf.size(order), process_microbatch, (0, results), None, 1)[1]


def compute_row_status(question: tf.Tensor, other_inputs: list[tf.Tensor], errors: dict[str, tf.Tensor]) -> tf.Tensor:
    """Returns `ok` or the first error of each row: `[B]`. `errors` maps a task's messages to masks `[B]`.

    An assertion would instead fail every request that TF Serving has batched with the invalid one.
    """
    texts = tf.stack([question, *other_inputs])
    is_invalid_utf8 = tf.strings.unicode_transcode(texts, "UTF-8", "UTF-8", errors="ignore") != texts
    max_chars = limits.MAX_QUESTION_CHARS
    errors = {
        "the text is not valid UTF-8": tf.reduce_any(is_invalid_utf8, axis=0),
        "the question is empty": is_blank(question),
        f"the question is over {max_chars} characters": count_characters(question) > max_chars,
        **errors,
    }
    status = tf.fill(tf.shape(question), STATUS_OK)
    for message, mask in reversed(errors.items()):
        status = tf.where(mask, message, status)
    return status


def is_blank(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.regex_full_match(texts, f"[{WHITESPACE}]*")


def count_characters(texts: tf.Tensor) -> tf.Tensor:
    return tf.strings.length(texts, unit="UTF8_CHAR")


def to_python_values(outputs: Mapping[str, np.ndarray]) -> dict[str, Sequence[Any]]:
    return {
        name: [text.decode() for text in array] if array.dtype == object else array.tolist()
        for name, array in outputs.items()
    }
