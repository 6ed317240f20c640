"""What a task hands to the training loop. No TensorFlow."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple, Protocol

import numpy as np

from headhunter_tf.config.training import HardwareSettings, OptimizerSettings
from headhunter_tf.storage.job_directory import JobManifest
from headhunter_tf.storage.manifest import Json
from headhunter_tf.storage.run_directory import RunDirectory
from headhunter_tf.training.batch_schedule import BatchingPolicy

if TYPE_CHECKING:
    import tensorflow as tf
    import tf_keras

    from headhunter_tf.modeling.packing import Batch
    from headhunter_tf.training.devices import Devices


class SelectionMetric(NamedTuple):
    """The dev metric that selects the best checkpoint and the best trial. Higher is better."""

    name: str
    maximum: float


ACCURACY = SelectionMetric("accuracy", 1)


class Examples(Protocol):
    @property
    def token_counts(self) -> np.ndarray: ...

    def create_batch(self, indices: "tf.Tensor") -> "Batch":
        """Returns int32 tensors that remain valid when padded with -1, as static batches are."""


class Trainable(Protocol):
    """A model with its examples, loss and metrics."""

    model: "tf_keras.layers.Layer"
    train_examples: Examples
    dev_examples: Examples
    batching: BatchingPolicy

    def compute_losses(self, batch: "Batch", seed: "tf.Tensor") -> "tf.Tensor":
        """Returns each example's loss: `[B]`."""

    def compute_outputs(self, batch: "Batch") -> "tf.Tensor":
        """Returns `[B, ...]`, whose other dimensions are the same for every batch."""

    def compute_metrics(self, outputs: np.ndarray) -> dict[str, float]:
        """Returns at least `loss` and the selection metric, given the outputs of all dev examples in order."""

    def is_at_chance(self, train_loss: float, metrics: dict[str, float]) -> bool: ...


@dataclass(frozen=True)
class TrainingJob:
    run: RunDirectory
    manifest: JobManifest
    optimizer: OptimizerSettings
    hardware: HardwareSettings
    selection_metric: SelectionMetric
    create_trainable: Callable[[Json, "Devices"], Trainable]
    """Takes the `model` of the run's manifest."""
    save_assets: Callable[[RunDirectory], None] = lambda run: None
    """Stores what inference needs besides the weights."""


def create_training_identity(optimizer: OptimizerSettings, update_size: int) -> Json:
    """Returns the part of `JobManifest.identity` that all tasks share."""
    return {**optimizer.to_dict(), "number of questions in an update": update_size}
