"""The training step: accumulate gradients over microbatches, sum them over replicas, clip, and update once."""

import math
from collections.abc import Iterator

import orbit
import tensorflow as tf
import tf_keras

from headhunter_tf.config.training import OptimizerSettings
from headhunter_tf.modeling.packing import Batch
from headhunter_tf.training.batch_schedule import MicrobatchSpec
from headhunter_tf.training.job import Trainable

_MAX_SEED_OFFSET = 1024


class Trainer(orbit.StandardTrainer):
    """Must be created in the strategy's scope.

    `train(steps)` returns the mean loss: NaN if training diverged, and infinity if loss scaling skipped every step.
    """

    def __init__(
        self,
        trainable: Trainable,
        optimizer: tf_keras.optimizers.legacy.Optimizer,
        dataset: tf.distribute.DistributedDataset,
        settings: OptimizerSettings,
        spec: MicrobatchSpec,
        xla: bool,
    ) -> None:
        super().__init__(dataset)
        self._strategy = tf.distribute.get_strategy()
        self._trainable = trainable
        self._optimizer = optimizer
        self._scales_loss = isinstance(optimizer, tf_keras.mixed_precision.LossScaleOptimizer)
        self._microbatch_count = spec.microbatch_count
        self._max_grad_norm = settings.max_grad_norm
        self._seed = settings.seed * _MAX_SEED_OFFSET % (2**31 - _MAX_SEED_OFFSET)
        self._variables = trainable.model.trainable_variables
        self._gradients = [_create_accumulator(variable.shape) for variable in self._variables]
        self._step_totals = _create_accumulator([2])  # The loss and the example count.
        self._loop_totals = _create_accumulator([2])
        self.accumulate_gradients = tf.function(self._accumulate_gradients, autograph=False, jit_compile=xla or None)

    def train_loop_begin(self) -> None:
        for totals in self._strategy.experimental_local_results(self._loop_totals):
            totals.assign([0.0, 0.0])

    def train_step(self, iterator: Iterator[Batch]) -> None:
        for _ in tf.range(self._microbatch_count):
            self._strategy.run(self.accumulate_gradients, args=(next(iterator),))
        self._strategy.run(self._apply_gradients)

    def train_loop_end(self) -> float:
        loss, example_count = self._strategy.experimental_local_results(self._loop_totals)[0].numpy()
        return float(loss / example_count) if example_count else math.inf

    def _accumulate_gradients(self, batch: Batch) -> None:
        example_mask = batch["example_indices"] >= 0
        with tf.GradientTape() as tape:
            losses = self._trainable.compute_losses(batch, tf.stack([self._seed, batch["batch_index"]]))
            loss = tf.reduce_sum(tf.where(example_mask, losses, 0.0))
            objective = self._optimizer.get_scaled_loss(loss) if self._scales_loss else loss
        for total, gradient in zip(self._gradients, tape.gradient(objective, self._variables), strict=True):
            if isinstance(gradient, tf.IndexedSlices):
                # Only the rows of an embedding table that this microbatch read.
                tf.raw_ops.ResourceScatterAdd(resource=total.handle, indices=gradient.indices, updates=gradient.values)
            else:
                total.assign_add(gradient)
        self._step_totals.assign_add([loss, tf.reduce_sum(tf.cast(example_mask, tf.float32))])

    @tf.autograph.experimental.do_not_convert
    def _apply_gradients(self) -> None:
        accumulators = [self._step_totals, *self._gradients]
        # Reduce first: clipping needs the global gradient, and an overflow on one replica must skip all updates.
        totals, *gradients = tf.distribute.get_replica_context().all_reduce(
            tf.distribute.ReduceOp.SUM, [accumulator.read_value() for accumulator in accumulators]
        )
        scale = 1 / totals[1]
        if self._scales_loss:
            scale /= self._optimizer.loss_scale
        norm = scale * tf.linalg.global_norm(gradients)
        if self._max_grad_norm:
            scale *= tf.minimum(1.0, self._max_grad_norm / norm)
        totals += 0 * norm  # Propagates a non-finite gradient to the loss as NaN.
        scale += 0 * norm
        if self._scales_loss:
            # An overflow only skips the update and lowers the scale, unless the scale is already 1.
            totals = tf.where(tf.math.is_finite(totals[0]) | (self._optimizer.loss_scale <= 1), totals, 0.0)
        self._optimizer.apply_gradients(
            [(gradient * scale, variable) for gradient, variable in zip(gradients, self._variables, strict=True)],
            experimental_aggregate_gradients=False,
        )
        self._loop_totals.assign_add(totals)
        for accumulator in accumulators:
            accumulator.assign(tf.zeros(accumulator.shape))


def _create_accumulator(shape: list[int]) -> tf.Variable:
    return tf.Variable(
        lambda: tf.zeros(shape),
        trainable=False,
        synchronization=tf.VariableSynchronization.ON_READ,
        aggregation=tf.VariableAggregation.ONLY_FIRST_REPLICA,
    )
