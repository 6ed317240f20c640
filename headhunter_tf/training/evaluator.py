"""Evaluates the dev set on all replicas, counting every example once."""

from collections.abc import Iterator

import numpy as np
import orbit
import tensorflow as tf

from headhunter_tf.modeling.packing import Batch
from headhunter_tf.training.job import Trainable

IndexedOutputs = list[tuple[np.ndarray, np.ndarray]]


class Evaluator(orbit.StandardEvaluator):
    """Must be created in the strategy's scope. `evaluate(microbatch_count)` returns the metrics on every worker."""

    def __init__(self, trainable: Trainable, dataset: tf.distribute.DistributedDataset, xla: bool) -> None:
        super().__init__(dataset)
        self._strategy = tf.distribute.get_strategy()
        self._trainable = trainable
        self._compute_outputs = tf.function(
            lambda batch: (batch["example_indices"], trainable.compute_outputs(batch)),
            autograph=False,
            jit_compile=xla or None,
        )

    def eval_begin(self) -> IndexedOutputs:
        return []

    def eval_step(self, iterator: Iterator[Batch]) -> tuple[tf.Tensor, tf.Tensor]:
        indices, outputs = self._strategy.run(self._compute_outputs, args=(next(iterator),))
        # Workers must enter the two collectives in the same order.
        indices = self._strategy.gather(indices, axis=0)
        with tf.control_dependencies([indices]):
            return indices, self._strategy.gather(outputs, axis=0)

    def eval_reduce(self, state: IndexedOutputs, step_outputs: tuple[tf.Tensor, tf.Tensor]) -> IndexedOutputs:
        state.append((step_outputs[0].numpy(), step_outputs[1].numpy()))
        return state

    def eval_end(self, state: IndexedOutputs) -> dict[str, float]:
        indices, outputs = map(np.concatenate, zip(*state, strict=True))
        return self._trainable.compute_metrics(outputs[indices >= 0][np.argsort(indices[indices >= 0])])
