"""The examples, loss and dev metrics of multiple choice."""

import numpy as np
import tensorflow as tf
import tf_keras
from absl import logging
from scipy import special

from headhunter_tf.data.question import Question
from headhunter_tf.modeling.packing import MASK_VALUE, Batch
from headhunter_tf.tasks.multiple_choice.calibration import fit_temperature
from headhunter_tf.tasks.multiple_choice.featurizer import Featurizer
from headhunter_tf.tasks.multiple_choice.records import QUESTIONS_PER_SHARD, Records
from headhunter_tf.tasks.multiple_choice.spans import TokenSpans
from headhunter_tf.training.batch_schedule import BatchingPolicy
from headhunter_tf.training.job import Examples


class QuestionExamples:
    """The `records` of `questions`, limited to `fact_count` facts per option."""

    def __init__(self, questions: list[Question], records: Records, featurizer: Featurizer, fact_count: int) -> None:
        self.answers = np.array([question.answer for question in questions])
        self.option_counts = np.array([len(question.options) for question in questions])
        self._records, self._featurizer, self._fact_count = records, featurizer, fact_count
        token_counts, truncated_counts = [], []
        for start in range(0, len(questions), QUESTIONS_PER_SHARD):
            spans, _ = self._read_spans(tf.range(start, min(start + QUESTIONS_PER_SHARD, len(questions))))
            token_counts.append(featurizer.count_tokens(spans).numpy().sum(axis=1))
            truncated_counts.append(featurizer.count_truncated(spans).numpy().sum(axis=0))
        self.token_counts = np.concatenate(token_counts)
        self.truncated_counts = dict(zip(("questions", "options", "facts"), np.sum(truncated_counts, 0), strict=True))

    def create_batch(self, indices: tf.Tensor) -> Batch:
        spans, answers = self._read_spans(indices)
        return {**self._featurizer.create_batch(spans), "answers": answers}

    def log_statistics(self, split_name: str) -> None:
        matched = self._records.matched_option_fraction if self._fact_count else 0
        truncated = ", ".join(f"{count} {name}" for name, count in self.truncated_counts.items() if count)
        logging.info(
            f"{split_name}: {len(self.token_counts)} questions of {self.token_counts.mean():.0f} tokens; "
            f"{matched:.0%} of options have facts; truncated: {truncated or 'nothing'}"
        )

    def _read_spans(self, indices: tf.Tensor) -> tuple[TokenSpans, tf.Tensor]:
        spans, answers = self._records.read(indices)
        return self._featurizer.select_facts(spans.limit_facts(self._fact_count)).spans, answers


class MultipleChoiceTrainable:
    batching = BatchingPolicy()

    def __init__(
        self, model: tf_keras.layers.Layer, closed_book_weight: float, train: QuestionExamples, dev: QuestionExamples
    ) -> None:
        self.model = model
        self.train_examples: Examples = train
        self.dev_examples: Examples = dev
        self._closed_book_weight, self._dev = closed_book_weight, dev
        self._chance_loss = np.log(train.option_counts).mean()

    def compute_losses(self, batch: Batch, seed: tf.Tensor) -> tf.Tensor:
        output, weight = self.model(batch, seed), self._closed_book_weight
        losses = _compute_cross_entropy(output.scores, batch["answers"])
        if output.closed_book_scores is None:
            return losses
        return (1 - weight) * losses + weight * _compute_cross_entropy(output.closed_book_scores, batch["answers"])

    def compute_outputs(self, batch: Batch) -> tf.Tensor:
        scores = self.model(batch).scores
        padding = int(self._dev.option_counts.max()) - tf.shape(scores)[1]
        return tf.pad(scores, [[0, 0], [0, padding]], constant_values=MASK_VALUE)

    def compute_metrics(self, outputs: np.ndarray) -> dict[str, float]:
        answers, option_mask = self._dev.answers, np.arange(outputs.shape[1]) < self._dev.option_counts[:, None]
        return {
            "accuracy": float(np.mean(outputs.argmax(axis=1) == answers)),
            "count": len(answers),
            "loss": float(-special.log_softmax(outputs, axis=1)[np.arange(len(answers)), answers].mean()),
            "temperature": fit_temperature(outputs, option_mask, answers),
        }

    def is_at_chance(self, train_loss: float, metrics: dict[str, float]) -> bool:
        chance = np.mean(1 / self._dev.option_counts)
        standard_error = np.sqrt(chance * (1 - chance) / metrics["count"])
        return bool(train_loss > 0.98 * self._chance_loss and metrics["accuracy"] < chance + 2 * standard_error)


def _compute_cross_entropy(scores: tf.Tensor, answers: tf.Tensor) -> tf.Tensor:
    """Unlike TensorFlow's sparse cross-entropy, it accepts -1 as padding in `answers`."""
    return -tf.reduce_sum(tf.one_hot(answers, tf.shape(scores)[1]) * tf.nn.log_softmax(scores), axis=1)
