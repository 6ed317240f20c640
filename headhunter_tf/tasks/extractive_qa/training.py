"""The loss and dev metrics of a reader."""

import numpy as np
import tensorflow as tf

from headhunter_tf.modeling.packing import Batch
from headhunter_tf.tasks.extractive_qa import metrics
from headhunter_tf.tasks.extractive_qa.confidence import find_best_threshold, fit_confidence_model
from headhunter_tf.tasks.extractive_qa.examples import WindowExamples
from headhunter_tf.tasks.extractive_qa.models import ReaderModel
from headhunter_tf.tasks.extractive_qa.span_head import compute_span_losses, decode_spans
from headhunter_tf.training.batch_schedule import BatchingPolicy
from headhunter_tf.training.job import Examples


class ReaderTrainable:
    def __init__(self, model: ReaderModel, train: WindowExamples, dev: WindowExamples, answer_tokens: int) -> None:
        self.model = model
        self.train_examples: Examples = train
        self.dev_examples: Examples = dev
        self.batching = BatchingPolicy(model.cpu_training_microbatch_tokens, model.sorted_update_count)
        self._dev, self._answer_tokens = dev, answer_tokens

    def compute_losses(self, batch: Batch, seed: tf.Tensor) -> tf.Tensor:
        return compute_span_losses(self.model(batch, seed), batch["labels"])

    def compute_outputs(self, batch: Batch) -> tf.Tensor:
        log_probabilities = self.model(batch)
        losses = compute_span_losses(log_probabilities, batch["labels"])
        return tf.concat([decode_spans(log_probabilities, self._answer_tokens), losses[:, None]], axis=1)

    def compute_metrics(self, outputs: np.ndarray) -> dict[str, float]:
        """Fits the confidence model and the abstention `threshold` to the dev set, and evaluates with them."""
        loss = float(outputs[:, -1].mean())
        if not np.isfinite(loss):
            return {"loss": loss}
        questions, spans = self._dev.questions, self._dev.select_best_spans(outputs[:, :-1])
        texts = [text.decode() for text in spans.text.numpy()]
        abstention_f1 = np.array([not question.answers for question in questions], float)
        # The scorer treats a span such as "." as an abstention, but to a user it is a wrong answer.
        answer_f1 = (1 - abstention_f1) * list(map(metrics.compute_f1, questions, texts))
        confidence_model = fit_confidence_model(spans.log_probabilities.numpy(), answer_f1)
        confidences = confidence_model(spans.log_probabilities).numpy()
        threshold = find_best_threshold(confidences, answer_f1 - abstention_f1)
        predictions = np.where(confidences >= threshold, np.array(texts, object), "").tolist()
        scores = metrics.compute_metrics(questions, predictions)
        return {**scores, "loss": loss, "threshold": threshold, **confidence_model.to_json()}

    def is_at_chance(self, train_loss: float, metrics: dict[str, float]) -> bool:
        """Returns whether the reader is no better than always abstaining."""
        return metrics["f1"] <= 100 * metrics.get("NoAns_total", 0) / metrics["total"]
