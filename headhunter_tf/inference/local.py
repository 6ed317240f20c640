"""Runs a serving signature in this process."""

from collections.abc import Mapping, Sequence
from typing import Any

import tensorflow as tf

from headhunter_tf.modeling.serving import ServingModule, to_python_values

EAGER_QUESTION_COUNT = 4


class LocalPredictor:
    def __init__(self, module: ServingModule) -> None:
        self._module = module
        self._question_count = 0

    def __call__(self, inputs: Mapping[str, Sequence[str]]) -> dict[str, Sequence[Any]]:
        # Tracing takes seconds, so the first few questions run eagerly.
        self._question_count += len(next(iter(inputs.values())))
        is_eager = self._question_count <= EAGER_QUESTION_COUNT
        function = self._module.compute_outputs if is_eager else self._module.graph_function
        outputs = function(**{name: tf.constant(texts, tf.string) for name, texts in inputs.items()})
        return to_python_values({name: tensor.numpy() for name, tensor in outputs.items()})
