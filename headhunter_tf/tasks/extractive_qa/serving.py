"""A reader's signature as a TensorFlow graph: text in, the answer's text out."""

from typing import Self

import tensorflow as tf

from headhunter_tf import limits
from headhunter_tf.errors import STATUS_OK
from headhunter_tf.modeling import serving, weights
from headhunter_tf.modeling.backbones.base import EncoderConfig
from headhunter_tf.modeling.pretrained import PretrainedCheckpoint
from headhunter_tf.storage import paths
from headhunter_tf.storage.run_directory import WORDS_FILE, RunDirectory
from headhunter_tf.tasks.extractive_qa.confidence import (
    PRETRAINED_CONFIDENCE_MODEL,
    PRETRAINED_THRESHOLD,
    ConfidenceModel,
)
from headhunter_tf.tasks.extractive_qa.config import BidafConfig, ReaderConfig, create_pretrained_config
from headhunter_tf.tasks.extractive_qa.models import ReaderModel, create_reader_model, create_reader_tokenizer
from headhunter_tf.tasks.extractive_qa.span_head import decode_spans
from headhunter_tf.tasks.extractive_qa.tokens import ReaderTokenizer
from headhunter_tf.tasks.extractive_qa.windows import create_windows, select_best_spans
from headhunter_tf.tokenization.vocabulary import Vocabulary

EXAMPLE_INPUTS = {
    "question": ["Where is milk kept cold?", "What is open?"],
    "passage": ["A fridge keeps milk cold. Milk sours if warm. Cows give milk.", "A CAFÉ in 北京 is open."],
}


class ReaderServingModule(serving.ServingModule):
    example_inputs = EXAMPLE_INPUTS

    def __init__(
        self,
        config: ReaderConfig,
        model: ReaderModel,
        tokenizer: ReaderTokenizer,
        confidence_model: ConfidenceModel,
        threshold: float,
        use_gpu: bool,
    ) -> None:
        super().__init__()
        self._config, self.model, self.tokenizer = config, model, tokenizer
        self.export_metadata = {"reader": "bidaf" if isinstance(config.body, BidafConfig) else "transformer"}
        self._confidence_model, self._threshold = confidence_model, threshold
        self._token_budget = serving.GPU_MICROBATCH_TOKENS if use_gpu else model.cpu_inference_microbatch_tokens

    @classmethod
    def from_run(cls, run: RunDirectory, config: ReaderConfig, precision: str, use_gpu: bool) -> Self:
        bidaf = config.body if isinstance(config.body, BidafConfig) else None
        vocabulary = None if bidaf and not bidaf.subword_count else Vocabulary.load(run)
        model = create_reader_model(config, vocabulary, precision)
        with run.open_best_model() as (values, metrics):
            weights.assign_weights(model, values, run.path)
        words = paths.read_json(run.get_path(WORDS_FILE)) if bidaf else []
        tokenizer = create_reader_tokenizer(config, vocabulary, words)
        return cls(config, model, tokenizer, ConfidenceModel.from_json(metrics), metrics["threshold"], use_gpu)

    @classmethod
    def from_checkpoint(cls, checkpoint: PretrainedCheckpoint[EncoderConfig], precision: str, use_gpu: bool) -> Self:
        """`checkpoint` must have a span head."""
        config = create_pretrained_config(checkpoint.config, checkpoint.head)
        model = create_reader_model(config, checkpoint.vocabulary, precision)
        with checkpoint.open_weights(include_head=True) as values:
            weights.assign_weights(model, model.add_type_embeddings(values), checkpoint.name)
        tokenizer = create_reader_tokenizer(config, checkpoint.vocabulary, [])
        module = cls(config, model, tokenizer, PRETRAINED_CONFIDENCE_MODEL, PRETRAINED_THRESHOLD, use_gpu)
        module.export_metadata = {**module.export_metadata, "evidence": "passages"}
        return module

    def compute_outputs(self, question: tf.Tensor, passage: tf.Tensor) -> dict[str, tf.Tensor]:
        max_chars = limits.MAX_PASSAGE_CHARS
        errors = {
            "the passage is empty": serving.is_blank(passage),
            f"the passage is over {max_chars} characters": serving.count_characters(passage) > max_chars,
        }
        status = serving.compute_row_status(question, [passage], errors)
        # A rejected row becomes two empty texts, which give an empty answer.
        question, passage = (tf.where(status == STATUS_OK, texts, "") for texts in (question, passage))
        tokens, windows = create_windows(self._config, self.tokenizer, question, passage)

        def predict_spans(indices: tf.Tensor) -> tf.Tensor:
            batch = self.model.create_batch(tokens, windows.gather_rows(indices))
            return decode_spans(self.model(batch), self._config.answer_tokens)

        spans = tf.zeros([tf.size(windows.token_counts), 4])
        spans = serving.map_microbatches(predict_spans, windows.token_counts, self._token_budget, spans)
        best = select_best_spans(tokens, windows, spans, passage)
        confidence = tf.where(best.text == "", 0.0, self._confidence_model(best.log_probabilities))
        return {
            "answer": tf.where(confidence >= self._threshold, best.text, ""),
            "start": best.start,
            "end": best.start + serving.count_characters(best.text),
            "confidence": confidence,
            "truncated": tf.cast(tokens.lengths[: tf.size(question)] > self._config.question_tokens, tf.int32),
            "status": status,
        }
