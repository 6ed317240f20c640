"""Converts a batch schedule to the distributed dataset that the replicas read."""

import numpy as np
import tensorflow as tf
from absl import logging

from headhunter_tf.modeling.packing import Batch
from headhunter_tf.training.job import Examples


def compute_static_shapes(examples: Examples, schedule: np.ndarray) -> dict[str, list[int]]:
    """Returns the smallest shapes that fit every microbatch of `schedule`."""
    shapes = _read_batches(examples, schedule).map(lambda batch: tf.nest.map_structure(tf.shape, batch))
    max_shapes: dict[str, np.ndarray] = {}
    for chunk in shapes.batch(1024).as_numpy_iterator():
        max_shapes = {name: np.maximum(max_shapes.get(name, 1), sizes.max(axis=0)) for name, sizes in chunk.items()}
    return {name: shape.tolist() for name, shape in max_shapes.items()}


def create_distributed_dataset(
    strategy: tf.distribute.Strategy, examples: Examples, schedule: np.ndarray, static: bool, first_step: int = 0
) -> tf.distribute.DistributedDataset:
    """Yields a batch for each microbatch and replica of `schedule`, starting at `first_step`.

    A batch also has `example_indices` `[B]`, with -1 for padding, and `batch_index`, its position in the schedule.
    """
    shapes = compute_static_shapes(examples, schedule) if static else {}
    # Only packed batches have a token budget.
    if token_budget := sum(shape[0] for name, shape in shapes.items() if name.endswith("token_ids")):
        fill_ratio = examples.token_counts[schedule[schedule >= 0]].sum() / (schedule[..., 0].size * token_budget)
        row_length = max(shape[1] for name, shape in shapes.items() if name.endswith("attention_group_ids"))
        message = "Batches are padded to %d tokens, %.0f%% of them real, in rows of %d; --max_length limits a row"
        logging.info(message, token_budget, 100 * fill_ratio, row_length)
    batch_indices = np.arange(schedule[..., 0].size, dtype=np.int32).reshape(schedule.shape[:3])

    def finalize_batch(batch: Batch, batch_index: tf.Tensor) -> Batch:
        if static:
            batch = {name: _pad_to_shape(tensor, shapes[name]) for name, tensor in batch.items()}
        return {**batch, "batch_index": batch_index}

    def create_worker_dataset(context: tf.distribute.InputContext) -> tf.data.Dataset:
        replica_count = context.num_replicas_in_sync // context.num_input_pipelines
        first_replica = context.input_pipeline_id * replica_count
        shard = np.s_[first_step:, :, first_replica : first_replica + replica_count]
        indices = tf.data.Dataset.from_tensor_slices(batch_indices[shard].ravel())
        dataset = tf.data.Dataset.zip(_read_batches(examples, schedule[shard]), indices)
        return dataset.map(finalize_batch).prefetch(2 * replica_count)

    return strategy.distribute_datasets_from_function(create_worker_dataset)


def _read_batches(examples: Examples, schedule: np.ndarray) -> tf.data.Dataset:
    @tf.function(autograph=False)
    def read_batch(indices: tf.Tensor) -> Batch:
        # An empty microbatch must still take part in the step. It reads example 0, and keeps -1 as its index.
        indices = indices[: tf.maximum(1, tf.reduce_sum(tf.cast(indices >= 0, tf.int32)))]
        return {**examples.create_batch(tf.maximum(indices, 0)), "example_indices": indices}

    return tf.data.Dataset.from_tensor_slices(schedule.reshape(-1, schedule.shape[-1])).map(read_batch)


def _pad_to_shape(tensor: tf.Tensor, shape: list[int]) -> tf.Tensor:
    paddings = tf.stack([tf.zeros(len(shape), tf.int32), shape - tf.shape(tensor)], axis=1)
    return tf.ensure_shape(tf.pad(tensor, paddings, constant_values=-1), shape)
