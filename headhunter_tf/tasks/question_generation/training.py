"""The examples, loss and dev metrics of the question generator."""

import math

import numpy as np
import tensorflow as tf

from headhunter_tf.modeling.packing import MASK_VALUE, Batch
from headhunter_tf.tasks.question_generation.model import QuestionGenerator
from headhunter_tf.training.batch_schedule import BatchingPolicy
from headhunter_tf.training.job import Examples


class PaddedExamples:
    """`arrays` is the result of `GeneratorVocabulary.encode_batch`."""

    def __init__(self, arrays: dict[str, np.ndarray]) -> None:
        self._tensors = {name: tf.constant(array) for name, array in arrays.items()}
        self.token_counts = (arrays["word_ids"] >= 0).sum(axis=1) + (arrays["targets"] >= 0).sum(axis=1)

    def create_batch(self, indices: tf.Tensor) -> Batch:
        batch = {name: tf.gather(tensor, indices) for name, tensor in self._tensors.items()}
        return {
            name: rows[:, : tf.reduce_max(tf.math.count_nonzero(rows >= 0, axis=1, dtype=tf.int32))]
            for name, rows in batch.items()
        }


class GeneratorTrainable:
    batching = BatchingPolicy(cpu_microbatch_tokens=8192)

    def __init__(self, model: QuestionGenerator, train: Examples, dev: Examples, output_size: int) -> None:
        self.model, self.train_examples, self.dev_examples = model, train, dev
        self._chance_loss = math.log(output_size)

    def compute_losses(self, batch: Batch, seed: tf.Tensor) -> tf.Tensor:
        loss, _, word_count = tf.unstack(self.compute_outputs(batch, seed), axis=1)
        return loss / word_count

    def compute_outputs(self, batch: Batch, seed: tf.Tensor | None = None) -> tf.Tensor:
        """Returns `[B, 3]`: each question's summed loss, correctly predicted words, and words."""
        logits, word_ids = self.model(batch, seed)
        targets = batch["targets"]
        # A word's probability is summed over the output vocabulary and the source positions that hold it.
        target_logits = tf.where(word_ids[:, None] == targets[..., None], logits, MASK_VALUE)
        loss = tf.reduce_logsumexp(logits, axis=2) - tf.reduce_logsumexp(target_logits, axis=2)
        is_correct = tf.gather(word_ids, tf.argmax(logits, axis=2), batch_dims=1) == targets
        per_word = tf.stack([loss, tf.cast(is_correct, tf.float32), tf.ones_like(loss)], axis=2)
        return tf.reduce_sum(tf.where(targets[..., None] >= 0, per_word, 0.0), axis=1)

    def compute_metrics(self, outputs: np.ndarray) -> dict[str, float]:
        """Accuracy and loss are per word, under teacher forcing."""
        loss, correct_count, word_count = outputs.sum(axis=0).tolist()
        return {"accuracy": correct_count / word_count, "loss": loss / word_count, "count": len(outputs)}

    def is_at_chance(self, train_loss: float, metrics: dict[str, float]) -> bool:
        return metrics["loss"] >= self._chance_loss
